"""Hand-written links that stand for the same rows of a state."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError

X = np.float32([1, 10, 100]).reshape(3, 1, 1)


def recurrence(step, links, initial_rows=1, **more):
    """The states are `seen` and `sums`, and the result is the new rows of `sums`."""
    workspace.FeedBlob("x", X)
    workspace.FeedBlob("start", np.zeros((initial_rows, 1, 1), np.float32))
    workspace.FeedBlob("zero", np.zeros((1, 1, 1), np.float32))
    links = [("x_t", "x", 0, 1), ("sum", "sums", 1, 1), *links]
    net = core.Net("outer")
    net.RecurrentNetwork(
        ["x", "start", "zero"],
        ["y", "steps"],
        step_net=step.Proto(),
        recurrent_states=["seen", "sums"],
        initial_recurrent_state_ids=[1, 2],
        alias_src=["sums"],
        alias_dst=["y"],
        alias_offset=[1],
        **dict(zip(["link_internal", "link_external", "link_offset", "link_window"], zip(*links))),
        **more,
    )
    return net


def result_of(net, name="y"):
    workspace.RunNetOnce(net)
    return workspace.FetchBlob(name).ravel().tolist()


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
@pytest.mark.parametrize(("window", "expected"), [(1, [1, 10, 100]), (2, [1, 11, 110]), (3, [1, 11, 111])])
def test_a_window_holds_the_row_that_its_step_has_written(window, expected, engine):
    step, rows = core.Net("step"), max(window - 1, 1)
    step.Copy("x_t", "newest")
    step.ReduceFrontSum("recent", "sum")
    links = [("newest", "seen", rows, 1), ("recent", "seen", rows + 1 - window, window)]
    with workspace.engine(engine):
        assert result_of(recurrence(step, links, rows)) == expected


def test_each_read_of_a_window_sees_the_writes_before_it():
    step = core.Net("step")
    step.ReduceFrontSum("recent", "before")
    step.Copy("x_t", "newest")
    step.ReduceFrontSum("recent", "between")
    step.Scale("newest", "newest", scale=2.0)
    step.Sum(["before", "between", step.ReduceFrontSum("recent", "after")], "sum")
    assert result_of(recurrence(step, [("newest", "seen", 1, 1), ("recent", "seen", 0, 2)])) == [3, 36, 360]


def delay(backward_links):
    """y[t] = x[t - 1], through the second of two initial rows."""
    step, backward = core.Net("step"), core.Net("backward")
    step.Copy("x_t", "newest")
    step.Copy("previous", "sum")
    backward.Copy("sum_grad", "previous_grad")
    backward.Copy("newest_grad", "x_t_grad")
    links = [("x_t_grad", "x_grad", 0, 1), ("sum_grad", "sums_grad", 1, 1), ("newest_grad", "seen_grad", 2, 1)]
    names = [f"backward_link_{part}" for part in ("internal", "external", "offset", "window")]
    more = dict(zip(names, zip(*links, *backward_links)), backward_step_net=backward.Proto())
    net = recurrence(step, [("newest", "seen", 2, 1), ("previous", "seen", 1, 1)], 2, **more)
    return net, net.AddGradientOperators(["y"])["x"]


def test_a_gradient_reaches_an_earlier_row_at_any_offset():
    assert result_of(*delay([("previous_grad", "seen_grad", 1, 1)])) == [1, 1, 0]


def test_a_gradient_through_a_window_on_the_new_row_is_refused():
    with pytest.raises(NetError, match="a window on the step's own new row, is not supported"):
        result_of(*delay([("previous_grad", "seen_grad", 1, 2)]))


def scaled(gives_gradient):
    """y[t] = w * x[t], where only the step net names w, which is twice v."""
    step, backward = core.Net("step"), core.Net("backward")
    step.Mul(["x_t", "w"], "sum")
    backward.Mul(["sum_grad", "w"], "x_t_grad")
    if gives_gradient:
        backward.Mul(["sum_grad", "x_t"], "w_grad")
    names = [f"backward_link_{part}" for part in ("internal", "external", "offset")]
    more = dict(zip(names, zip(("x_t_grad", "x_grad", 0), ("sum_grad", "sums_grad", 1))))
    workspace.FeedBlob("v", np.ones((1, 1, 1), np.float32))
    net = core.Net("scaled")
    net.Scale("v", "w", scale=2.0)
    net.AppendNet(recurrence(step, [], backward_step_net=backward.Proto(), **more))
    return net, net.AddGradientOperators(["y"])


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_a_weight_that_is_not_listed_gets_the_gradient_that_the_backward_step_net_makes(engine):
    net, gradients = scaled(gives_gradient=True)
    with workspace.engine(engine):
        assert result_of(net, gradients["v"]) == [222]


def test_a_weight_that_is_not_listed_is_refused_a_gradient_that_nothing_makes():
    net, gradients = scaled(gives_gradient=False)
    assert result_of(net, gradients["x"]) == [2, 2, 2]
    with pytest.raises(NetError, match="reads 'w', but its backward step net makes no 'w_grad'"):
        gradients["v"]
