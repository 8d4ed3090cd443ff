"""A kill or a full disk leaves the previous file whole."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.files import ROOT, read_db

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork and file size limits")
each_way = pytest.mark.parametrize("way", ["checkpoint", "minidb", "lmdb", "net", "predictor", "create_db"])


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupted")
    command = [sys.executable, "-m", "tests.netbuilder.files.interrupted_saves", str(folder)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert "ValueError: the script fails with a transaction open" in done.stderr, done.stderr
    return folder, json.loads(done.stdout)


@each_way
def test_killed_part_way(trials, way):
    found = trials[1][f"{way} killed"]
    assert (found["status"], found["previous"], found["next"]) == (-signal.SIGXFSZ, [1, 2], [3])


@each_way
def test_disk_full(trials, way):
    assert trials[1][f"{way} full"] == {"status": 3, "left": ["target"], "previous": [1, 2], "next": [3]}


def test_a_script_that_fails_loses_no_records(trials):
    assert [key for key, _ in read_db(trials[0] / "create_db full" / "target.previous")] == [b"0000"]
