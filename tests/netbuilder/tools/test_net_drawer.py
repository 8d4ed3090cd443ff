import json
import shutil
import sys
from xml.etree import ElementTree

import pytest

from netbuilder import core, net_drawer
from operators.proto.caffe2_pb2 import PlanDef

AWKWARD = [
    "a:::b",
    "<x>",
    "<b>bold</b>",
    'say "hi"',
    '"quoted"',
    "back\\slash\\",
    "\\N",
    "&amp;",
    "node",
    "{a|b}",
    "é/中",
]


@pytest.fixture
def net():
    net = core.Net('odd "net":\\')
    net.Relu("x", "h")
    net.Tanh("h", "h")
    net.Sigmoid("h", "s")
    net.Add(["h", "s"], "y")
    return net


def edges(graph):
    labels = {node.get_name(): node.get_label().strip('"').split(" (")[0] for node in graph.get_nodes()}
    return sorted(f"{labels[edge.get_source()]} {labels[edge.get_destination()]}" for edge in graph.get_edges())


def test_each_value_of_a_blob_is_a_node(net):
    graph = net_drawer.GetPydotGraph(net.Proto().op[:2], rankdir="TB")
    assert len(graph.get_nodes()) == 5 and graph.get_rankdir() == "TB"
    assert edges(graph) == ["Relu h", "Tanh h", "h Tanh", "x Relu"]


def test_minimal_graphs_have_only_operators(net):
    chain = ["Relu Tanh", "Sigmoid Add", "Tanh Sigmoid"]
    assert edges(net_drawer.GetPydotGraphMinimal(net)) == sorted([*chain, "Tanh Add"])
    assert edges(net_drawer.GetPydotGraphMinimal(net, minimal_dependency=True)) == chain


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_names_are_rendered_as_the_text_they_are(net):
    net.Sum(AWKWARD, "two\nlines\x01", name="<op>:")
    svg = ElementTree.fromstring(net_drawer.GetPydotGraph(net).create_svg())
    texts = {element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")}
    assert texts >= {*AWKWARD, "two", "lines\\x01", "<op>:/Sum (op#4)"}


def test_a_plan_shows_what_steps_hold_and_what_runs_next():
    substeps = [{"name": "left", "network": ["a", "b"]}, {"name": "right"}]
    steps = [{"name": "first", "substep": substeps, "concurrent_substeps": True}, {"name": "last"}]
    graph = net_drawer.GetPlanGraph(PlanDef(execution_step=steps))
    assert edges(graph) == ["a b", "first last", "first left", "first right", "left a"]


def test_without_pydot_only_json_can_be_written(net, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pydot", None)
    with pytest.raises(ImportError, match="pip install pydot"):
        net_drawer.GetPydotGraph(net)
    net_drawer.GetGraphInJson(net, tmp_path / "net.json")
    graph = json.loads((tmp_path / "net.json").read_text())
    assert [graph["nodes"][end]["label"] for end in graph["edges"][0].values()] == ["x", "Relu (op#0)"]
