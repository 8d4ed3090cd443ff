"""A Loop that pools slices of ids becomes one look-up, with the loop's results."""

import numpy as np
import pytest

import workspace
from netbuilder import optimizer, trainable
from netbuilder.onnx import backend
from tests.netbuilder.onnx.importing.graphs import onnxruntime_outputs, parsed

TABLE = np.arange(15, dtype=np.float32).reshape(5, 3) - 7
FEEDS = {
    "ids": np.int64([0, 2, 2, -1, 3, 1]),
    "edges": np.int64([1, 3, 3, 99, -4, -1, 0, 2]),  # bags that are empty, overlap, and reach past the end
    "weights": np.float32([1, 2, 3, 4, 5, 6]),
}


def bags(pooling="pooled = ReduceSum<axes = [0], keepdims = 0>(rows)", goes_on="Identity(go)"):
    text = f"""m (int64[I] ids, int64[E] edges, float[I] weights) => (float[B, D] y) {{
        size = Size(edges)
        count = Sub(size, one)
        y = Loop(count, yes) <body = bag (int64 turn, bool go) => (bool on, float[D] pooled) {{
            here = Unsqueeze<axes = [0]>(turn)
            next = Add(here, one)
            start = Gather(edges, here)
            end = Gather(edges, next)
            some = Slice(ids, start, end, first)
            rows = Gather(table, some)
            own = Slice(weights, start, end, first)
            column = Unsqueeze<axes = [1]>(own)
            weighted = Mul(rows, column)
            {pooling}
            on = {goes_on}
        }}>
    }}"""
    return parsed(text, 12, table=TABLE, one=np.int64(1), first=np.int64([0]), yes=True)


def check(model, is_loop):
    prepared = backend.prepare(model)
    assert any(op.type == "ONNXWhile" for op in prepared.predict_net.op) == is_loop
    np.testing.assert_allclose(prepared.run(FEEDS)[0], onnxruntime_outputs(model, FEEDS)[0], rtol=1e-6)


@pytest.mark.parametrize("terms", ["rows", "weighted"])
@pytest.mark.parametrize("kind", ["Sum", "Mean", "Max"])
def test_a_bag_needs_no_loop(kind, terms):
    check(bags(f"pooled = Reduce{kind}<axes = [0], keepdims = 0>({terms})"), is_loop=False)


def test_a_body_that_does_more_stays_a_loop():
    check(bags("total = ReduceSum<axes = [0], keepdims = 0>(rows)\npooled = Relu(total)"), is_loop=True)
    check(bags(goes_on="Less(turn, one)"), is_loop=True)


def test_the_table_trains():
    model = trainable.from_onnx(bags("pooled = ReduceSum<axes = [0], keepdims = 0>(weighted)"))
    optimizer.SgdOptimizer(1.0).minimize(model, model.net.SumElements("y", "loss"))
    workspace.RunNetOnce(model.param_init_net)
    for name, value in (FEEDS | {"ids": FEEDS["ids"] % 5, "edges": np.int64([0, 3, 5])}).items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(model.net)
    np.testing.assert_array_equal(workspace.FetchBlob("table"), TABLE - np.float32([1, 0, 5, 5, 4])[:, None])


def appended(pooling, joining="<axis = 0>"):
    """As PyTorch's newer exporter writes it: a counter, a branch for empty bags, and a sequence."""
    text = f"""m (int64[I] ids, int64[E] edges, float[I] weights) => (float[B, D] y) {{
        all = Gather(table, ids)
        total = Shape(ids)
        size = Size(edges)
        count = Sub(size, one)
        nothing = SequenceEmpty()
        any = Less(zero, count)
        turns, bags = Loop("", any, zero, nothing) <body = bag (int64 t, bool go, i, before) => (on, j, after) {{
            here = Reshape(i, flat)
            next = Add(here, one)
            beyond = Add(next, one)
            start = Slice(edges, here, next)
            end = Slice(edges, next, beyond)
            is_empty = Equal(start, end)
            row = If(is_empty) <then_branch = a () => (z) {{ z = Constant<value = float[1, 3] {{0, 0, 0}}>() }},
                else_branch = b () => (pooled) {{ {pooling} }}>
            after = SequenceInsert(before, row)
            j = Add(i, one)
            on = Less(j, count)
        }}>
        y = ConcatFromSequence{joining}(bags)
    }}"""
    numbers = {"one": 1, "zero": 0, "flat": [-1], "first": [0]}
    return parsed(text, 13, table=TABLE, **{name: np.int64(number) for name, number in numbers.items()})


SUM = "rows = Slice(all, start, end) pooled = ReduceSum(rows, first)"
MEAN = """rows = Slice(all, start, end) sum = ReduceSum(rows, first) length = Sub(end, start)
    divisor = Cast<to = 1>(length) pooled = Div(sum, divisor)"""
MAX = """is_second = Equal(i, one)
    rows = If(is_second) <then_branch = c () => (r) { r = Slice(all, start, total) },
        else_branch = d () => (s) { s = Slice(all, start, end) }>
    pooled = ReduceMax<axes = [0]>(rows)"""


@pytest.mark.parametrize("pooling", [SUM, MEAN, MAX], ids=["sum", "mean", "max"])
def test_bags_that_are_appended_to_a_sequence(pooling):
    model = appended(pooling)
    assert backend.is_compatible(model)
    check(model, is_loop=False)
    assert model == appended(pooling)


def test_any_rows_that_are_appended_are_collected():
    check(appended("rows = Slice(all, start, end) sum = ReduceSum(rows, first) pooled = Relu(sum)"), is_loop=True)
    assert not backend.is_compatible(appended(SUM, "<axis = 1>"))


def test_appended_bags_train_even_if_some_are_empty():
    model = trainable.from_onnx(appended(MEAN))
    assert list(map(str, model.params)) == ["table"]
    optimizer.SgdOptimizer(1.0).minimize(model, model.net.SumElements("y", "loss"))
    workspace.RunNetOnce(model.param_init_net)
    workspace.FeedBlob("ids", np.int64([0, 2, 2]))
    workspace.FeedBlob("edges", np.int64([0, 2, 2, 3, 3]))
    workspace.RunNetOnce(model.net)
    np.testing.assert_array_equal(workspace.FetchBlob("table"), TABLE - np.float32([0.5, 0, 1.5, 0, 0])[:, None])
