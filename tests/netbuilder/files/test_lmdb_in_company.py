"""An LMDB beside other processes, and under a limit on address space."""

import os
import threading

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError
from operators.storage import blob_records
from operators.storage.reader import DBReader
from tests.support.files import in_child, leave_address_space, on_linux, once, read_db, write_db

pytestmark = on_linux


def add(key, size):
    with core.C.create_db("lmdb", "db", core.C.Mode.write).new_transaction() as transaction:
        transaction.put(key, bytes(size))


def keys(records):
    return [int(record.key) for record in records]


@pytest.fixture(params=["with its lock", "without"])
def reader(request, monkeypatch):
    write_db("db", [b"value"] * 40, "lmdb")
    with monkeypatch.context() as patch:
        if request.param == "without":
            patch.setattr(os, "access", lambda path, _: not str(path).endswith("lock.mdb"))
        made = DBReader("lmdb", "db")
    assert made.records._environment.flags()["lock"] == (request.param != "without")
    return made


def test_reading_goes_on_while_another_process_extends_it(reader):
    assert reader.batch(20, keys) == list(range(20))
    assert in_child(lambda: add("0040", 11 << 20)) == 0
    assert reader.batch(22, keys) == [*range(20, 41), 0]


def test_parent_and_child_both_read_every_row(reader):
    def read_the_rest():
        os.chdir("..")
        assert reader.batch(37, keys) == list(range(3, 40))

    reader.batch(3, keys)
    assert in_child(read_the_rest) == 0
    read_the_rest()


def test_a_fork_beside_a_reading_thread(reader):
    stop = threading.Event()
    thread = threading.Thread(target=lambda: [reader.batch(40, keys) for _ in iter(stop.is_set, True)])
    thread.start()
    try:
        statuses = [in_child(lambda: np.testing.assert_equal(reader.batch(40, keys), [*range(40)])) for _ in range(3)]
    finally:
        stop.set()
        thread.join()
    assert statuses == [0, 0, 0]


def test_load_sees_one_version_while_another_process_saves(monkeypatch):
    def save(value):
        workspace.FeedBlob("w", np.full(40, value))
        once("Save", "w", [], db="db", db_type="lmdb", chunk_size=1)

    def add_and_let_the_other_save(blob, proto):
        usual(blob, proto)
        if not statuses:
            os.write(go, b"!")
            statuses.append(os.read(done, 1))

    save(1)
    (waiting, go), (done, saying) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        try:
            os.read(waiting, 1), save(2)
        finally:
            os.write(saying, b"!"), os._exit(0)
    usual, statuses = blob_records.SavedBlob.add, []
    monkeypatch.setattr(blob_records.SavedBlob, "add", add_and_let_the_other_save)
    for version in 1, 2:
        once("Load", [], "w", db="db", db_type="lmdb")
        assert workspace.FetchBlob("w").tolist() == [version] * 40
    os.waitpid(child, 0)
    for descriptor in waiting, go, done, saying:
        os.close(descriptor)


def test_writing_under_a_limit_on_address_space():
    def write():
        leave_address_space(100 << 20)
        add("0000", 1 << 20)
        with pytest.raises(NetError, match="ulimit -v"):
            add("0001", 55 << 20)

    assert in_child(write) == 0
    assert [key for key, _ in read_db("db", "lmdb")] == [b"0000"]
