import copy
import threading

import numpy as np
import pytest

from netbuilder import core, scope
from operators.proto import caffe2_pb2


def test_a_reference_equals_and_hashes_like_its_name():
    blob = core.BlobReference(b"a/b/c")
    assert not isinstance(blob, str)
    assert blob == "a/b/c" and blob != "c" and {"a/b/c": 1}[blob] == 1
    assert (blob.GetNameScope(), blob.GetUnscopedName()) == ("a/b/", "c")
    assert isinstance("_" + blob + "_w", core.BlobReference) and "_" + blob + "_w" == "_a/b/c_w"
    assert copy.deepcopy(blob) == blob


def test_text_gets_the_name_scope_and_references_do_not():
    with core.NameScope("a"), core.NameScope("b"):
        op = core.CreateOperator("Add", ["x", core.BlobReference("w")], "y")
        with core.NameScope("c", reset=True):
            assert core.ScopedBlobReference("z") == "c/z"
    assert (op.input, op.output) == (["a/b/x", "w"], ["a/b/y"])


def test_a_new_thread_starts_outside_every_scope():
    seen = []
    with core.NameScope("a"), core.DeviceScope(core.DeviceOption(caffe2_pb2.CUDA, 1)):
        thread = threading.Thread(target=lambda: seen.extend([scope.CurrentNameScope(), scope.CurrentDeviceScope()]))
        thread.start()
        thread.join()
    assert seen == ["", None]


def test_only_operators_in_a_device_scope_have_a_device():
    with core.DeviceScope(core.DeviceOption(caffe2_pb2.CUDA, 1)):
        placed = core.CreateOperator("Relu", "x", "y", random_seed=7)
    assert placed.device_option == core.DeviceOption(caffe2_pb2.CUDA, 1, random_seed=7)
    assert not core.CreateOperator("Relu", "x", "y").HasField("device_option")


def test_keywords_become_typed_arguments():
    op = core.CreateOperator("Any", [], [], a=True, b=np.float32(2), c="é", d=np.eye(2, dtype=int), e=(0.5,), f=None)
    argument = caffe2_pb2.Argument
    assert list(op.arg) == [
        argument(name="a", i=1),
        argument(name="b", f=2),
        argument(name="c", s="é".encode()),
        argument(name="d", ints=[1, 0, 0, 1]),
        argument(name="e", floats=[0.5]),
    ]
    with pytest.raises(ValueError, match="'a' must list only"):
        core.CreateOperator("Any", [], [], a=[1, 2.0])


def test_an_array_is_not_a_blob():
    with pytest.raises(TypeError, match="found ndarray"):
        core.CreateOperator("Relu", np.zeros(2), "y")


def test_a_reference_adds_operators_to_its_own_net():
    net = core.Net("chain")
    assert net.Relu("x", "a").Add("w", "b").Net() is net
    assert net.Proto().op[1].input == ["a", "w"]
    with pytest.raises(AttributeError, match="belongs to no net"):
        core.BlobReference("x").Relu()


def test_cuda_gpu_id_is_the_former_name_of_device_id():
    option = caffe2_pb2.DeviceOption(device_type=caffe2_pb2.CUDA, cuda_gpu_id=2)
    assert option == core.DeviceOption(caffe2_pb2.CUDA, 2) and option.cuda_gpu_id == 2
    op = caffe2_pb2.OperatorDef()
    op.device_option.cuda_gpu_id = 3
    assert op.device_option.device_id == 3 and op.device_option.HasField("cuda_gpu_id")
    with pytest.raises(AttributeError):
        option.gpu_id = 1
    with pytest.raises(TypeError, match="only one"):
        caffe2_pb2.DeviceOption(device_id=1, cuda_gpu_id=2)


@pytest.mark.parametrize("nothing", [None, 0])
def test_a_device_scope_may_name_only_a_node(nothing):
    with core.DeviceScope(core.DeviceOption(caffe2_pb2.CUDA, 1)), core.DeviceScope(nothing, node_name="trainer"):
        assert scope.CurrentDeviceScope() == caffe2_pb2.DeviceOption(node_name="trainer")
    with pytest.raises(TypeError, match="is a DeviceOption"), core.DeviceScope(nothing):
        pass
