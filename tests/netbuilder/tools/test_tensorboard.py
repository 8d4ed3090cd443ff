import importlib
import struct
import sys

import numpy as np
import pytest
from tensorboardX.proto import event_pb2, graph_pb2

import workspace
from netbuilder import core
from netbuilder.tools.display.tensorboard import SummaryWriter


def events(folder):
    """Each record is a length, its checksum, an event, and its checksum."""
    (file,) = folder.iterdir()
    data = file.read_bytes()
    while data:
        (size,) = struct.unpack_from("<Q", data)
        yield event_pb2.Event.FromString(data[12 : 12 + size])
        data = data[16 + size :]


def test_blobs_become_scalars_and_histograms(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for step in 1, 2:
            workspace.blobs.update(loss=np.array(1 / step, np.float32), w=np.float16([1, 2, np.nan]), none=np.ones(0))
            writer.add_blobs([core.BlobReference("loss"), "w", "none"], step)
        workspace.FeedBlob("text", "a")
        with pytest.raises(RuntimeError, match="cannot plot 'text'"):
            writer.add_blobs(["loss", "text"], 3)
    written = [(e.step, v.tag, v.simple_value or v.histo.sum) for e in events(tmp_path) for v in e.summary.value]
    assert written == [(1, "loss", 1), (1, "w", 3), (2, "loss", 0.5), (2, "w", 3)]


def test_the_graph_has_a_node_for_each_operator_with_unique_names(tmp_path):
    net = core.Net("n")
    net.Split("in:put", ["a", "a_1"], axis=0, split=[1, 2])
    net.Scale("a", "a", scale=0.1)
    net.Add(["a", "a_1"], "a_1")
    net.Const(np.ones(100), "big")
    net.If("big", [], then_net=core.Net("body").Proto())
    with SummaryWriter(tmp_path) as writer:
        writer.add_net(net)
    (graph,) = (graph_pb2.GraphDef.FromString(event.graph_def) for event in events(tmp_path) if event.graph_def)
    assert [(node.name, node.op, list(node.input)) for node in graph.node] == [
        ("in_put", "Placeholder", []),
        ("a", "Split", ["in_put"]),
        ("a_1", "Scale", ["a"]),
        ("a_1_1", "Add", ["a_1", "a:1"]),
        ("big", "GivenTensorFill", []),
        ("If", "If", ["big"]),
    ]
    shown = [graph.node[position].attr[name].s for position, name in ((1, "split"), (2, "scale"), (4, "values"))]
    assert shown == [b"[1, 2]", b"0.1", b"100 items"]


def test_without_the_library_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    monkeypatch.delitem(sys.modules, "netbuilder.tools.display.tensorboard")
    with pytest.raises(ImportError, match="pip install tensorboardX"):
        importlib.import_module("netbuilder.tools.display.tensorboard")
