"""ONNX's node cases: as they are, exported again, as nets with constant settings, on a GPU, and differentiated."""

import numpy as np
import pytest

import workspace
from netbuilder.onnx import backend
from netbuilder.onnx.importing.element_types import as_declared
from operators import NetError, catalogue
from operators.core.gradient import gradient_kind
from tests.netbuilder.onnx.importing.graphs import one_node
from tests.netbuilder.onnx.importing.node_cases import (
    Case,
    check,
    check_export,
    claimed_cases,
    compare,
    failures,
    plain_cases,
    with_constants,
)
from tests.support import gpus as machine
from tests.support.finite_differences import check_gradients

pytestmark = pytest.mark.filterwarnings("error::operators.NetWarning")


def test_the_cases_of_the_claimed_operators_pass_and_pass_again_once_exported():
    cases = claimed_cases()
    failed = failures(cases)
    known = {case.name for case in cases if case.is_known_to_fail}
    assert {name: why for name, why in failed.items() if name not in known} == {}
    assert len(cases) - len(failed) >= max(500, 0.95 * len(cases))


WITH_SETTINGS = "Col2Im Expand OneHot Pad ReduceProd Reshape Resize Slice Split Squeeze Tile TopK Unsqueeze"


def _check_as_nets(case):
    init, predict = backend.onnx_graph_to_caffe2_net(case.model)
    workspace.ResetWorkspace()
    workspace.RunNetOnce(init.SerializeToString())
    for name, value in zip(predict.external_input, case.inputs):
        workspace.FeedBlob(name, np.asarray(value))
    workspace.RunNetOnce(predict.SerializeToString())
    outputs = case.model.graph.output
    compare(case, [as_declared(workspace.FetchBlob(info.name), info.type.tensor_type.elem_type) for info in outputs])
    if case.can_leave and case.op_type in WITH_SETTINGS.split():
        workspace.ResetWorkspace()
        check_export(case, init, predict)


def test_they_pass_with_constant_settings_as_a_pair_of_nets():
    def can_be_fed(value):
        return np.asarray(value).dtype.kind in "fibO" or np.asarray(value).dtype == np.uint8

    cases = [case for case in plain_cases(24) if len(case.inputs) > 1 and can_be_fed(case.inputs[0])]
    cases = [case for case in cases if np.asarray(case.inputs[0]).dtype.type.__module__ == "numpy"]
    assert len(cases) > 500
    assert failures(map(with_constants, cases), _check_as_nets) == {}


def test_they_pass_on_a_gpu(thorough):
    with machine.gpus(), workspace.engine("auto" if thorough else "interpreter"):
        assert failures(plain_cases(4), lambda case: check(case, "CUDA")) == {}


def _check_gradients(case, differentiated):
    rng, names = np.random.default_rng(0), [info.name for info in case.model.graph.input]
    inputs = {name: np.asarray(value) for name, value in zip(names, case.inputs)}
    of = [name for name in names[: FIRST_INPUTS.get(case.op_type)] if inputs[name].dtype.kind == "f"]
    for name in of:  # away from ties and kinks
        value = inputs[name]
        inputs[name] = np.asarray(np.where(value == 0, 0.01, value) * rng.uniform(0.97, 0.99, value.shape))
    init, predict = backend.onnx_graph_to_caffe2_net(case.model)
    workspace.ResetWorkspace()
    workspace.RunNetOnce(init)
    inputs |= {name: workspace.FetchBlob(name) for name in init.external_output}
    outputs = [info.name for info, value in zip(case.model.graph.output, case.outputs) if value.dtype.kind == "f"]
    check_gradients(predict.op, inputs, outputs, of)
    differentiated.update(op.type for op in predict.op)


FIRST_INPUTS = {"Resize": 1, "Pad": 1}  # the later ones are settings
DIFFERENTIATED = """Acosh Asinh Atanh AveragePool Col2Im Compress Conv ConvTranspose CumSum DepthToSpace Einsum Expm1
    GRU Gather GatherElements GatherND Gemm GridSample LSTM Log1p LogSoftmax MatMul Max MaxPool MaxUnpool Mod PRelu Pad
    Pow RNN ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Reshape Resize ReverseSequence ScatterElements ScatterND Slice Softmax SpaceToDepth Split Squeeze
    TensorScatter Tile Trilu Unsqueeze Where"""


def _is_smooth(case):
    floats = [array for value in (*case.inputs, *case.outputs) if (array := np.asarray(value)).dtype.kind in "fV"]
    return (
        case.op_type in DIFFERENTIATED.split()
        and case.outputs[0].dtype.kind == "f"
        and not any(np.asarray(value).dtype.kind == "u" for value in case.inputs)
        and all(array.itemsize >= 4 and 0 < array.size < 5000 and abs(array).max() < 1e4 for array in floats)
        and not any(attribute.s == b"mul" for attribute in case.model.graph.node[0].attribute)
    )


def test_gradients_are_derivatives():
    seen = set()
    assert failures(filter(_is_smooth, plain_cases(20)), lambda case: _check_gradients(case, seen)) == {}
    triangle, feeds = one_node("Trilu", 14, [np.ones((2, 3, 4), np.float32), 1])  # ONNX's cases are of integers
    _check_gradients(Case("trilu", triangle, [feeds["x0"]], [feeds["x0"]], 0, 0), seen)
    added = {name for name, each in catalogue().items() if name.startswith("ONNX") and gradient_kind(each) == "given"}
    # The first passes gradients as if it did not round. tests/netbuilder/graph and tests/operators check the others.
    assert added - seen == {"ONNXNarrowFloat", "ONNXOneHot", "ONNXDequantizeLinear"}


def test_a_scatter_that_multiplies_says_that_it_has_no_gradient():
    case = next(case for case in claimed_cases() if case.name == "scatternd_multiply")
    with pytest.raises(NetError, match="multiplies, and that has no gradient"):
        _check_gradients(case, set())
