"""`core.C.create_db`, and the operators that read batches."""

import os
import threading
from pathlib import Path

import lmdb
import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError
from operators.proto.caffe2_pb2 import TensorProto, TensorProtos
from operators.storage.reader import DBReader
from tests.support.files import once, read_db, record, write_db

Mode = core.C.Mode
both_kinds = pytest.mark.parametrize("db_type", ["minidb", "lmdb"])


@both_kinds
def test_write_adds_and_new_replaces(db_type):
    for mode, keys, wanted in [(Mode.write, "ab", "ab"), (Mode.write, "c", "abc"), (Mode.new, "de", "de")]:
        db = core.C.create_db(db_type, "db", mode)
        for key in keys:
            transaction = db.new_transaction()
            transaction.put(key, "é")
            transaction.commit()
        assert read_db("db", db_type) == [(key.encode(), "é".encode()) for key in wanted]


def test_records_appear_at_the_commit():
    write_db("db", [b"old"])
    db = core.C.create_db("minidb", "db", Mode.new)
    transaction = db.new_transaction()
    transaction.put("a", b"new")
    with pytest.raises(NetError, match="another transaction open"):
        db.new_transaction().put("b", b"new")
    assert read_db("db") == [(b"0000", b"old")]
    transaction.commit()
    assert (read_db("db"), os.listdir()) == ([(b"a", b"new")], ["db"])


@both_kinds
def test_a_failed_transaction_keeps_the_earlier_records(db_type):
    write_db("db", [b"old"], db_type)
    transaction = core.C.create_db(db_type, "db", Mode.new).new_transaction()
    transaction.put("a", b"new")
    with pytest.raises(NetError, match="cannot write 'db'"):
        transaction.put("", b"no key")
    with pytest.raises(NetError, match="has failed"):
        transaction.commit()
    assert read_db("db", db_type) == [(b"0000", b"old")]


def test_a_cursor_says_when_it_is_done():
    write_db("db", [b"only"])
    db = core.C.create_db("minidb", "db", Mode.read)
    cursor = db.new_cursor()
    cursor.next()
    with pytest.raises(NetError, match="past the last record"):
        cursor.value()
    cursor.seek_to_first()
    assert cursor.value() == b"only"
    with pytest.raises(NetError, match=r"Mode\.read"):
        db.new_transaction()


def batches(count, batch_size, outputs=("number",)):
    found = []
    for _ in range(count):
        once("TensorProtosDBInput", "reader", list(outputs), batch_size=batch_size)
        found.append(workspace.FetchBlob("number").tolist())
    return found


@both_kinds
def test_batches_go_round_and_shards_take_turns(db_type):
    write_db("db", [record(n) for n in range(37)], db_type)
    once("CreateDB", [], "reader", db="db", db_type=db_type)
    assert batches(2, 0) + batches(1, 40) == [0, 1, [*range(2, 37), *range(5)]]
    once("CreateDB", [], "reader", db="db", db_type=db_type, num_shards=16, shard_id=5)
    assert batches(2, 3) == [[5, 21, 5], [21, 5, 21]]
    once("CreateDB", [], "reader", db="db", db_type=db_type, num_shards=50, shard_id=37)
    with pytest.raises(NetError, match="it has 37 records, too few for shard 37"):
        batches(1, 1)


def test_an_lmdb_as_the_tutorials_write_it():
    pixels = TensorProto(dims=[1, 2], data_type=TensorProto.BYTE, byte_data=b"\x00\xff")
    with lmdb.open("db") as environment, environment.begin(write=True) as transaction:
        for n in range(2):
            label = TensorProto(data_type=TensorProto.INT32, int32_data=[n])
            transaction.put(b"%d" % n, TensorProtos(protos=[pixels, label]).SerializeToString())
    once("CreateDB", [], "reader", db="db", db_type="lmdb")
    once("CreateDB", [], "second", db=os.path.abspath("db"), db_type="lmdb")
    assert batches(1, 3, ["pixels", "number"]) == [[0, 1, 0]]
    np.testing.assert_array_equal(workspace.FetchBlob("pixels"), np.uint8([[[0, 255]]] * 3), strict=True)


def test_a_truncated_lmdb_is_refused():
    write_db("db", [bytes(9000)] * 5, "lmdb")
    os.truncate("db/data.mdb", 20_000)
    with pytest.raises(NetError, match="'db': it is truncated"):
        once("CreateDB", [], "reader", db="db", db_type="lmdb")


def test_an_lmdb_with_a_damaged_key_is_refused():
    write_db("db", [b"value"] * 40, "lmdb")
    Path("db/data.mdb").write_bytes(Path("db/data.mdb").read_bytes().replace(b"0030value", b"0003value"))
    with pytest.raises(NetError, match="its key '0003' comes after '0029'"):
        read_db("db", "lmdb")


def test_the_next_batch_is_decoded_in_the_background_and_no_record_is_lost():
    write_db("db", [bytes([n]) * 20_000 for n in range(9)])
    reader, decoded_in = DBReader("minidb", "db"), {}

    def decode(records):
        numbers = tuple(record.value[0] for record in records)
        decoded_in[numbers] = threading.current_thread()
        return numbers

    assert [reader.batch(count, decode) for count in (2, 2, 3)] == [(0, 1), (2, 3), (4, 5, 6)]
    assert decoded_in[2, 3] is not threading.current_thread()


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (record([1, 2]), r"'db': the record '0001' has int64\[2\], but one in its batch has int64\[\]"),
        (record(1, 2), "'0001' holds 2 tensors, but there are 1 outputs"),
        (b"\xff", "'0001' is damaged"),
        (TensorProtos(protos=[TensorProto(dims=[1 << 40], float_data=[1])]), r"declares the shape \[1099511627776\]"),
    ],
)
def test_a_bad_record_is_named(second, message):
    write_db("db", [record(0), second])
    once("CreateDB", [], "reader", db="db", db_type="minidb")
    with pytest.raises(NetError, match=message):
        batches(1, 2)


def test_a_queue_as_a_database():
    once("CreateBlobsQueue", [], "queue", capacity=3)
    for n in range(3):
        workspace.FeedBlob("row", np.array([record(n).SerializeToString()], object))
        once("EnqueueBlobs", ["queue", "row"], "row")
    once("CreateBlobsQueueDB", "queue", "reader", timeout_secs=0.01)
    assert batches(1, 2) == [[0, 1]]
    with pytest.raises(NetError, match="its queue stayed empty"):
        batches(1, 2)
