"""The pool takes only the cores that it gets, and that a container allows. The clock here is made up."""

import math

import pytest

from operators.core import threads
from workspace.compiler.cpu.crowding import Crowding


def counts(crowding, cores, start, seconds):
    """The threads of each run of 10 ms, on a machine that gives so many cores."""
    used = []
    for now in (start + tick / 100 for tick in range(100 * seconds)):
        used.append(count := crowding.threads_at(now))
        if count > 1:
            crowding.note(now + 0.01, 0.01, 0.01 * min(count, cores))
    return used


def test_a_free_machine_keeps_all_threads():
    assert set(counts(Crowding(8), 7.5, 0, 5)) == {8}


@pytest.mark.parametrize("cores", [1, 3])
def test_a_crowded_one_mostly_runs_as_many_as_it_gets_and_recovers(cores):
    crowding = Crowding(8)
    assert counts(crowding, cores, 0, 30).count(cores) > 0.95 * 3000
    assert set(counts(crowding, 8, 30, 5)[-100:]) == {8}


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        ({}, math.inf),
    ],
)
def test_the_quota_of_either_version_of_cgroups(files, cores, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert threads._quota(tmp_path) == cores


def test_the_quota_limits_the_default_only(monkeypatch):
    monkeypatch.setattr(threads, "_quota", lambda: 1)
    monkeypatch.setattr(threads, "_chosen", None)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.count() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads.count() == 3
