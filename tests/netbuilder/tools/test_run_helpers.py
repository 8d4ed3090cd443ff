"""timeout_guard and experiment_util."""

import argparse
import csv
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from netbuilder import experiment_util, timeout_guard

STUBBORN = """
import time
from netbuilder import timeout_guard
timeout_guard.WatcherThread.grace_secs = 1
try:
    with timeout_guard.CompleteInTimeOrDie(0.2):
        time.sleep(50)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    time.sleep(50)
"""


def test_a_block_that_overruns_is_interrupted_and_then_ended():
    done = subprocess.run([sys.executable, "-c", STUBBORN], capture_output=True, text=True, timeout=40)
    assert (done.returncode, done.stdout) == (1, "interrupted\n")
    assert "Not finished after 0.2 s" in done.stderr and 'File "<string>"' in done.stderr


def test_a_block_that_raises_in_time_stops_its_watcher():
    with pytest.raises(KeyError), timeout_guard.CompleteInTimeOrDie(600):
        [watcher] = (thread for thread in threading.enumerate() if isinstance(thread, timeout_guard.WatcherThread))
        raise KeyError
    watcher.join(10)
    assert not watcher.is_alive()


class Collector(experiment_util.ExternalLogger):
    def set_runtime_args(self, runtime_args):
        self.records = [runtime_args]

    def log(self, log_dict):
        self.records.append(log_dict)


def test_the_log_is_a_table_in_which_text_stays_whole(tmp_path):
    collector = Collector()
    log = experiment_util.ModelTrainerLog(str(tmp_path / "run"), argparse.Namespace(rate=0.1), [collector])
    log.log(10, 1, {"note": 'a, "b"', "loss": 0.5})
    log.log(30, 2, {"note": "é", "loss": 0.25})
    comment, *table = Path(log.filename).read_text(encoding="utf-8").splitlines()
    assert comment == "# Namespace(rate=0.1)"
    rows = [(row["input_count"], row["loss"], row["note"]) for row in csv.DictReader(table)]
    assert rows == [("10", "0.5", 'a, "b"'), ("20", "0.25", "é")]
    assert collector.records[0]["rate"] == 0.1 and collector.records[2]["cumulative_input_count"] == 30


def test_runs_that_start_together_have_their_own_files(tmp_path):
    assert len({experiment_util.ModelTrainerLog(str(tmp_path / "run"), {}).filename for _ in range(3)}) == 3
