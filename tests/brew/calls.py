"""Calls of the helpers, and what each adds to a model. Run this file under Caffe2 to record calls.json."""

import hashlib
import json
from pathlib import Path

from caffe2.python import brew, cnn, core, model_helper, utils
from caffe2.python.modeling import initializers
from caffe2.python.models import resnet, shufflenet

RECORDING = Path(__file__).with_suffix(".json")
NAMES = {"brew": brew, "core": core, "initializers": initializers, "resnet": resnet, "shufflenet": shufflenet}
MODELS = {
    "plain": lambda: model_helper.ModelHelper("m"),
    "nhwc": lambda: model_helper.ModelHelper("m", arg_scope={"order": "NHWC", "use_cudnn": False}),
    "test": lambda: model_helper.ModelHelper("m", init_params=False),
    "cnn": lambda: cnn.CNNModelHelper("NHWC", "m", cudnn_exhaustive_search=True, ws_nbytes_limit=7),
}
CALLS = {
    "plain nhwc test": """
        brew.fc(m, 'x', 'y', 3, 4, axis=2)
        brew.conv(m, 'x', 'y', 4, 6, 3, pad=1, group=2)
        brew.conv_transpose(m, 'x', 'y', 3, 4, 2, stride=2, ws_nbytes_limit=5)
        brew.spatial_bn(m, 'x', 'y', 3, is_test=False, epsilon=0.5)
    """,
    "plain nhwc": """
        brew.conv(m, 'x', 'y', 4, 6, [3, 2], no_bias=True, ws_nbytes_limit=4, float16_compute=True)
        brew.group_conv_deprecated(m, 'x', 'y', 4, 6, 2, group=2, pad=1)
        brew.instance_norm(m, 'x', 'y', 3)
        brew.layer_norm(m, 'x', 'y', [3, 4], axis=2, initial_scale=2.0)
        brew.relu(m, 'x', 'x')
        brew.max_pool(m, 'x', 'y', kernel=2)
        brew.concat(m, ['a', 'b'], 'y')
        brew.dropout(m, 'x', 'y', is_test=0, ratio=0.25)
        brew.lrn(m, 'x', 'y', size=3)
    """,
    "plain": """
        brew.fc(m, 'x', core.BlobReference('t/y'), 3, 4, ('GaussianFill', {'std': 2.0}), ('UniformFill', {}))
        brew.fc(m, 'x', 'y', 3, 4, enable_tensor_core=True, float16_compute=True)
        brew.fc(m, 'x', 'y', 3, 4, WeightInitializer=initializers.PseudoFP16Initializer)
        brew.fc(m, 'x', 'y', 3, 4, BiasInitializer=initializers.ReversePseudoFP16Initializer)
        brew.fc(m, 'x', 'y', 3, 4), brew.fc(m, 'z', 'y', 3, 4)
        brew.conv(m, 'x', 'y', 4, 6, 2, engine='A', use_cudnn=False, exhaustive_search=True)
        brew.conv(m, 'x', 'y', 4, 6, 2, transform_inputs=lambda model, out, inputs: inputs.reverse())
        brew.conv_nd(m, 'x', 'y', 4, 6, [3, 2, 2], strides=[1, 2, 2])
        brew.group_conv(m, 'x', 'y', 4, 6, 2, group=2)
        brew.elementwise_linear(m, 'x', 'y', 3)
        brew.spatial_bn(m, 'x', 'y', 3, 2.0, 3.0, is_test=True)
        brew.spatial_gn(m, 'x', 'y', 4, group=2)
        brew.instance_norm(m, 'x', 'y', 3, is_test=True)
        brew.moments_with_running_stats(m, 'x', 'y', 4)
        brew.lrn(m, 'x', 'y', size=3, device_option=core.DeviceOption(1))
        brew.prelu(m, 'x', 'y', 3)
        brew.tanh(model=m, blob_in='x', blob_out='y')
        brew.softmax(m, 'x', 'y', axis=2)
        brew.average_pool(m, 'x', 'y', global_pooling=True)
        brew.max_pool_with_index(m, 'x', 'y', kernel=2)
        brew.concat(m, ['a', 'b'], 'y', axis=2)
        brew.sum(m, ['a', 'b'], 'y'), brew.sub(m, ['a', 'b'], 'z')
        brew.reduce_sum(m, 'x', 'y'), brew.arg_min(m, 'x', 'z'), brew.transpose(m, 'x', 't')
        brew.mat_mul(m, ['a', 'b'], 'y'), brew.batch_mat_mul(m, ['a', 'b'], 'z', enable_tensor_core=True)
        brew.fused_8bit_rowwise_quantized_to_float(m, 'x', 'y')
        brew.iter(m, 'y', device_option=core.DeviceOption(1))
        brew.db_input(m, ['a', 'b'], 4, 'file', 'minidb')
        resnet.create_resnet50(m, 'x', 3, 10, label='label')
        resnet.create_resnet_32x32(m, 'x', 3, 2, 10)
        resnet.create_resnext(m, 'x', 3, 10, 18, 1, 64)
        resnet.create_resnext(m, 'x', 1, 5, 101, 32, 4, None, True, True, 0, 3, 1, 3, None, 0.5, 0.25)
        shufflenet.create_shufflenet(m, 'x', 3, 10, label='label')
        shufflenet.ShuffleNetV2Builder(m, 'x', 1, 5, 4, '0.5x', True, True, 0.5).create()
        resnet.ResNetBuilder(m, 'x', 1, False, 0.5, 0.25).add_bottleneck(4, 2, 8, 2, 2)
        resnet.ResNetBuilder(m, 'x', 0, True).add_simple_block(4, 8, True, spatial_batch_norm=False)
    """,
    "cnn": """
        m.Conv('x', 'y', 2, 3, 1, weight_init=m.MSRAInit, bias_init=m.ConstantInit(2.0))
        m.ConvTranspose('x', 'y', 2, 3, 1), m.GroupConv('x', 'z', 2, 4, 1, group=2)
        m.FC('x', 'y', 2, 3, m.XavierInit, m.ZeroInit), m.Relu('y', 'y'), m.Softmax('y', 'z')
        m.MaxPool('x', 'y'), m.AveragePool('x', 'z'), m.LRN('x', 'n'), m.Dropout('x', 'd', is_test=1)
        m.SpatialBN('x', 'y', 2, is_test=1), m.InstanceNorm('x', 'z', 2)
        m.Concat(['x'], 'y'), m.Sum(['x'], 'z'), m.Transpose('x', 't'), m.Iter('i')
    """,
}
CASES = [
    f"{model}: {call.strip()}"
    for models, calls in CALLS.items()
    for model in models.split()
    for call in calls.strip().splitlines()
]


def describe(op):
    arguments = " ".join(f"{name}={value}" for name, value in sorted(utils.ArgsToDict(op.arg).items()))
    device = op.device_option.device_type if op.HasField("device_option") else None
    return f"{op.type} {list(op.input)} -> {list(op.output)} {arguments} engine={op.engine} device={device}"


def effect_of(case):
    kind, call = case.split(": ", 1)
    m = MODELS[kind]()
    with core.NameScope("s"):
        returned = eval(call, {"m": m, **NAMES})
    lines = [describe(op) for net in (m.param_init_net, m.net) for op in net.Proto().op]
    lines += [" ".join(map(str, blobs)) for blobs in (m.params, m.weights, m.biases, m.GetComputedParams())]
    if len(lines) > 100:
        lines = [f"{len(lines)} lines, sha256 {hashlib.sha256(repr(lines).encode()).hexdigest()}"]
    return [*lines, repr(returned).replace('"', "'")]


if __name__ == "__main__":
    RECORDING.write_text(json.dumps({case: effect_of(case) for case in CASES}, indent=0) + "\n")
