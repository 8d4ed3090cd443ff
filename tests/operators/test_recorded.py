"""Every operator against what Caffe2 did: results, gradients, refusals, shapes and schemas."""

import warnings

import pytest

import workspace
from operators import NetWarning, catalogue
from operators.core.tensor_protos import DATA_TYPES
from operators.core.unsupported import unsupported_kind
from operators.proto.caffe2_pb2 import NetDef, TensorProto
from tests.conformance import check_operators, recorded
from workspace.graph.nodes import decode_operator

COMPLETE_TIERS = ("core", "vision", "optim", "sparse", "sequence", "general", "runtime")
IN_PLACE = recorded.table("in_place.tsv")
OURS = [name for name in sorted(catalogue()) if name in recorded.OPERATORS]

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")


@pytest.mark.parametrize("tier", COMPLETE_TIERS)
def test_tier_is_complete(tier):
    missing = [name for name, row in recorded.OPERATORS.items() if row["tier"] == tier and name not in catalogue()]
    assert [name for name in missing if tier != "runtime" or not unsupported_kind(name)] == []


@pytest.mark.parametrize("name", recorded.NAMES)
def test_recorded_cases(name):
    cases = recorded.cases(name)
    assert check_operators.check_operator({"cases": cases}, None, verbose=True) == (len(cases), len(cases))


@pytest.mark.parametrize("name", recorded.NAMES)
def test_inferred_shapes_agree_with_execution(name):
    for case in recorded.valid_cases(name):
        check_operators.feed(case, case["inputs"], None)
        net = NetDef(op=[check_operators.make_operator(case["op"], None)])
        shapes, types = workspace.InferShapesAndTypes([net])
        for blob, value in case["outputs"].items():
            if blob in shapes or not catalogue()[name].effects:
                assert (shapes[blob], types[blob]) == (list(value.shape), DATA_TYPES[value.dtype])


@pytest.mark.parametrize("name", recorded.NAMES)
def test_shapes_alone_give_the_right_shapes_or_name_the_blob(name):
    operator = catalogue()[name]
    for case in recorded.valid_cases(name):
        net = NetDef(op=[check_operators.make_operator(case["op"], None)])
        dimensions = {blob: value.shape for blob, value in case["inputs"].items()}
        given_types = {blob: DATA_TYPES[value.dtype] for blob, value in case["inputs"].items()}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", NetWarning)
            shapes, types = workspace.InferShapesAndTypes([net], dimensions, blob_types=given_types)
        node = decode_operator(net.op[0])
        needs_values = operator.effects or operator.sizing_inputs(node.keywords, len(node.inputs))
        needs_values = needs_values or any(types[node.inputs[i]] == TensorProto.INT64 for i in operator.shape_or_tensor)
        for blob, value in case["outputs"].items():
            if blob in shapes:
                assert (shapes[blob], types[blob]) == (list(value.shape), DATA_TYPES[value.dtype])
            else:
                assert needs_values, [str(warning.message) for warning in caught]
                assert f"'{blob}'" in str(caught[-1].message)


def pairs(text):
    return {tuple(map(int, pair.split(":"))) for pair in text.split() if pair != "-"}


@pytest.mark.parametrize("name", OURS)
def test_schema_admits_what_caffe2_admits(name):
    operator, row = catalogue()[name], recorded.OPERATORS[name]
    in_place = IN_PLACE.get(name, {"may": "-", "must": "-"})
    possible = {
        (i, o)
        for i, o in pairs(in_place["may"]) | pairs(in_place["must"])
        if i < operator.schema.max_inputs and o < operator.output_range[1]
    }
    assert {pair for pair in possible if not operator.allows_in_place(*pair)} == set()
    assert operator.gradient_maker is not None or row["has_gradient"] == "no"
