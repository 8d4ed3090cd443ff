"""Feeding and fetching."""

import sys
import types

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.proto import caffe2_pb2
from tests.support.running import feed

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "float16", "float32", "float64"]


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


LAYOUTS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "strided": lambda x: x[::-1, ::2, 1:],
    "broadcast": lambda x: np.broadcast_to(x[0], (5, 3, 4)),
    "other byte order": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned and read-only": unaligned,
    "0-d": lambda x: x[1, 1, 1, ...],
    "empty": lambda x: x[:, :0],
    "subclass": np.ma.array,
}


def round_trip(value):
    assert workspace.FeedBlob("x", value) is True
    return workspace.FetchBlob("x")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_any_type_comes_back_plain(layout):
    for dtype in DTYPES:  # into one blob, which reuses its memory
        given = LAYOUTS[layout]((np.arange(24) % 7).reshape(2, 3, 4).astype(dtype))
        got = round_trip(given)
        assert (type(got), got.dtype, got.shape, got.tolist()) == (np.ndarray, dtype, given.shape, given.tolist())
        assert got.flags.c_contiguous and got.flags.writeable and got.dtype.isnative


def test_operators_see_the_values_whatever_the_layout(engine):
    net = core.Net("n")
    net.Relu("x", "y")
    workspace.CreateNet(net, input_blobs=["x"])
    for layout in LAYOUTS.values():
        feed(x=(given := layout(np.arange(-9, 15, dtype=np.float32).reshape(2, 3, 4))))
        workspace.RunNet(net)
        np.testing.assert_array_equal(workspace.FetchBlob("y"), np.maximum(np.asarray(given), 0), strict=True)


def test_feeding_and_fetching_both_copy(engine):
    net, given = core.Net("n"), np.ones(3, np.float32)
    net.Scale("x", "x", scale=2.0)
    feed(x=given)
    workspace.CreateNet(net)
    given[:] = 7
    workspace.RunNet(net)
    first = workspace.FetchBlob("x")
    workspace.FetchBlob("x")[:] = 9
    workspace.RunNet(net)
    assert (given[0], first[0], workspace.FetchBlob("x")[0]) == (7, 2, 4)


def test_a_scalar_result_is_a_0d_array(engine):
    net = core.Net("n")
    net.AveragedLoss("x", "loss")
    feed(x=np.float32([1, 2]))
    workspace.RunNetOnce(net)
    np.testing.assert_array_equal(workspace.FetchBlob("loss"), np.array(1.5, np.float32), strict=True)
    assert type(workspace.FetchBlob("loss")) is np.ndarray


@pytest.mark.parametrize(
    "value",
    [
        *(np.zeros(1, dtype) for dtype in ("uint32", "uint64", "complex64", "M8[D]", "i4,i4")),
        *([1.0], 1, 1.5, None, np.float32(1), np.array([1, "a"], object), "\udc80", np.array(["\udc80"])),
    ],
    ids=ascii,
)
def test_a_refused_value_changes_nothing(value):
    feed(old=np.array([5]))
    for name in "old", "new":
        with pytest.raises(RuntimeError, match=f"cannot feed '{name}'"):
            workspace.FeedBlob(name, value)
    assert workspace.Blobs() == ["old"] and workspace.FetchBlob("old") == 5


def test_text_comes_back_as_utf8():
    assert [round_trip(text) for text in ("é中", b"\xff\0", "")] == ["é中".encode(), b"\xff\0", b""]
    texts = [["é", "a\0b"], ["", "中"]]
    encoded = [[text.encode() for text in row] for row in texts]
    for given in *(np.array(texts, kind) for kind in ("<U3", ">U3", "O", "T")), np.array(encoded):
        got = round_trip(given.T)
        assert got.dtype == object and got.T.tolist() == encoded


def test_a_blob_that_holds_no_tensor_describes_itself():
    workspace.CreateBlob("blank")
    workspace.RunOperatorOnce(core.CreateOperator("CreateMutex", [], "lock"))
    blank, lock = workspace.FetchBlobs(["blank", "lock"])
    assert blank == b"blank is empty, not a tensor" and lock.endswith(b", not a tensor")


def test_a_tensor_proto_is_fed_as_its_values():
    proto = caffe2_pb2.TensorProto(dims=[1, 2], float_data=[1, 2])
    np.testing.assert_array_equal(round_trip(proto), np.float32([[1, 2]]), strict=True)


class Exporter:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __getattribute__(self, name):
        return vars(self)[name] if name.startswith("__dlpack") else super().__getattribute__(name)


def test_dlpack_is_copied_and_a_failed_export_names_the_blob():
    array = np.arange(6.0).reshape(2, 3)
    feed(x=Exporter(array.T))
    array[0, 0] = 9
    assert workspace.FetchBlob("x").tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(RuntimeError, match="cannot feed 'x': DLPack"):
        feed(x=Exporter(array.astype(array.dtype.newbyteorder())))


class Tensor:
    """What netbuilder uses of a torch tensor on the host."""

    def __init__(self, array):
        self.array = array

    def numpy(self, force=False):
        if isinstance(self.array, Exception):
            raise self.array
        return self.array


@pytest.fixture
def torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))


def test_a_torch_tensor_is_shared_until_the_blob_is_fed_again(torch, engine):
    net, memory = core.Net("n"), np.ones(19, np.float32)
    net.Scale("x", "x", scale=2.0)
    feed(x=Tensor(memory))
    workspace.CreateNet(net)
    for value in 3, 5:
        memory[:] = value
        workspace.RunNet(net)
        assert memory[-1] == workspace.FetchBlob("x")[-1] == 2 * value
    feed(x=np.ones(19, np.float32))
    workspace.RunNet(net)
    assert (memory[-1], workspace.FetchBlob("x")[-1]) == (10, 2)


def test_other_torch_tensors_are_copied_or_refused(torch):
    assert round_trip(Tensor(np.arange(6).reshape(2, 3).T)).tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(RuntimeError, match=r"cannot feed 'x'.*BFloat16"):
        feed(x=Tensor(TypeError("Got unsupported ScalarType BFloat16")))
    with pytest.raises(RuntimeError, match=r"cannot feed 'x'.*meta tensor"):
        feed(x=Tensor(NotImplementedError("Cannot copy out of meta tensor; no data!")))


def test_text_names_ignore_the_name_scope():
    with core.NameScope("s"):
        feed(x=np.array([1]))
        workspace.FeedBlob(core.ScopedBlobReference("x"), np.array([2]))
        assert workspace.FetchBlobs(["x", b"x", core.ScopedBlobReference("x")]) == [1, 1, 2]
    assert workspace.Blobs() == ["s/x", "x"]


def test_feeding_follows_the_device_scope():
    with core.DeviceScope(core.DeviceOption(caffe2_pb2.OPENCL)), pytest.raises(RuntimeError, match="device type 4"):
        feed(x=np.ones(1))


def test_blobs_is_a_mapping():
    workspace.blobs["b"], workspace.blobs["a"] = np.array([1]), "text"
    assert list(workspace.blobs.items()) == [("a", b"text"), ("b", 1)] and len(workspace.blobs) == 2
    del workspace.blobs["a"]
    assert "a" not in workspace.blobs and core.BlobReference("b") in workspace.blobs
