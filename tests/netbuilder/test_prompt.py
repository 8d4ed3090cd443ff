"""What people see at a prompt or in a notebook: reprs, completion, help and pictures."""

import inspect
import pydoc
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, model_helper


@pytest.fixture
def model():
    model = model_helper.ModelHelper("shown")
    brew.relu(model, brew.fc(model, "x", "<b>é", 3, 2), "y")
    return model


def test_reprs(model):
    step = core.execution_step("train", model.net)
    plan = core.Plan("plan")
    plan.AddStep(step)
    space = workspace.C.Workspace()
    space.feed_blob("x", np.ones((4, 3), np.float32))
    space.run(model.param_init_net)
    things = model, model.net, model.params[0], model.get_param_info(model.params[0]), step, plan
    assert [*map(repr, things), repr(space.create_net(model.net)), repr(space), repr(space.blobs["x"])] == [
        "<ModelHelper 'shown': 2 operators, 2 parameter blobs>",
        f"<Net '{model.net}': 2 operators>",
        'BlobReference("<b>é_w")',
        "<ParameterInfo '<b>é_w': shape [2, 3]>",
        "<ExecutionStep 'train': 1 nets, 0 substeps>",
        "<Plan 'plan': 1 steps>",
        f"<CreatedNet '{model.net}': 2 operators, interpreted>",
        "<Workspace: 5 blobs, 1 nets>",
        "<Blob 'x': float32[4, 3]>",
    ]


def test_the_blobs_mapping_lists_what_it_holds():
    workspace.blobs.update(a=np.zeros(2, np.int32), b="text")
    assert repr(workspace.blobs).splitlines()[1:] == ["  <Blob 'a': int32[2]>", "  <Blob 'b': a string>"]


def test_dir_completes_operators_and_methods(model):
    for thing, method in (model, "GetParams"), (model.net, "Clone"), (model.params[0], "GetNameScope"):
        assert {*workspace.RegisteredOperators(), method} <= set(dir(thing))


def test_help_shows_inputs_and_arguments(model):
    for thing in model, model.net, model.params[0]:
        text = pydoc.plain(pydoc.render_doc(thing.FC))
        assert "outputs=None, *, axis=1, axis_w=1, **arguments)" in text
        assert "X Wᵀ + b" in text and "w: the weights, a floating-point tensor" in text
        assert "axis: an integer (default 1)" in text
    assert "b: the bias, a floating-point tensor (optional)" in model.Conv.__doc__ and "kernel_h:" in model.Conv.__doc__
    assert "policy: a string (required)" in model.LearningRate.__doc__ and "stepsize" in model.LearningRate.__doc__
    assert "any number" in model.Sum.__doc__ and "no gradient" in model.Iter.__doc__


def test_help_names_the_outputs_and_the_sign_of_the_rate(model):
    assert "Outputs:\n    probabilities\n    loss\n" in model.SoftmaxWithLoss.__doc__
    assert "mask (optional)" in model.Dropout.__doc__ and "parts (any number)" in model.Split.__doc__
    assert "negative to descend" in model.Adam.__doc__ and "positive to descend" in model.MomentumSGDUpdate.__doc__


def test_every_operator_has_help(model):
    for name in workspace.RegisteredOperators():
        method = getattr(model.params[0], name)
        assert "Outputs:" in method.__doc__ and list(inspect.signature(method).parameters)[:2] == ["inputs", "outputs"]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_notebook_gets_a_picture(model):
    for thing in model, model.net:
        shown = thing._repr_mimebundle_(include=None, exclude=None)
        texts = {each.text for each in ElementTree.fromstring(shown["image/svg+xml"]).iterfind(".//{*}text")}
        assert texts >= {"FC (op#0)", "<b>é", "y"} and shown["text/plain"] == repr(thing)


def test_a_notebook_is_told_why_there_is_no_picture(model, monkeypatch):
    def reason():
        ((kind, text),) = model.net._repr_mimebundle_().items()
        assert kind == "text/plain" and text.startswith(repr(model.net))
        return text

    monkeypatch.setenv("PATH", "")
    assert "Graphviz's dot program is not installed" in reason()
    monkeypatch.setitem(sys.modules, "pydot", None)
    assert "pip install pydot" in reason()
    for _ in range(300):
        model.Relu("y", "y")
    assert "over 300 operators" in reason()
