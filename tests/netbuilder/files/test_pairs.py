"""The two files of a model always come from one save."""

import itertools
import os
from pathlib import Path

import pytest

from netbuilder import files
from netbuilder.files import net_files
from operators.proto.caffe2_pb2 import NetDef
from tests.support.files import die_at, in_child, on_linux


def save(version, predict_version=None):
    init = NetDef(name=version, op=[{"type": "ConstantFill", "output": ["w"]}])
    predict = NetDef(name=predict_version or version, op=[{"type": "Relu", "input": ["w"], "output": ["y"]}])
    files.save_model(init, predict, "init.pb", "net.pb")


def loaded():
    return tuple(net.name for net in files.load_model("init.pb", "net.pb"))


def check_never_mixed():
    assert len(set(loaded())) == 1
    if os.path.exists("init.pb") and os.path.exists("net.pb"):  # as any other program would find them
        assert files.load_net("init.pb").name == files.load_net("net.pb").name


@on_linux
@pytest.mark.parametrize(("name", "call"), [*(("replace", call) for call in range(4)), ("unlink", 0), ("unlink", 1)])
def test_a_kill_at_any_step_leaves_a_whole_pair(name, call):
    save("old")
    assert in_child(lambda: (die_at(call, name), save("new"))) == -9
    check_never_mixed()
    assert loaded()[0] == ("old" if name == "replace" else "new")
    for again in range(3):  # and so does a kill while the next save tidies up
        assert in_child(lambda again=again: (die_at(again), save("newer"))) == -9
        check_never_mixed()
    save("last")
    left = sorted(name for name in os.listdir() if not name.endswith(".partial"))
    assert (loaded(), left) == (("last", "last"), ["init.pb", "net.pb"])


@on_linux
@pytest.mark.parametrize("missing", ["init.pb", "net.pb"])
def test_a_kill_does_not_pair_a_new_file_with_a_lone_old_one(missing):
    save("old")
    os.unlink(missing)
    assert in_child(lambda: (die_at(1), save("new"))) == -9
    with pytest.raises(files.FileError, match=f"{missing}': No such file"):
        loaded()


@pytest.mark.parametrize("failure", [PermissionError(13, "Permission denied"), KeyboardInterrupt()])
@pytest.mark.parametrize("call", range(4))
def test_a_failure_puts_the_previous_pair_back(monkeypatch, call, failure):
    def replace(*paths):
        if next(calls) == call:
            raise failure
        usual(*paths)

    save("old")
    usual, calls = os.replace, itertools.count()
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises((files.FileError, KeyboardInterrupt)):
        save("new")
    assert (loaded(), sorted(os.listdir())) == (("old", "old"), ["init.pb", "net.pb"])


def test_new_weights_for_the_same_net_never_leave_a_gap(monkeypatch):
    save("old")
    usual, seen = os.replace, []
    monkeypatch.setattr(os, "replace", lambda *paths: (usual(*paths), seen.append(len([*Path().glob("*.pb")]))))
    save("new", "old")
    assert (loaded(), set(seen)) == (("new", "old"), {2})


def test_a_save_between_the_two_reads_is_noticed(monkeypatch):
    save("old")
    usual, saves = net_files.load_net, ["new"]
    monkeypatch.setattr(net_files, "load_net", lambda path: (saves and save(saves.pop()), usual(path))[1])
    assert loaded() == ("new", "new")


@on_linux
def test_links_and_permissions_stay():
    os.mkdir("v1")
    for name in "init.pb", "net.pb":
        os.symlink(f"v1/{name}", name)
    save("old")
    os.chmod("init.pb", 0o600)
    save("new")
    assert (files.load_net("v1/net.pb").name, sorted(os.listdir("v1"))) == ("new", ["init.pb", "net.pb"])
    assert os.stat("v1/init.pb").st_mode & 0o777 == 0o600
