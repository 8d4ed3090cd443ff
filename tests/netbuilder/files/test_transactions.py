"""A script that fails, forks or has company loses no records."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from netbuilder import core
from operators import NetError, NetWarning
from tests.support.files import ROOT, is_refused_in_child, on_linux, read_db, write_db

Mode = core.C.Mode
OLD, NEW = [(b"0000", b"old"), (b"0001", b"old")], [(b"0000", b"new")]
both_kinds = pytest.mark.parametrize("db_type", ["minidb", "lmdb"])


def begun(db_type, mode=Mode.new, key="0000", value="new"):
    transaction = core.C.create_db(db_type, "db", mode).new_transaction()
    transaction.put(key, value)
    return transaction


@both_kinds
def test_a_with_block_commits_unless_it_fails(db_type):
    write_db("db", [b"old", b"old"], db_type)
    db = core.C.create_db(db_type, "db", Mode.new)
    with pytest.raises(SystemExit), db.new_transaction() as transaction:
        transaction.put("half", "new")
        sys.exit("bad row")
    del transaction
    assert read_db("db", db_type) == OLD
    with db.new_transaction() as transaction:
        transaction.put("0000", "new")
    assert (read_db("db", db_type), os.listdir()) == (NEW, ["db"])


@both_kinds
def test_deleting_a_transaction_commits_it_and_keeps_every_earlier_version(db_type):
    write_db("db", [b"old", b"old"], db_type)
    with pytest.warns(NetWarning, match=r"never committed.*db\.previous"):
        begun(db_type)
        begun(db_type, value="newer")
    found = [read_db(name, db_type) for name in ("db.previous", "db.previous-2", "db")]
    assert found == [OLD, NEW, [(b"0000", b"newer")]]


@both_kinds
def test_closing_keeps_the_earlier_version_too(db_type):
    write_db("db", [b"old", b"old"], db_type)
    with pytest.warns(NetWarning), contextlib.closing(core.C.create_db(db_type, "db", Mode.new)) as db:
        transaction = db.new_transaction()
        transaction.put("0000", "new")
    assert [read_db(name, db_type) for name in ("db.previous", "db")] == [OLD, NEW]


@both_kinds
def test_nothing_is_set_aside_when_nothing_is_lost(db_type):
    begun(db_type)
    begun(db_type)
    begun(db_type, Mode.write, "0001")
    assert (read_db("db", db_type), os.listdir()) == ([*NEW, (b"0001", b"new")], ["db"])


def test_overwriting_a_key_of_an_lmdb_counts_as_a_loss():
    write_db("db", [b"old", b"old"], "lmdb")
    with pytest.warns(NetWarning):
        begun("lmdb", Mode.write)
    assert [read_db(name, "lmdb") for name in ("db.previous", "db")] == [OLD, [*NEW, OLD[1]]]


def test_two_writers_add_to_one_minidb():
    write_db("db", [b"old", b"old"])
    first, second = begun("minidb", Mode.write, "a"), begun("minidb", Mode.write, "b")
    second.commit()
    first.commit()
    assert read_db("db") == [*OLD, (b"b", b"new"), (b"a", b"new")]


def test_records_are_not_added_where_nobody_could_read_them():
    Path("db").write_text("some notes")
    with pytest.raises(NetError, match="is not a minidb"):
        begun("minidb", Mode.write).commit()
    assert (Path("db").read_text(), os.listdir()) == ("some notes", ["db"])


@on_linux
def test_a_child_that_exits_leaves_its_parents_transactions_alone():
    script = """
import os, sys
from operators.storage.database import Mode, create_db
kinds = [("minidb", "new", Mode.new), ("minidb", "added", Mode.write), ("lmdb", "lmdb", Mode.new)]
transactions = [create_db(*kind).new_transaction() for kind in kinds]
for each in transactions: each.put("a", "1")
if not os.fork(): sys.exit()
assert os.wait()[1] == 0
for each in transactions: each.put("b", "2"), each.commit()
"""
    subprocess.run([sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)
    assert read_db("new") == read_db("added") == read_db("lmdb", "lmdb") == [(b"a", b"1"), (b"b", b"2")]


@on_linux
def test_a_child_cannot_write_through_its_parents_transaction():
    with begun("minidb") as transaction:
        assert is_refused_in_child(lambda: transaction.put("a", "b"), "belongs to the process")
    assert read_db("db") == NEW


def test_a_write_protected_file_is_not_replaced(monkeypatch):
    write_db("db", [b"old", b"old"])
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anything
    with pytest.raises(NetError, match="write-protected"):
        begun("minidb")
    assert read_db("db") == OLD
