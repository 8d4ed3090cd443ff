"""What happens at the edge of the library: operators that we leave out, and arguments of older files."""

import warnings

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import catalogue
from operators.core.unsupported import unsupported_kind
from operators.nn import fully_connected
from operators.proto.caffe2_pb2 import NetDef
from tests.conformance import recorded


def net_of(*kinds, **inner):
    net = NetDef(name="n", op=[{"type": kind, "input": ["x"], "output": ["y"]} for kind in kinds])
    if inner:
        net.op.append(core.CreateOperator("If", ["x"], [], **inner))
    return net


def test_one_error_lists_every_unsupported_operator_even_in_sub_nets():
    net = net_of("Int8Gather", "Relu", "Int8Gather", "FbFCPacked", "Rellu", then_net=net_of("Int8Mul"))
    with pytest.raises(RuntimeError) as caught:
        workspace.CreateNet(net)
    assert [line.strip() for line in str(caught.value).splitlines()] == [
        "net 'n' holds 4 kinds of operator that are not supported:",
        "'FbFCPacked' is one of Caffe2's vendor-only operators, which are not supported.",
        "'Int8Gather' is one of Caffe2's Int8 operators of DNNLOWP, which are not supported.",
        "'Int8Mul' is one of Caffe2's Int8 operators of DNNLOWP, which are not supported.",
        "there is no operator named 'Rellu'. Did you mean 'Relu'?",
    ]
    assert workspace.Blobs() == []


@pytest.mark.parametrize("net", [net_of("Int8Tanh"), net_of(then_net=net_of("Int8Tanh"))], ids=["top", "nested"])
def test_a_single_unsupported_operator_fails_at_creation(net):
    workspace.FeedBlob("x", np.array(False))
    with pytest.raises(RuntimeError, match="'Int8Tanh' is one of Caffe2's Int8 operators"):
        workspace.CreateNet(net)


def test_every_operator_of_caffe2_is_there_or_known_to_be_left_out():
    absent = [name for name in recorded.OPERATORS if name not in catalogue() and "_ENGINE_" not in name]
    assert [name for name in absent if not unsupported_kind(name)] == []


def test_nothing_that_we_have_is_called_unsupported():
    assert list(filter(unsupported_kind, catalogue())) == []


def test_engines_and_depth_splits_old_argument_are_ignored():
    workspace.FeedBlob("x", np.float32([[1, 2]]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        op = core.CreateOperator("DepthSplit", "x", ["a", "b"], dimensions=[1, 1], engine="NNPACK")
        workspace.RunOperatorOnce(op)
    assert workspace.FetchBlob("b") == 2


@pytest.mark.parametrize("outputs", [["dw", "db"], ["dw", "db", "dx"]])
def test_fc_gradient_multiplies_only_for_the_outputs_it_has(outputs, monkeypatch):
    products = []
    monkeypatch.setattr(fully_connected, "matmul", lambda a, b: products.append(a) or a @ b)
    workspace.FeedBlob("x", np.ones((2, 2), np.float32))
    with workspace.engine("interpreter"):
        workspace.RunOperatorOnce(core.CreateOperator("FCGradient", ["x", "x", "x"], outputs))
    assert len(products) == len(outputs) - 1


def test_an_old_gradient_that_is_given_a_shape_is_inferred_from_its_values():
    net = core.Net("old")
    net.ReduceFrontSumGradient(["dy", net.Shape("x")], "dx")
    assert workspace.InferShapesAndTypes([net], {"x": (4, 3), "dy": (3,)})[0]["dx"] == [4, 3]
