"""Small models for tests."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def parsed(text, opset=17, functions="", **initializers):
    """A model in ONNX's text syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "local": 1]> {text} {functions}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(a), name) for name, a in initializers.items())
    return model


def one_node(op_type, opset, inputs, outputs=1, constants=True, **attributes):
    """A model and its feeds. An input of None is left out; with `constants`, all but the first are initializers."""
    names = ["" if value is None else f"x{position}" for position, value in enumerate(inputs)]
    arrays = {name: np.asarray(value) for name, value in zip(names, inputs) if name}
    feeds = {name: array for name, array in arrays.items() if name == "x0" or not constants}
    node = helper.make_node(op_type, names, [f"y{position}" for position in range(outputs)], **attributes)
    graph = helper.make_graph(
        [node],
        op_type,
        [
            helper.make_tensor_value_info(
                n, helper.np_dtype_to_tensor_dtype(a.dtype), [None] * a.ndim if n == "x0" else a.shape
            )
            for n, a in feeds.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in node.output],
        [numpy_helper.from_array(array, name) for name, array in arrays.items() if name not in feeds],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8), feeds


def onnxruntime_outputs(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
