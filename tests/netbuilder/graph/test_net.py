import cProfile
import pstats

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.proto import caffe2_pb2
from tests.support.summary import wiring


@pytest.fixture
def net():
    net = core.Net("diamond")
    net.Relu("x", "a")
    net.Add(["a", "w"], "b")
    net.Sigmoid("b", "b")
    net.Tanh("a", "c")
    net.Mul(["b", "c"], "y")
    return net


def test_net_names_are_unique():
    names = [core.Net(name).Name() for name in ("once", "once", "once", "once_1")]
    assert names == ["once", "once_1", "once_2", "once_1_1"]


def test_omitted_outputs_are_named_after_the_net_and_the_operator(net):
    with core.NameScope("s"):
        assert [net.Relu("x"), net.Relu("x")] == [f"s/{net}/Relu", f"s/{net}/Relu_2"]
    assert net.Split("x", 2) == (f"{net}/Split:0", f"{net}/Split:1")
    assert net.Relu("x", ["one"]) == "one"
    assert net.add_operator("Print", "x", []) is None


def test_a_misspelt_operator_or_blob_gets_a_suggestion(net):
    with pytest.raises(AttributeError, match="Did you mean 'Relu'"):
        net.ReLU("x")
    net.Relu("y", "prediction")
    with pytest.raises(KeyError, match="Did you mean 'prediction'"):
        net.GetBlobRef("predictions")
    with pytest.raises(AssertionError, match="Did you mean 'prediction'"):
        net.AddExternalOutput("y", "predictions")
    assert net.external_outputs == []


def test_inputs_that_no_operator_made_are_external(net):
    assert net.AddExternalInput("x", "z") == ["x", "z"]
    assert net.AddScopedExternalInputs("u") == ["u"]
    assert net.external_inputs == ["x", "w", "z", "u"]
    assert net.BlobIsDefined("y") and not net.UsesBlob("y") and not net.BlobIsDefined("q")


def test_edits_to_the_proto_are_noticed(net):
    net.Proto().op[-1].output[0] = "renamed"
    net.Relu("renamed", "z")
    assert net.external_inputs == ["x", "w"] and not net.BlobIsDefined("y")
    del net.Proto().op[1:]
    assert not net.BlobIsDefined("c")


def test_a_loaded_net_that_lists_no_inputs_still_runs_when_extended():
    net = core.Net(caffe2_pb2.NetDef(name="loaded", op=[core.CreateOperator("Relu", "x", "a")]))
    net.Add(["a", "w"], "y")
    workspace.FeedBlob("x", np.float32([-1, 2]))
    workspace.FeedBlob("w", np.float32([1, 1]))
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("y").tolist() == [1, 3]


def test_new_names_avoid_those_in_use(net):
    assert [net.NextBlob("a"), net.NextBlob("a"), net.NextBlob("z")] == ["a_auto_0", "a_auto_1", "z"]
    assert [net.NextName(), net.NextName()] == [f"{net}_blob_0", f"{net}_blob_1"]


@pytest.mark.parametrize(
    ("value", "asked", "dtype"),
    [
        (1, None, "i8"),
        ([[1.5]], None, "f4"),
        ([1.5], "f8", "f8"),
        ([1, 2], "i4", "i4"),
        (True, None, "?"),
        ([], None, "f4"),
    ],
)
def test_constants(value, asked, dtype):
    net = core.Net("constants")
    blob = net.Const(value, dtype=asked)
    workspace.RunNetOnce(net)
    np.testing.assert_array_equal(workspace.FetchBlob(blob), np.array(value, dtype), strict=True)


def test_a_clone_is_renamed_and_independent(net):
    clone = net.Clone("clone", {"a": "A", core.BlobReference("x"): "X"}, op_id_mask=[0, 3], update_external_list=True)
    assert wiring(clone) == ["Relu X -> A", "Tanh A -> c"]
    assert (clone.external_inputs, clone.external_outputs) == (["X"], ["c"])
    assert wiring(net)[0] == "Relu x -> a"


def test_a_clone_renames_the_blobs_that_arguments_mention():
    def recurrence(w, y, t):
        step = caffe2_pb2.NetDef(name="step", op=[core.CreateOperator("Mul", [w, t], "state")])
        net = core.Net("recurrent")
        net.add_operator("RecurrentNetwork", w, y, step_net=step, alias_dst=[y, "other"], timestep=t)
        return net

    clone = recurrence("w", "y", "t").Clone("clone", {"w": "W", "y": "Y", "t": "T"})
    assert clone.Proto().op == recurrence("W", "Y", "T").Proto().op


def test_a_partial_clone_keeps_what_its_outputs_need(net):
    part, outputs = net.ClonePartial("p", {"a": "given"}, ["b"])
    assert wiring(part) == ["Add given w -> p/b", "Sigmoid p/b -> p/b"]
    assert (part.external_inputs, outputs) == (["given", "w"], ["p/b"])
    with pytest.raises(RuntimeError, match="no blob 'z'"):
        net.ClonePartial("p", ["a"], ["z"])


def test_appending_a_net(net):
    first = core.Net("first")
    first.Copy("raw", "x")
    first.AppendNet(net, core.DeviceOption(caffe2_pb2.CUDA, 1))
    assert wiring(first, 1) == wiring(net) and first.external_inputs == ["raw", "w"]
    devices = core.InferBlobDevices(first)
    assert (devices["x"].device_type, devices["y"].device_id) == (caffe2_pb2.CPU, 1)


def test_seeding_keeps_the_nets_device(net):
    net.RunAllOnGPU(2)
    net.set_rand_seed(5)
    assert [(op.device_option.device_id, op.device_option.random_seed) for op in net.Proto().op[:2]] == [(2, 5), (2, 6)]


def test_versions_of_blobs(net):
    ssa, last = core.get_ssa(net.Proto())
    assert ssa[2] == ([("b", 1)], [("b", 2)]) and last["b"] == 2
    assert core.get_undefined_blobs(ssa) == {"x", "w"}


def test_building_and_differentiating_take_a_linear_number_of_calls():
    def calls(layers):
        with cProfile.Profile() as profile:
            net = core.Net("long")
            x = net.Relu("x")
            for layer in range(layers):
                x = net.Mul([net.Add([x, f"bias{layer}"]), "shared"])
            net.AddGradientOperators([x])
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(400) < 4.2 * calls(100)
