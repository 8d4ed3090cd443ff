"""The workloads as an ordinary Caffe2 script: runs unchanged on Caffe2 and on netbuilder."""

import numpy as np
from caffe2.python import brew, core, model_helper, optimizer, rnn_cell, utils, workspace
from caffe2.python.modeling.initializers import Initializer
from caffe2_layers import Caffe2Layers
from workloads import LSTM_LAYERS, LSTM_WIDTH, Dlrm, Everyday, bottlenecks, resnet_blocks


def dense_stack(model, blob, name, weights, relu_last):
    depth = sum(key.startswith(name) and key.endswith("_w") for key in weights)
    for i in range(depth):
        outputs, inputs = weights[f"{name}{i}_w"].shape
        blob = brew.fc(model, blob, f"{name}{i}", inputs, outputs)
        if relu_last or i < depth - 1:
            blob = brew.relu(model, blob, f"{name}{i}_relu")
    return blob


def clicks(model, spec, weights):
    net = model.net
    features = [dense_stack(model, "dense", "bottom", weights, True)]
    for t, rows in enumerate(spec.rows):
        table = model.create_param(f"table{t}", [rows, spec.bottom[-1]], Initializer("ConstantFill"))
        features.append(net.SparseLengthsSum([table, f"ids{t}", f"lengths{t}"], f"pooled{t}"))
    stacked, _ = net.Concat(features, ["stacked", "stacked_split"], axis=1, add_axis=1)
    products = net.Flatten(net.BatchMatMul([stacked, stacked], "products", trans_b=1), "flat", axis=1)
    model.param_init_net.GivenTensorInt64Fill([], "pairs", shape=spec.pairs().shape, values=spec.pairs())
    joined, _ = net.Concat(
        [features[0], net.BatchGather([products, "pairs"], "lower")], ["joined", "joined_split"], axis=1
    )
    return net.Sigmoid(dense_stack(model, joined, "top", weights, False), "click")


def dlrm(model, spec, weights):
    net = model.net
    both = net.MakeTwoClass(net.FlattenToVec(clicks(model, spec, weights), "click_vec"), "both")
    return net.AveragedLoss(net.LabelCrossEntropy([both, "label"], "xent"), "loss")


def last_state(model, spec):
    steps, width = spec.sample
    blob = model.net.Transpose("data", "sequence", axes=[1, 0, 2])
    lengths = model.param_init_net.ConstantFill(
        [], "lengths", shape=[spec.batch], value=steps, dtype=core.DataType.INT32
    )
    zeros = model.param_init_net.ConstantFill([], "zeros", shape=[1, spec.batch, LSTM_WIDTH], value=0.0)
    for layer in range(LSTM_LAYERS):
        blob, _, _, _ = rnn_cell.LSTM(
            model, blob, lengths, (zeros, zeros), LSTM_WIDTH if layer else width, LSTM_WIDTH, f"lstm{layer}"
        )
    return model.net.Reshape(
        model.net.Slice(blob, "last", starts=[steps - 1, 0, 0], ends=[-1, -1, -1]),
        ["state", "last_shape"],
        shape=[spec.batch, LSTM_WIDTH],
    )[0]


def logits(model, spec, weights):
    def conv_bn(blob, name, stride=1):
        outputs, inputs, kernel, _ = weights[name + "_w"].shape
        blob = brew.conv(model, blob, name, inputs, outputs, kernel, stride=stride, pad=kernel // 2, no_bias=True)
        return brew.spatial_bn(model, blob, name + "_bn", outputs, is_test=spec.kind == "resnet50")

    blob = "data"
    if spec.kind == "lenet":
        for name, inputs, outputs in ("conv0", 1, 20), ("conv1", 20, 50):
            blob = brew.conv(model, blob, name, inputs, outputs, 5)
            blob = brew.max_pool(model, blob, name + "_pool", kernel=2, stride=2)
    elif spec.kind == "resnet":
        blob = brew.relu(model, conv_bn(blob, "stem"), "stem_relu")
        for name, _, _, stride in resnet_blocks():
            skip = conv_bn(blob, name + "skip", stride) if stride > 1 else blob
            inner = brew.relu(model, conv_bn(blob, name + "a", stride), name + "a_relu")
            blob = brew.relu(model, brew.sum(model, [conv_bn(inner, name + "b"), skip], name), name + "_relu")
        blob = brew.average_pool(model, blob, "pool", global_pooling=True)
    elif spec.kind == "resnet50":
        blob = brew.max_pool(
            model, brew.relu(model, conv_bn(blob, "stem", 2), "stem_relu"), "stem_pool", kernel=3, stride=2, pad=1
        )
        for name, inputs, width, stride in bottlenecks():
            skip = conv_bn(blob, name + "skip", stride) if inputs != 4 * width else blob
            inner = brew.relu(model, conv_bn(blob, name + "a"), name + "a_relu")
            inner = brew.relu(model, conv_bn(inner, name + "b", stride), name + "b_relu")
            blob = brew.relu(model, brew.sum(model, [conv_bn(inner, name + "c"), skip], name), name + "_relu")
        blob = brew.average_pool(model, blob, "pool", global_pooling=True)
    elif spec.kind == "lstm":
        blob = last_state(model, spec)
    return dense_stack(model, blob, "fc", weights, False)


def classifier(model, spec, weights):
    return model.net.SoftmaxWithLoss([logits(model, spec, weights), "label"], ["softmax", "loss"])[1]


def everyday(model, spec, weights):
    return model.net.Copy(spec.model(Caffe2Layers(model)), "loss")


def trainer(spec, weights, example, threads, variant):
    """Returns step(batch) -> loss and fetch(name) -> weights. `variant` is the net type, or 'cuda'."""
    workspace.GlobalInit(["caffe2", f"--caffe2_omp_num_threads={threads}", "--caffe2_log_level=2"])
    device = core.DeviceOption(workspace.GpuDeviceType, 0) if variant == "cuda" else core.DeviceOption(0)
    with core.DeviceScope(device):
        model = model_helper.ModelHelper("bench", arg_scope={"order": "NCHW", "use_cudnn": variant == "cuda"})
        loss = {Dlrm: dlrm, Everyday: everyday}.get(type(spec), classifier)(model, spec, weights)
        model.AddGradientOperators([loss])
        if spec.optimizer == "adagrad":
            optimizer.build_adagrad(model, spec.rate, epsilon=1e-4)
        elif spec.optimizer == "adam":
            optimizer.build_adam(model, spec.rate)
        else:
            optimizer.build_sgd(model, spec.rate, momentum=0.9 * (spec.optimizer == "momentum"), nesterov=0)
    if variant not in ("", "cuda"):
        model.net.Proto().type = variant
        model.net.Proto().num_workers = threads
    workspace.RunNetOnce(model.param_init_net)
    for name, value in {**weights, **example}.items():
        workspace.FeedBlob(name, value, device)
    workspace.CreateNet(model.net)
    net_name = model.net.Name()

    def step(batch):
        for name, value in batch.items():
            workspace.FeedBlob(name, value, device)
        workspace.RunNet(net_name)
        return float(np.asarray(workspace.FetchBlob("loss")))

    return step, workspace.FetchBlob


def scoring_model(spec, weights):
    model = model_helper.ModelHelper("bench", arg_scope={"order": "NCHW", "use_cudnn": False})
    return model, str((clicks if isinstance(spec, Dlrm) else logits)(model, spec, weights))


def scorer(spec, weights, example, threads, variant):
    """Returns score(batch) -> outputs, from a Predictor. Tables are too large for an init net, and are fed once."""
    workspace.GlobalInit(["caffe2", f"--caffe2_omp_num_threads={threads}", "--caffe2_log_level=2"])
    model, output = scoring_model(spec, weights)
    tables = {name: value for name, value in weights.items() if name.startswith("table")}
    init, net = core.Net("init").Proto(), model.net.Proto()
    for op in model.param_init_net.Proto().op:
        (name,) = op.output
        if name in weights and name not in tables:
            values = utils.MakeArgument("values", weights[name].ravel())
            op = core.CreateOperator("GivenTensorFill", [], name, shape=weights[name].shape, arg=[values])
        init.op.extend([] if name in tables else [op])
    net.external_output.append(output)
    if variant:
        net.type, net.num_workers = variant, threads
    predictor = workspace.Predictor(init.SerializeToString(), net.SerializeToString())
    predictor.run({**tables, **example})
    return lambda batch: predictor.run(batch)[0]
