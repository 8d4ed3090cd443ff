"""Exports nets and runs them in onnxruntime."""

import numpy as np
import onnx
import onnxruntime

import workspace
from netbuilder.onnx import frontend
from tests.conformance import check_operators

onnxruntime.set_default_logger_severity(4)


def value_info(arrays):
    return {name: (onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for name, x in arrays.items()}


def session(model):
    """Of a model or a file, which must pass ONNX's full check."""
    is_model = isinstance(model, onnx.ModelProto)
    onnx.checker.check_model(model if is_model else str(model), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if is_model else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _texts(x, convert):
    return np.array([convert(text) for text in x.flat], object).reshape(x.shape) if x.dtype == object else x


def run(running, feeds):
    """Every output by name. Feeds that the graph does not take are left out."""
    taken = {value.name for value in [*running.get_inputs(), *running.get_overridable_initializers()]}
    results = running.run(None, {name: _texts(x, bytes.decode) for name, x in feeds.items() if name in taken})
    return {output.name: _texts(y, str.encode) for output, y in zip(running.get_outputs(), results)}


def exported(net, inputs, init_net=None, **options):
    return frontend.caffe2_net_to_onnx_model(net, init_net, value_info(inputs), **options)


def feed(arrays):
    for name, x in arrays.items():
        workspace.FeedBlob(name, x)


def kinds(model):
    return [node.op_type for node in model.graph.node]


def assert_same_as_net(running, net, inputs):
    """Runs both, and compares every output of the graph with its blob."""
    results = run(running, inputs)
    feed(inputs)
    workspace.RunNetOnce(net)
    for name, got in results.items():
        check_operators.compare(name, workspace.FetchBlob(name.removesuffix("_updated")), got)
    return results


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)
