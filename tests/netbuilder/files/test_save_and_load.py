"""Save, Load, Checkpoint and DBExists."""

import os

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError
from operators.cuda.runtime import gpu_holding
from operators.proto.caffe2_pb2 import BlobProto
from tests.support.files import CAFFE2_FILES, once, read_db, record, write_db
from tests.support.gpus import gpu
from workspace.current import current

DB = {"db": "saved", "db_type": "minidb"}
VALUES = {
    **{kind: np.arange(-3, 4).astype(kind) for kind in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "?")},
    "größe/#%x": np.array([["", "é"]]).astype(object),
    "ends#%3": np.array(np.nan, "f4"),
    "empty": np.empty((2, 0), "i8"),
    "text": b"\x00\xff",
}


def feed(**values):
    for name, value in values.items():
        workspace.FeedBlob(name, np.asarray(value))


@pytest.mark.parametrize("db_type", ["minidb", "lmdb"])
@pytest.mark.parametrize("chunk_size", [None, 0, 3])
def test_every_type_comes_back(db_type, chunk_size):
    for name, value in VALUES.items():
        workspace.FeedBlob(name, value)
    before = dict(workspace.blobs)
    once("Save", list(VALUES), [], db="saved", db_type=db_type, chunk_size=chunk_size)
    workspace.ResetWorkspace()
    once("Load", [], [], db="saved", db_type=db_type, load_all=1)
    assert workspace.Blobs() == sorted(before)
    for name, value in before.items():
        np.testing.assert_array_equal(workspace.FetchBlob(name), value, strict=True)


def test_records_are_byte_for_byte_those_of_caffe2():
    theirs = dict(read_db(CAFFE2_FILES / "checkpoint.minidb"))
    once("Load", [], [], db=str(CAFFE2_FILES / "checkpoint.minidb"), db_type="minidb", load_all=1)
    chunk = BlobProto.FromString(theirs[b"tower/chunked#%0"]).tensor.segment.end
    once("Save", workspace.Blobs(), [], chunk_size=chunk, **DB)
    assert dict(read_db("saved")) == theirs


def test_objects_come_back():
    write_db("rows", [record(n) for n in range(3)], "lmdb")
    feed(keys=[7, 3])
    once("CreateCounter", [], "counter", init_count=5)
    once("CreateMutex", [], "mutex")
    once("LongIndexCreate", [], "index")
    once("IndexGet", ["index", "keys"], "numbers")
    once("IndexFreeze", "index", "index")
    once("CreateDB", [], "reader", db="rows", db_type="lmdb")
    once("TensorProtosDBInput", "reader", "row")
    once("Save", ["counter", "mutex", "index", "reader"], [], **DB)
    workspace.ResetWorkspace()
    once("Load", [], [], load_all=1, **DB)
    feed(keys=[3, 9], step=[0])
    once("IndexGet", ["index", "keys"], "numbers")
    once("RetrieveCount", "counter", "count")
    once("AtomicIter", ["mutex", "step"], "step")
    once("TensorProtosDBInput", "reader", "row")
    assert [workspace.FetchBlob(name).tolist() for name in ("numbers", "count", "step", "row")] == [[2, 0], 5, [1], 1]


def test_names():
    feed(**{"gpu_0/a": 1, "x/gpu_0/b": 2})
    once("Save", ["gpu_0/a", "x/gpu_0/b"], [], strip_prefix="gpu_0/", **DB)
    once("Save", ["gpu_0/a"], [], db="other", db_type="MiniDB", blob_name_overrides=["c"])
    workspace.ResetWorkspace()
    once("Load", [], ["first", "third"], dbs=["saved", "other"], db_type="minidb", source_blob_names=["a", "c"])
    once("Load", [], ["p/b", "p/absent"], add_prefix="p/", allow_incomplete=1, **DB)
    assert [workspace.FetchBlob(name) for name in ("first", "third", "p/b")] == [1, 1, 2]


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs", "arguments", "message"),
    [
        ("Save", ["a", "s/a"], [], {**DB, "strip_prefix": "s/"}, "2 blobs would be saved under the name 'a'"),
        ("Save", ["a", "unset"], [], DB, "'unset' is empty, which cannot be saved"),
        ("Save", ["a"], [], {**DB, "db_type": "leveldb"}, "'leveldb' is not supported: use minidb or lmdb"),
        ("Save", ["a"], [], {**DB, "db": "no/folder"}, "'no/folder': its folder does not exist"),
        ("Load", [], ["a", "s/b"], DB, "'saved': there is no blob 's/b' in it. Did you mean 's/a'"),
        ("Load", [], ["a"], {"dbs": ["saved", "saved"], "db_type": "minidb"}, "'a' is in an earlier database too"),
        ("Load", [], ["a"], {**DB, "db": "absent"}, "'absent': No such file"),
        ("Load", [], ["a"], {**DB, "db_type": "lmdb"}, "'saved': it is damaged, or is not an LMDB"),
        ("Load", [], [], {**DB, "db": str(CAFFE2_FILES / "records.minidb"), "load_all": 1}, "not a saved blob"),
    ],
)
def test_a_refusal_changes_neither_file_nor_blob(kind, inputs, outputs, arguments, message):
    feed(**{"a": 1, "s/a": 2})
    once("Save", ["a", "s/a"], [], **DB)
    saved = read_db("saved")
    feed(a=5)
    workspace.CreateBlob("unset")
    with pytest.raises(NetError, match=message):
        once(kind, inputs, outputs, **arguments)
    assert (workspace.FetchBlob("a"), read_db("saved"), os.listdir()) == (5, saved, ["saved"])


def test_paths_start_at_the_root_folder():
    workspace.ResetWorkspace("root")
    feed(step=[6])
    for kind, db, every in [("Checkpoint", "at_%05lld_100%%", 3), ("Snapshot", "last", 2), ("Checkpoint", "never", 4)]:
        once(kind, ["step"], [], db=db, db_type="minidb", every=every)
    assert sorted(os.listdir("root")) == ["at_00006_100%", "last"]
    for absolute in (0, 1):
        once("DBExists", [], "exists", db_name="last", db_type="minidb", absolute_path=absolute)
        assert workspace.FetchBlob("exists") == (not absolute)


def test_devices(cupy):
    workspace.FeedBlob("there", np.arange(5, dtype="f4"), gpu())
    feed(here=[1])
    once("Save", ["there", "here"], [], chunk_size=2, **DB)
    for settings, places in [({}, [None, None]), ({"device_option": gpu()}, [0, 0]), ({"keep_device": 1}, [0, None])]:
        for outputs in (["there", "here"], []):
            workspace.ResetWorkspace()
            once("Load", [], outputs, load_all=not outputs, **settings, **DB)
            assert [gpu_holding(current().read(name)) for name in ("there", "here")] == places
            assert workspace.FetchBlob("there").tolist() == [0, 1, 2, 3, 4]


def test_a_serialized_blob_is_checked():
    feed(a=[1.5, 2.5])
    data = workspace.SerializeBlob(core.BlobReference("a"))
    with pytest.raises(NetError, match="cannot deserialize 'a': it is truncated"):
        workspace.DeserializeBlob("a", data[:-3])
    workspace.DeserializeBlob("b", data)
    assert workspace.FetchBlob("a").tolist() == workspace.FetchBlob("b").tolist() == [1.5, 2.5]
