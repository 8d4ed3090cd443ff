import io
import sys

import numpy as np
import pytest

import workspace
from netbuilder import core
from workspace.diagnostics import progress_bar


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def run(monkeypatch):
    """Runs a counting net, and returns what was written to a stream that stands in for stderr."""
    net = core.Net("counting")
    net.Iter("count", "count")
    net.LT([net.Const(np.int64([6])), "count"], "done")
    ways = {
        "net": lambda: workspace.RunNet(net, 7),
        "plan": lambda: workspace.RunPlan(core.execution_step("counting", net, num_iter=7)),
        "endless": lambda: workspace.RunPlan(core.execution_step("counting", net, should_stop_blob="done")),
        "benchmark": lambda: workspace.BenchmarkNet(net, 0, 7, False),
    }

    def run(way, stream, quiet_seconds=0):
        workspace.FeedBlob("count", np.int64([0]))
        workspace.CreateNet(net)
        with monkeypatch.context() as patch:
            patch.setattr(progress_bar, "QUIET_SECONDS", quiet_seconds)
            patch.setattr(sys, "stderr", stream)
            ways[way]()
        assert workspace.FetchBlob("count") == 7
        return stream and stream.getvalue()

    return run


@pytest.mark.parametrize(("way", "shown"), [("net", "1/7"), ("plan", "1/7"), ("benchmark", "1/7"), ("endless", "1run")])
def test_long_work_on_a_terminal_shows_a_bar_and_clears_it(run, way, shown):
    written = run(way, Terminal())
    assert "counting" in written and shown in written and written.endswith(" \r")


def test_short_work_is_quiet(run):
    assert run("net", Terminal(), quiet_seconds=1000) == ""


@pytest.mark.parametrize("stream", [io.StringIO, lambda: None])
def test_a_log_file_or_no_stream_gets_nothing(run, stream):
    assert not run("plan", stream())
