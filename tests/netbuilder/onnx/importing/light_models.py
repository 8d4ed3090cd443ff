"""ONNX's nine light models with random weights, beside onnxruntime.

`python -m tests.netbuilder.onnx.importing.light_models [NAME ...]` compares them.
"""

import math
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from netbuilder.onnx import backend
from tests.netbuilder.onnx.importing.graphs import onnxruntime_outputs

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
NAMES = sorted(path.stem.removeprefix("light_") for path in FOLDER.glob("light_*.onnx"))
TOLERANCE = 1e-4  # as a share of the largest output


def _random_weight(shape, reader, position, rng):
    """Sized so that each layer's output stays near unit variance."""
    noise = rng.random(shape, np.float32) - 0.5
    if reader.op_type in ("Conv", "Gemm", "Reshape") and len(shape) > 1:
        return noise * math.sqrt(24 / max(math.prod(shape[1:]), shape[-1]))
    is_factor = (reader.op_type == "BatchNormalization" and position in (1, 4)) or reader.op_type == "Unsqueeze"
    return noise * 0.2 + is_factor * (0.7 if position == 1 else 1.0)


def randomised(name):
    """The published weights are all one number, and so are the outputs. The scores before Softmax are an output too."""
    model, rng = onnx.load(FOLDER / f"light_{name}.onnx"), np.random.default_rng(0)
    graph, model.ir_version = model.graph, 4
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    readers = {blob: (node, position) for node in graph.node for position, blob in enumerate(node.input)}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        weight = _random_weight(shapes[node.input[0]].tolist(), *readers[node.output[0]], rng)
        graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
        graph.node.remove(node)
    if graph.node[-1].op_type == "Softmax":
        graph.output.append(onnx.helper.make_tensor_value_info(graph.node[-1].input[0], onnx.TensorProto.FLOAT, None))
    return model


def largest_error(name):
    model = randomised(name)
    prepared = backend.prepare(model)
    (image,) = prepared.uninitialized
    feeds = {image: np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)}
    found, expected = prepared.run(feeds)[-1], onnxruntime_outputs(model, feeds)[-1]
    assert found.shape == expected.shape
    assert len(np.unique(expected)) > expected.size / 4, "the comparison would be too easy"
    assert not any(op.type.startswith("ONNX") for op in prepared.predict_net.op), "Caffe2's operators should do"
    return float(abs(found - expected).max() / abs(expected).max())


if __name__ == "__main__":
    errors = []
    for name in sys.argv[1:] or NAMES:
        errors.append(largest_error(name))
        print(f"{name:14} {errors[-1]:.1e}", flush=True)
    sys.exit(not all(error < TOLERANCE for error in errors))
