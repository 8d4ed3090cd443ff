"""BenchmarkNet's figures, table and trace. No test depends on how long anything takes."""

import json
import re

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.running import feed
from workspace.current import current


@pytest.fixture
def net(engine):
    net = core.Net("timed")
    net.FC(["x", "w", "b"], "y").Relu([], 'odd "é"')
    net.Iter("runs", "runs")
    feed(x=np.ones((2, 3), np.float32), w=np.ones((4, 3), np.float32), b=np.ones(4, np.float32), runs=np.array([0]))
    workspace.CreateNet(net)
    return net


def test_the_whole_net_alone(net, capsys):
    (whole,) = workspace.C.benchmark_net(net.Name(), 2, 3, False)
    assert workspace.FetchBlob("runs") == 5
    assert re.fullmatch(rf"Net '{net}': {whole:.4f} ms per run, .* per second\n", capsys.readouterr().out)


def test_each_step_has_its_time_and_share(net, capsys):
    _, *operators = workspace.BenchmarkNet(net, 1, 2, True)
    rows = re.findall(r"([\d.]+) ms +([\d.]+)%  (.*)", capsys.readouterr().out)
    assert len(operators) == 3 and min(operators) > 0
    assert [name for *_, label in rows for name in re.findall(r"(\w+)\(", label)] == ["FC", "Relu", "Iter"]
    assert sum(float(share) for _, share, _ in rows) == pytest.approx(100, abs=0.2)
    assert sum(float(time) for time, _, _ in rows) == pytest.approx(sum(operators), abs=2e-4)
    assert (workspace.FetchBlob('odd "é"') == 4).all()


def test_the_plan_and_the_profile_say_what_was_fused_and_what_was_declined(capsys):
    net = core.Net("mixed")
    net.Relu("x", "y").Scale([], "y", scale=2.0)
    net.Python(lambda inputs, outputs: None)("y", "nothing")
    feed(x=np.ones(5, np.float32))
    with workspace.engine("compiler"):
        workspace.CreateNet(net)
    workspace.BenchmarkNet(net, 1, 2, True)
    assert re.search(r"Relu\(x\).* \+ Scale\(y\).*\[map\]", capsys.readouterr().out)
    assert re.search(r"reference: Python.*, because it reaches beyond its inputs", str(current().net(net)))


def test_the_trace_has_every_step_of_every_run_in_order(net, tmp_path):
    workspace.BenchmarkNet(net, 1, 3, False, trace=tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum('odd "é"' in event["name"] for event in events) == 3
    assert all(event["ph"] == "X" and event["dur"] >= 0 for event in events)
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)


def test_bad_requests(net, tmp_path):
    with pytest.raises(RuntimeError, match="cannot time 0 runs"):
        workspace.BenchmarkNet(net, 1, 0, True)
    with pytest.raises(RuntimeError, match="its folder does not exist"):
        workspace.BenchmarkNet(net, 0, 1, False, trace=tmp_path / "absent" / "trace.json")
