"""Errors say what is wrong and where, and leave nothing half-written, in either engine."""

import warnings

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, model_helper
from operators import NetWarning
from tests.support import compiled_models as models
from tests.support.running import feed, here
from workspace.graph import nodes

pytestmark = pytest.mark.usefixtures("engine")


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def failure(action, *arguments):
    with pytest.raises(RuntimeError) as caught:
        action(*arguments)
    assert len(str(caught.value).splitlines()) <= 3
    return str(caught.value)


@pytest.mark.parametrize("good_runs", [0, 2])
def test_an_error_names_the_operator_the_blob_what_was_found_and_wanted_and_the_line(good_runs):
    model = model_helper.ModelHelper("m")
    brew.relu(model, brew.fc(model, "x", "y", 4, 2), "z")
    line = here(-1)
    workspace.RunNetOnce(model.param_init_net)
    feed(x=ones(3, 4))
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net, good_runs)
    feed(x=ones(3, 5))
    problem, inputs, place = failure(workspace.RunNet, model.net).splitlines()
    assert problem.startswith("FC(x, y_w, y_b) -> y: '") and "5" in problem and "4" in problem
    assert inputs == "  inputs: x float32[3, 5], y_w float32[2, 4], y_b float32[2]"
    assert place == f"  added at {line}"
    feed(x=ones(7, 4))
    assert workspace.RunNet(model.net) and workspace.FetchBlob("z").shape == (7, 2)


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (ones(2, dtype=np.int32), "'b' is int32[2], but must be a floating-point tensor"),
        (ones(2, dtype=np.float64), "'b' is float64, but must be float32"),
        ("text", "'b' is a string, but must be a floating-point tensor"),
    ],
)
def test_a_wrong_type(value, complaint):
    net = core.Net("n")
    net.FC(["x", "w", "b"], "y")
    feed(x=ones(1, 3), w=ones(2, 3), b=value)
    assert complaint in failure(workspace.RunNetOnce, net)


def test_operators_that_look_alike_each_keep_their_line():
    net = core.Net("n")
    net.Squeeze("x", "x", dims=[0])
    net.Squeeze("x", "x", dims=[0])
    net.Squeeze("x", "x", dims=[0])
    feed(x=ones(1, 2, 1))
    assert failure(workspace.RunNetOnce, net).endswith(here(-3))


def test_a_gradient_and_a_clone_point_at_the_forward_operator():
    net = core.Net("n")
    net.Tanh("x", "y")
    line = here(-1)
    net.AddGradientOperators({"y": core.BlobReference("seed")})
    feed(x=ones(2), seed=ones(2, dtype=np.int32), text="a")
    assert (message := failure(workspace.RunNetOnce, net)).startswith("TanhGradient") and message.endswith(line)
    assert failure(workspace.RunNetOnce, net.Clone("copy", {"x": "text"})).endswith(line)


def test_misspelt_names_suggest_the_nearest():
    net = core.Net("train")
    with pytest.raises(AttributeError, match="Did you mean 'Sigmoid'"):
        net.Sigmod("x", "y")
    feed(weights=ones(2))
    assert "Did you mean 'Relu'" in failure(workspace.RunOperatorOnce, core.CreateOperator("ReLU", "weights", "y"))
    assert "Did you mean 'weights'" in failure(workspace.FetchBlob, "wieghts")
    net.Relu("weights", "hidden")
    workspace.CreateNet(net)
    assert f"Did you mean '{net}'" in failure(workspace.RunNet, net.Name().replace("ai", "ia"))
    net.Relu("hiden", "y")
    assert "Did you mean 'hidden'" in failure(workspace.RunNetOnce, net)


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs", "arguments", "complaint"),
    [
        ("FC", ["x", "x"], "y", {}, "it has 2 inputs, but takes 3"),
        ("Relu", "x", ["y", "z"], {}, "it has 2 outputs, but takes 1"),
        ("FC", ["x", "x", "x"], "x", {}, "cannot overwrite its input 'x'"),
        ("Scale", "x", "y", {"scale": "two"}, "'scale' is b'two', but must be a number"),
        ("Relu", "blank", "y", {}, "'blank' is empty"),
    ],
)
def test_a_malformed_operator(kind, inputs, outputs, arguments, complaint):
    feed(x=ones(2, 2))
    workspace.CreateBlob("blank")
    net = core.Net("n")
    getattr(net, kind)(inputs, outputs, **arguments)
    message = failure(workspace.RunNetOnce, net)
    assert complaint in message and message.endswith(here(-2))


def test_an_argument_that_nothing_reads_warns_once_and_hints_never(monkeypatch):
    monkeypatch.setattr(nodes, "_warned_of", set())
    model = model_helper.ModelHelper("m")
    brew.relu(model, brew.fc(model, "x", "y", 2, 2), "y")
    model.Scale("y", "a", scael=2.0)
    model.Scale("y", "b", scael=3.0)
    feed(x=ones(1, 2))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for net in model.param_init_net, model.net, model.net:
            workspace.RunNetOnce(net)
    (warning,) = caught
    assert str(warning.message) == "Scale has no argument 'scael', so it is ignored. Did you mean 'scale'?"
    assert (warning.category, warning.filename) == (NetWarning, __file__)


def last_becomes(value):
    return lambda array: np.append(array[:-1], array.dtype.type(value))


SPOILERS = {
    "past the end": ("ids1", last_becomes(1000), "'ids1' holds 1000 at position {last}, but there are 1000 rows"),
    "negative": ("ids1", last_becomes(-1), "'ids1' holds -1 at position {last}, but there are 1000 rows"),
    "wraps in 32 bits": ("ids1", last_becomes(2**32), "'ids1' holds 4294967296 at position {last}"),
    "long lengths": ("lengths1", lambda lengths: lengths + 1, "'lengths1' sums to"),
    "negative length": ("lengths1", last_becomes(-2), "'lengths1' holds -2 at position {last}"),
}


@pytest.mark.parametrize("update", ["sgd", "adagrad", "row-wise"])
def test_bad_ids_and_lengths_leave_every_table_and_its_state_unchanged(update):
    model, batch = models.dlrm(update), models.dlrm_batch(np.random.default_rng(0), 9)
    workspace.RunNetOnce(model.param_init_net)
    kept = [name for name in workspace.Blobs() if name.startswith("table")]
    feed(**batch)
    workspace.CreateNet(model.net)
    for name, spoil, complaint in SPOILERS.values():
        feed(**batch)
        workspace.RunNet(model.net)
        before = workspace.FetchBlobs(kept)
        workspace.FeedBlob(name, spoil(batch[name]))
        assert complaint.format(last=len(batch[name]) - 1) in failure(workspace.RunNet, model.net)
        np.testing.assert_equal(workspace.FetchBlobs(kept), before)


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs"),
    [
        ("ScatterWeightedSum", ["table", "one", "ids", "rows", "one"], ["table"]),
        ("SparseAdagrad", ["table", "state", "ids", "rows", "one"], ["table", "state"]),
        ("RowWiseSparseAdagrad", ["table", "row_state", "ids", "rows", "one"], ["table", "row_state"]),
    ],
)
def test_an_update_checks_its_last_id_before_writing_its_first(kind, inputs, outputs):
    net = core.Net("update")
    net.add_operator(kind, inputs, outputs)
    feed(
        table=ones(5, 19), state=ones(5, 19), row_state=ones(5), rows=ones(3, 19), one=ones(1), ids=np.array([0, 1, 5])
    )
    assert "'ids' holds 5 at position 2, but there are 5 rows" in failure(workspace.RunNetOnce, net)
    assert all((workspace.FetchBlob(name) == 1).all() for name in outputs)


HUGE = 1 << 24


@pytest.mark.parametrize(
    "build",
    [
        lambda net: net.ConstantFill([], "y", shape=[HUGE, HUGE]),
        lambda net: net.ConstantFill([], "y", shape=[2**62, 4]),
        lambda net: net.ConstantFill([], "y", shape=[-3]),
        lambda net: net.GaussianFill([], "y", shape=[HUGE, HUGE]),
        lambda net: net.UniformFill(net.Const([HUGE, HUGE]), "y", input_as_shape=1),
        lambda net: net.Tile("column", "y", tiles=1 << 30, axis=1),
        lambda net: net.Add(["column", "row"], "y"),
        lambda net: net.MatMul(["column", "row"], "y"),
        lambda net: net.FC(["column", "column", "flat"], "y"),
    ],
)
def test_an_absurd_shape_is_refused(build):
    feed(column=ones(1 << 20, 1), row=ones(1, 1 << 20), flat=ones(1 << 20))
    net = core.Net("n")
    build(net)
    message = failure(workspace.RunNetOnce, net)
    assert any(words in message for words in ("iB", "negative")) and "added at" in message


def test_allow_fail_turns_a_failure_into_false():
    net = core.Net("n")
    net.Relu("x", "y")
    feed(x="text")
    workspace.CreateNet(net)
    with pytest.warns(NetWarning, match="'x' is a string"):
        assert workspace.RunNet(net, allow_fail=True) is False


def test_a_python_operator_raises_its_own_exception():
    net = core.Net("n")
    net.Python(lambda inputs, outputs: {}["lost"])([], "y")
    with pytest.raises(KeyError, match="lost"):
        workspace.RunNetOnce(net)
