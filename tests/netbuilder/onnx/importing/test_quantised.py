"""Layers between DequantizeLinear nodes run on their codes, where that gives the same values."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import netbuilder.onnx
import workspace
from netbuilder.onnx import backend


def layer(kind, x_shape, w_shape, axis, bias=0, x_scales=(), **attributes):
    rng, channels = np.random.default_rng(0), () if axis is None else (w_shape[axis],)
    constants = {
        "x_scale": np.float32(rng.uniform(0.01, 0.02, x_scales)),
        "x_zero": np.full(x_scales, 90, np.uint8),
        "w_codes": rng.integers(-64, 64, w_shape).astype(np.int8),  # without VNNI, onnxruntime saturates on more
        "w_scale": np.float32(rng.uniform(0.01, 0.02, channels)),
        "w_zero": np.int8(rng.integers(-9, 9, channels)),
        "b": np.float32(rng.standard_normal(bias)),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["codes", "x_scale", "x_zero"], ["x"]),
        helper.make_node("DequantizeLinear", ["w_codes", "w_scale", "w_zero"], ["w"], axis=axis or 0),
        helper.make_node(kind, ["x", "w", "b"][: 2 + bool(bias)], ["y"], **attributes),
    ]
    inputs = [helper.make_tensor_value_info("codes", TensorProto.UINT8, x_shape)]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    stored = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
    graph = helper.make_graph(nodes, "layer", inputs, outputs, stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), np.uint8(
        rng.integers(0, 256, x_shape)
    )


@pytest.mark.parametrize(
    ("case", "attributes", "is_integer"),
    [
        (("Conv", (2, 6, 7, 8), (10, 3, 3, 3), 0, 10), {"group": 2, "pads": [1, 0, 1, 2]}, True),
        (("Conv", (1, 5, 6, 6), (7, 5, 2, 2), None), {"auto_pad": "SAME_LOWER"}, True),
        (("MatMul", (2, 5, 40), (40, 30), 1), {}, True),
        (("Gemm", (5, 40), (30, 40), 0, 30), {"transB": 1, "alpha": 0.5}, True),
        (("Gemm", (5, 40), (40, 30), None, 30), {}, True),
        (("MatMul", (5, 40), (40, 40), 0), {}, False),  # the scales vary along the sum
        (("MatMul", (5, 40), (40, 30), 1, 0, (40,)), {}, False),
        (("Gemm", (40, 5), (40, 30), 1, 30), {"transA": 1}, False),
    ],
)
def test_the_values_are_those_of_the_float_layer(case, attributes, is_integer, tmp_path):
    model, codes = layer(*case, **attributes)
    with workspace.engine("compiler" if is_integer else "interpreter"):
        prepared = backend.prepare(model)
        (found,) = prepared.run(codes)
    netbuilder.onnx.export(prepared.predict_net, tmp_path / "again.onnx", {"codes": codes}, init_net=prepared.init_net)
    options = onnxruntime.SessionOptions()  # its own fusion overlooks the axis of the scales
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    again = onnxruntime.InferenceSession(str(tmp_path / "again.onnx"), options).run(None, {"codes": codes})[0]
    for result in found, again:
        np.testing.assert_allclose(result, ReferenceEvaluator(model).run(None, {"codes": codes})[0], atol=2e-5)
    assert any(op.type.endswith("Integer") for op in prepared.predict_net.op) == is_integer
