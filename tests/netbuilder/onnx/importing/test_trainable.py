"""Fine-tuning models that were made only to predict."""

import copy
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy

import brew
import netbuilder.onnx
import workspace
from netbuilder import checkpoint, core, model_helper, optimizer, stages, trainable
from operators import NetError, NetWarning
from operators.proto.caffe2_pb2 import NetDef
from tests.netbuilder.onnx.importing.graphs import parsed
from tests.support import ROOT
from tests.support import exporting as running
from tests.support import gpus as machine
from tests.support.finite_differences import check_gradients

RNG = np.random.default_rng(0)
IMAGES, LABELS = RNG.standard_normal((8, 2, 5, 5), np.float32) + 1, np.int32([0, 1, 2, 0, 1, 2, 0, 1])


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32) / 2


def names(blobs):
    return [str(blob) for blob in blobs]


def deployed():
    """As Caffe2's model zoo has them: in place, in test mode, and with a placeholder for the input."""
    model = model_helper.ModelHelper("deployed")
    model.param_init_net.ConstantFill([], "data", shape=[1, 2, 5, 5])
    model.net.Scale("data", "data", scale=0.5)
    brew.conv(model, "data", "conv", 2, 4, 3, weight_init=("GivenTensorFill", {"values": floats(4, 2, 3, 3)}))
    brew.spatial_bn(model, "conv", "bn", 4, is_test=True)
    model.net.Relu("bn", "bn")
    model.net.Sqr("bn", "bn")
    model.net.Dropout("bn", "bn", ratio=0.1, is_test=1, random_seed=1)
    model.net.Reshape(
        ["bn", model.param_init_net.GivenTensorInt64Fill([], "sizes", shape=[2], values=[-1, 36])], ["flat", "old"]
    )
    brew.fc(model, "flat", "fc", 36, 3, weight_init=("GivenTensorFill", {"values": floats(3, 36)}))
    model.net.Softmax("fc", "prob")
    return model.InitProto(), model.Proto()


def fine_tune(model, scores, feeds, steps=30, rate=0.03):
    """The loss at each step."""
    _, loss = model.net.SoftmaxWithLoss([scores, model.net.AddExternalInput("label")], ["softmax", "loss"])
    optimizer.AdamOptimizer(rate).minimize(model, loss)
    workspace.RunNetOnce(model.param_init_net)
    for name, value in {**feeds, "label": LABELS}.items():
        workspace.FeedBlob(name, value)
    workspace.CreateNet(model.net)
    return [workspace.RunNet(model.net) and float(workspace.FetchBlob(loss)) for _ in range(steps)]


def test_parameters_are_sorted_and_the_nets_left_alone():
    nets = deployed()
    before = copy.deepcopy(nets)
    model = trainable.from_nets(*nets)
    assert (names(model.weights), names(model.biases)) == (["conv_w", "bn_s", "fc_w"], ["conv_b", "bn_b", "fc_b"])
    assert names(model.GetComputedParams()) == ["bn_rm", "bn_riv", "sizes"]
    assert model.get_param_info("conv_w").shape == [4, 2, 3, 3]
    assert (model.Proto().external_input[0], model.Proto().external_output) == ("data", ["prob"])
    assert nets == before


def test_the_original_predict_net_serves_the_tuned_weights():
    init, predict = deployed()
    losses = fine_tune(trainable.from_nets(init, predict, outputs=["fc"]), "fc", {"data": IMAGES}, steps=60)
    assert losses[-1] < losses[0] / 10
    assert workspace.FetchBlob("bn_rm").any()
    np.testing.assert_array_equal(workspace.FetchBlob("data"), IMAGES)
    workspace.RunNetOnce(predict)
    assert workspace.FetchBlob("prob").argmax(1).tolist() == LABELS.tolist()


def test_in_test_mode_it_predicts_the_same_and_has_true_gradients():
    init, predict = deployed()
    model = trainable.from_nets(init, predict, is_test=True)
    results = []
    for nets in (init, predict), (model.param_init_net, model.net):
        workspace.RunNetOnce(nets[0])
        workspace.FeedBlob("data", IMAGES)
        workspace.RunNetOnce(nets[1])
        results.append(workspace.FetchBlob("prob"))
    np.testing.assert_array_equal(*results)
    blobs = {name: workspace.FetchBlob(name) for name in model.Proto().external_input}
    check_gradients(model.Proto().op, blobs, ["prob"], names(model.params))


def test_a_frozen_trunk_under_a_new_head():
    model = trainable.from_nets(*deployed(), outputs=["flat"], frozen=["conv_*", "bn_s"])
    head = brew.fc(model, "flat", "head", 36, 3)
    assert names(model.params) == ["bn_b", "head_w", "head_b"]
    losses = fine_tune(model, head, {"data": IMAGES})
    assert losses[-1] < losses[0] / 2
    assert not workspace.HasBlob("fc_w") and not workspace.HasBlob("conv_w_grad")
    assert not workspace.FetchBlob("bn_rm").any()


def test_an_inner_blob_can_be_the_input():
    assert names(trainable.from_nets(*deployed(), inputs=["flat"]).GetAllParams()) == ["fc_w", "fc_b"]


def test_files_that_caffe2_wrote():
    files = ROOT / "tests/conformance/files"
    model = trainable.from_nets(*(NetDef.FromString((files / f"{n}_net.pb").read_bytes()) for n in ("init", "predict")))
    workspace.RunNetOnce(model.param_init_net)
    data = model.Proto().external_input[0]
    workspace.FeedBlob(data, np.load(files / "convnet.npz")[data])
    gradients = model.AddGradientOperators([model.net.SumElements(model.net.Sqr(model.Proto().external_output[0]))])
    workspace.RunNetOnce(model.net)
    assert model.params and all(np.isfinite(workspace.FetchBlob(gradients[param])).all() for param in model.params)


ATTENTION = """m (int64[N, T] ids, int64[N, U] others) => (float[N, 3] scores) {
    x = Gather(table, ids)  context = Gather(table, others)
    shape = Shape(x)  width = Gather(shape, two)  wide = Cast<to = 1>(width)  root = Sqrt(wide)
    keys = Transpose<perm = [0, 2, 1]>(context)  products = MatMul(x, keys)  scaled = Div(products, root)
    warm = Mul(scaled, temperature)  masked = Add(warm, mask)
    weights = Softmax(masked)  mixed = MatMul(weights, context)
    positive = Greater(mixed, zero)  gate = Cast<to = 1>(positive)  gated = Mul(mixed, gate)  both = Add(gated, x)
    offsets = Constant<value = float[4] {1, 2, 3, 4}>()  shifted = Add(both, offsets)
    normal = LayerNormalization(shifted, gain, shift)  turned = Transpose<perm = [1, 0, 2]>(normal)
    last = Gather(turned, minus_one)  scores = Gemm(last, w, b)
}"""
IDS = {"ids": np.arange(24).reshape(8, 3) % 11, "others": np.arange(16).reshape(8, 2) % 7}


def attention():
    settings = {"two": 2, "minus_one": -1, "zero": np.float32(0), "temperature": np.float32(2)}
    mask = np.float32([[0, -np.inf], [0, 0], [0, 0]])
    weights = {"table": floats(11, 4), "gain": floats(4) + 1, "shift": floats(4), "w": floats(4, 3), "b": floats(3)}
    return parsed(ATTENTION, mask=mask, **settings, **weights)


def test_an_onnx_model_with_shapes_masks_and_a_shared_table():
    model = trainable.from_onnx(attention(), apart=())
    assert names(model.params) == ["table", "gain", "shift", "w", "b"]
    losses = fine_tune(model, "scores", IDS, steps=60)
    assert losses[-1] < losses[0] / 5
    everything = set(names(trainable.from_onnx(attention(), apart=(), trained=["*"], frozen=["mask"]).params))
    assert everything - set(names(model.params)) == {"temperature", "offsets"}


def test_a_gpu_takes_the_same_steps():
    expected = fine_tune(trainable.from_onnx(attention(), apart=()), "scores", IDS, steps=4)
    workspace.ResetWorkspace()
    with machine.gpus(), core.DeviceScope(machine.gpu()):
        found = fine_tune(trainable.from_onnx(attention(), "CUDA", apart=()), "scores", IDS, steps=4)
        workspace.ResetWorkspace()
    assert found == pytest.approx(expected, rel=1e-4)


def test_batch_norms_that_share_their_statistics_get_their_own():
    text = """m (float[N, 3] x) => (y) { a = BatchNormalization(x, ones, zeros, zeros, ones) b = Exp(a)
        y = BatchNormalization(b, ones, zeros, zeros, ones) }"""
    model = trainable.from_onnx(parsed(text, ones=np.ones(3, np.float32), zeros=np.zeros(3, np.float32)), apart=())
    assert (names(model.params), len(model.GetComputedParams())) == (["ones", "zeros"], 4)
    fine_tune(model, "y", {"x": floats(8, 3)}, steps=1)
    np.testing.assert_allclose(workspace.FetchBlob("a_rm"), floats(8, 3).mean(0) / 10, rtol=1e-4)


@pytest.mark.parametrize("taken", [True, False])
def test_gradients_pass_through_a_branch(taken):
    text = """m (float[N, 3] x, bool c) => (y) { h = MatMul(x, w) y = If(c) <
        then_branch = t () => (p) { s = Tanh(h) p = Mul(s, v) }, else_branch = e () => (q) { q = Sin(h) }> }"""
    model = trainable.from_onnx(parsed(text, w=floats(3, 2), v=floats(2)))
    blobs = {"x": floats(4, 3), "c": np.array(taken), "w": floats(3, 2), "v": floats(2)}
    assert names(model.params) == ["w", "v"]
    check_gradients(model.Proto().op, blobs, ["y"], ["w", "v"])


def test_an_operator_without_a_gradient_is_named():
    model = trainable.from_onnx(parsed("m (float[2, 2] x) => (y) { h = Mul(x, w) y = Det(h) }", w=floats(2)))
    with pytest.raises(NetError, match="ONNXDet, which makes 'y', has no gradient"):
        model.AddGradientOperators(["y"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["probs"]}, "no blob 'probs'. Did you mean 'prob'"),
        ({"inputs": ["date"]}, "does not read the input 'date'. Did you mean 'data'"),
        ({"frozen": ["res*"]}, r"'res\*' matches nothing"),
    ],
)
def test_a_wrong_name_is_refused(options, message):
    with pytest.raises(NetError, match=message):
        trainable.from_nets(*deployed(), **options)


def test_swapped_nets_are_refused():
    with pytest.raises(NetError, match="are the two swapped"):
        trainable.from_nets(*reversed(deployed()))


def test_nets_in_the_right_order_are_not_called_swapped():
    init, predict = core.Net("init"), core.Net("predict")
    init.ConstantFill([], "w", shape=[2])
    predict.Print(predict.Add([predict.Relu("x", "h"), "w"], "y"), [])
    with pytest.raises(NetError, match="the predict net has no outputs"):
        trainable.from_nets(init, predict)
    with pytest.raises(NetError, match="'h' depends on, so there is nothing to train"):
        trainable.from_nets(init, predict, outputs=["h"])


EMBEDDING = """(int64[N, T] ids) => (float[N, T, 2] y) <float[3, 2] words = {1, 2, 3, 4, 5, 6}> {
    y = Gather(words, ids) }"""


def test_adamw_and_clipping_train_an_imported_embedding_as_a_dense_table():
    model, table = trainable.from_onnx(parsed("g " + EMBEDDING)), np.float64([[1, 2], [3, 4], [5, 6]])
    adamw = optimizer.AdamOptimizer(0.1, stages=[stages.clip_norm(1.0), stages.decoupled_weight_decay(0.5)])
    adamw.minimize(model, model.net.SumElements("y", "loss"))
    workspace.RunNetOnce(model.param_init_net)
    first = second = 0
    for step, ids in enumerate(np.int64([[[0, 0]], [[1, 0]], [[1, 1]]]), 2):  # Caffe2's Adam counts from 2
        workspace.FeedBlob("ids", ids)
        workspace.RunNetOnce(model.net)
        grad = np.bincount(ids[0], minlength=3)[:, None] * np.ones(2)
        grad /= np.linalg.norm(grad)
        first, second = 0.9 * first + 0.1 * grad, 0.999 * second + 0.001 * grad**2
        table = 0.95 * table - 0.1 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(workspace.FetchBlob("words"), table, rtol=1e-4)


@pytest.mark.parametrize("loss", ["SoftmaxWithLoss", "SpatialSoftmaxWithLoss"])
@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_a_label_is_ignored_where_its_weight_is_zero(loss, engine):
    net, shape = core.Net("padded"), (3, 4) if loss == "SoftmaxWithLoss" else (3, 4, 1, 1)
    net.AddGradientOperators([getattr(net, loss)(["x", "labels", "weights"], ["p", "loss"])[1]])

    def results(labels, weights):
        for name, x in {"x": floats(*shape), "labels": np.int32(labels), "weights": np.float32(weights)}.items():
            workspace.FeedBlob(name, x)
        with workspace.engine(engine):
            workspace.RunNetOnce(net)
        return workspace.FetchBlobs(["loss", "x_grad"])

    for found, wanted in zip(results([2, -100, 99], [1, 0, 0]), results([2, 1, 3], [1, 0, 0])):
        np.testing.assert_array_equal(found, wanted)
    with pytest.raises(NetError, match="'labels' holds -100 at position 1"):
        results([2, -100, 99], [1, 1, 0])


MERGED = """(float[N, 2] x) => (float[N, 2] y) <float[2] scale = {1, 1}, float[2] shift = {0, 0}> {
    other_scale = Identity(scale)
    a = Mul(x, scale)  b = Add(a, shift)  c = Mul(b, other_scale)  y = Add(c, shift) }"""


def test_merged_weights_are_trained_apart_or_named():
    source = parsed("g " + MERGED)
    before = copy.deepcopy(source)
    with pytest.warns(NetWarning, match="several nodes read 'shift', so"):
        assert names(trainable.from_onnx(source).params) == ["scale", "shift", "other_scale"]
    model = trainable.from_onnx(source, apart="*")
    assert names(model.params) == ["scale", "shift", "other_scale", "shift@y"]
    assert source == before
    optimizer.SgdOptimizer(0.25).minimize(model, model.net.SumElements("y", "loss"))
    workspace.FeedBlob("x", np.float32([[1, 2]]))
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    assert [x.tolist() for x in workspace.FetchBlobs(model.params)] == [[0.75, 0.5], [-0.25, -0.25]] * 2


POSITIONS = """(int64[batch, length] ids) => (float[batch, length, 2] y)
    <int64[1] zero = {0}, float[3, 2] words = {1, 2, 3, 4, 5, 6}, float[4, 2] places = {1, 2, 3, 4, 5, 6, 7, 8}> {
    count = Shape<start = 1>(ids)  used = Slice(places, zero, count, zero)  rows = Gather(words, ids)
    sum = Add(rows, used)  y = LogSoftmax(sum) }"""


def test_a_tuned_model_leaves_with_its_weights_and_its_free_axes(tmp_path):
    model = trainable.from_onnx(parsed("g " + POSITIONS))
    optimizer.SgdOptimizer(0.5).minimize(model, model.net.SumElements("y", "loss"))
    workspace.FeedBlob("ids", np.int64([[0, 2]]))
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    netbuilder.onnx.export(model, tmp_path / "tuned.onnx")
    session = running.session(tmp_path / "tuned.onnx")
    assert [each.shape for each in session.get_inputs()] == [["batch", "length"]]
    running.assert_same_as_net(session, model.net, {"ids": np.int64([[1, 2, 0], [0, 0, 1]])})


def test_a_checkpoint_in_which_merged_weights_were_one_restores_whole():
    """Commit 1ef8a4e wrote it, after three steps of this model."""
    source = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        merged (float[N,2] x) => (float[N,2] y)
        <float[2] s = {1,1}, float[2] b = {0,0}, float[2] m = {0,0}, float[2] v = {1,1}> {
            s2 = Identity(s)
            m2 = Identity(m)
            v2 = Identity(v)
            h = BatchNormalization(x, s, b, m, v)
            g = Tanh(h)
            y = BatchNormalization(g, s2, b, m2, v2)
        }""")
    model = trainable.from_onnx(source, apart=())
    optimizer.AdamOptimizer(0.1).minimize(model, model.net.Exp("y", "e").SumElements([], "loss"))
    workspace.RunNetOnce(model.param_init_net)
    checkpoint.restore(model, path := Path(__file__).with_name("merged_weights_version_1.safetensors"))
    saved = safetensors.numpy.load_file(path)
    for name, value in saved.items():
        np.testing.assert_array_equal(workspace.FetchBlob(name), value, name)
    for part in "", "_first_moment", "_second_moment":
        np.testing.assert_array_equal(workspace.FetchBlob("s2" + part), saved["s" + part])
    statistics = [list(op.input[3:]) for op in model.net.Proto().op if op.type == "SpatialBN"]
    assert statistics == [["h_rm", "h_riv"], ["m", "v"]]


def test_a_checkpoint_outlives_the_importer_s_own_constants():
    """Commit 1ef8a4e wrote it, and had two other constants. The loss is what its second step from there gave."""
    rng, shapes = np.random.default_rng(0), {"W": (2, 9, 2), "R": (2, 9, 3), "B": (2, 18)}
    weights = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    text = """r (float[T,N,2] x) => (float[T,2,N,3] y) {
        y = GRU<hidden_size=3, direction="bidirectional">(x, W, R, B) }"""
    model = trainable.from_onnx(parsed(text, **weights))
    optimizer.AdamOptimizer(0.1).minimize(model, model.net.Exp("y", "e").SumElements([], "loss"))
    workspace.RunNetOnce(model.param_init_net)
    workspace.FeedBlob("x", rng.normal(size=(4, 2, 2)).astype(np.float32))
    checkpoint.restore(model, Path(__file__).with_name("gru_version_1.safetensors"))
    for _ in range(2):
        workspace.RunNetOnce(model.net)
    assert workspace.FetchBlob("loss") == pytest.approx(32.784393, rel=1e-5)
