"""Each exportable operator's recorded cases, through export and onnxruntime."""

import numpy as np
import pytest

import netbuilder.onnx
import workspace
from operators.proto.caffe2_pb2 import NetDef
from tests.conformance import check_operators, recorded
from tests.support.exporting import exported, feed, run, session

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")

NAMES = [name for name in netbuilder.onnx.exportable_operators() if name in recorded.NAMES]
# What else belongs to these tiers keeps state between runs, stops a net, or does what ONNX has no operator for.
NOT_EXPORTABLE = """
    APMeter Accumulate AccumulateHistogram Assert EnforceFinite LambdaRankNdcg Quantile StringJoin StringPrefix
    StringSuffix UniqueUniformFill
"""


def utf8(tensors):
    """ONNX's strings are UTF-8, and one of the recorded ones is not."""

    def mended(x):
        return np.array([text.replace(b"\xff", b"y") for text in x.flat], object).reshape(x.shape)

    return {name: mended(x) if x.dtype == object else x for name, x in tensors.items()}


def net_of(case):
    op = check_operators.make_operator(case["op"], None)
    for argument in op.arg:
        argument.strings[:] = [text.replace(b"\xff", b"y") for text in argument.strings]
    # RoIPool's second output, which only its gradient reads, has no ONNX form.
    outputs = op.output[:1] if op.type == "RoIPool" else case["outputs"]
    return NetDef(op=[op], external_output=list(outputs))


def check(case, inputs, **options):
    net = net_of(case)
    results = run(session(exported(net, inputs, **options)), inputs)
    for name in net.external_output:
        wanted, found = utf8(case["outputs"])[name], results.get(name + "_updated", results.get(name))
        if case["op"]["type"] == "ONNXWhile" and wanted.shape == (0,):  # without a turn, Caffe2 knows no type or rank
            found = found.astype(wanted.dtype).ravel()
        check_operators.compare(name, wanted, found)


@pytest.mark.parametrize("name", NAMES)
def test_recorded_cases_with_every_input_fed(name):
    for case in recorded.valid_cases(name)[:: 4 if "Gradient" in name else 1]:
        check(case, utf8(case["inputs"]))


@pytest.mark.parametrize("name", [name for name in NAMES if "Gradient" not in name])
def test_recorded_cases_with_weights_and_fixed_shapes_in_a_later_opset(name):
    for case in recorded.valid_cases(name)[1::5]:
        inputs = list(utf8(case["inputs"]).items())
        workspace.ResetWorkspace()
        feed(dict(inputs[1:]))
        check(case, dict(inputs[:1]), opset=26 if "ToFused" in name else 21, dynamic_batch=False)  # for BitCast


def test_the_inference_operators_of_the_main_tiers_are_covered():
    wanted = {name for name, row in recorded.OPERATORS.items() if row["tier"] in ("core", "vision", "general")}
    missing = wanted.difference(netbuilder.onnx.exportable_operators())
    assert sorted(name for name in missing if not name.endswith("Gradient")) == NOT_EXPORTABLE.split()
