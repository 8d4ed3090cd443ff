"""Operators whose ONNX form is their traced kernel."""

import inspect
import itertools

import numpy as np
import pytest

from netbuilder import core
from netbuilder.onnx import ExportError
from operators import BadInput, Real, operator
from tests.support.exporting import assert_same_as_net, exported, kinds, normal, run, session


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("seed", [0, 7, -3])
def test_index_hash_is_exact(dtype, seed):
    limits, net = np.iinfo(dtype), core.Net("hash")
    drawn = np.random.default_rng(0).integers(limits.min, limits.max, 500, dtype)
    ids = {"ids": np.concatenate([drawn, dtype([limits.min, limits.max, -129, -128, -1, 0, 127, 128, 255, 256])])}
    net.AddExternalOutput(*(net.IndexHash("ids", modulo=modulo, seed=seed) for modulo in (1, 1009, limits.max)))
    assert_same_as_net(session(exported(net.Proto(), ids)), net.Proto(), ids)


def users(kernel, **traits):
    """A net of one operator that a user has declared."""
    operator("UsersOwn", **({"traced": True} | traits))(kernel)
    net = core.Net("own")
    net.AddExternalOutput(net.UsersOwn(list(inspect.signature(kernel).parameters), "y"))
    return net.Proto()


def shrink(x: Real) -> Real:
    if (x > 100).any():
        raise BadInput("is too large", x)
    return x - np.clip(x, -0.5, 0.5)


def positive_only(x: Real) -> Real:
    if not (x != 0).all():
        raise BadInput(f"has a zero at {int(np.argmin(abs(x)))}", x)
    return np.log2(abs(x))


def by_sign(x: Real) -> Real:
    return x * 2 if x.sum() > 0 else -x


def by_size(x: Real) -> Real:
    return x - x.sum(0) / max(x.shape[0] - 1, 1) if x.shape[0] < 4 else x[::-2].cumsum(0)


def masked(x: Real) -> Real:
    return x[x > 0]


def pooled(x: Real, z: Real) -> Real:
    both = np.arctan2(x, z)
    return np.concatenate([both, both[:, :1] @ z[:1]], 1).sum(0) / max(both.shape[0], 1)


@pytest.mark.parametrize(("kernel", "ifs"), [(shrink, 0), (positive_only, 0), (by_sign, 1), (by_size, 1), (masked, 0)])
def test_a_user_s_operator_exports_for_every_size_and_value(kernel, ifs):
    net = users(kernel)
    model = exported(net, {"x": normal(5, 3)})
    assert kinds(model).count("If") == ifs
    running = session(model)
    for rows, sign in itertools.product([0, 1, 2, 3, 4, 9], [1, -1]):
        assert_same_as_net(running, net, {"x": sign * normal(rows, 3)})


def test_open_sizes_that_meet_may_be_broadcast():
    net = users(pooled)
    running = session(exported(net, {"x": normal(5, 3), "z": normal(5, 3)}))
    for first, second in [(4, 4), (1, 4), (4, 1), (1, 1)]:
        assert_same_as_net(running, net, {"x": normal(first, 3), "z": normal(second, 3, seed=1)})


def test_what_keeps_a_user_s_operator_from_exporting_is_named():
    def counted(x: Real) -> Real:
        return x / len(x)

    def sized(x: Real) -> Real:
        return x[: int(x.max())] if x.sum() > 0 else x

    inputs = {"x": normal(5, 3)}
    for kernel, traits, cause in [
        (shrink, {"traced": False}, "declared without traced=True"),
        (counted, {}, "takes a size that keeps changing as a constant"),
        (sized, {}, "needs a value that only a run tells"),
    ]:
        with pytest.raises(ExportError, match=cause):
            exported(users(kernel, **traits), inputs)
    assert_same_as_net(session(exported(net := users(counted), inputs, dynamic_batch=False)), net, inputs)


def test_the_opset_is_the_oldest_that_serves():
    net, ids = core.Net("bits"), {"ids": np.int32([5, 6])}
    assert exported(users(shrink), {"x": normal(2)}).opset_import[0].version == 17
    net.BitwiseXor(["ids", net.Add(["ids", "ids"])], "y")
    model = exported(net.Proto(), ids)
    assert model.opset_import[0].version == 18
    assert_same_as_net(session(model), net.Proto(), ids)


def test_random_fills_take_their_bounds_from_inputs():
    net = core.Net("bounded")
    net.AddExternalOutput(
        net.UniformFill(["x", "low", "high"], "real"), net.UniformIntFill(["x", "first", "last"], "whole")
    )
    inputs = {
        "x": normal(500),
        "low": np.float32([-3]),
        "high": np.float32([-2]),
        "first": np.int32([-1]),
        "last": np.int32([1]),
    }
    results = run(session(exported(net.Proto(), inputs)), inputs)
    assert (set(np.floor(results["real"])), set(results["whole"])) == ({-3}, {-1, 0, 1})


def test_sorting_is_stable_and_puts_nan_last():
    def ranks(x: Real) -> Real:
        return np.argsort(x, axis=0, kind="stable")

    net = users(ranks)
    running = session(exported(net, {"x": normal(5, 1)}))
    assert_same_as_net(running, net, {"x": np.float32([np.nan, 1, np.inf, -np.inf, 1, np.nan, 0])[:, None]})
