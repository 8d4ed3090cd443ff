"""Products of 8-bit codes are exact in both engines, with every instruction that the tile may use."""

import os
import subprocess
import sys

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.twins import forbid_planning
from workspace.compiler.cpu import host
from workspace.current import current

U, S = np.uint8, np.int8


def codes(dtype, *shape):
    """Half of them are extreme, so that an instruction which saturates would."""
    limits, rng = np.iinfo(dtype), np.random.default_rng([len(shape), *shape])
    return np.array(np.clip(rng.integers(limits.min - 128, limits.max + 128, shape), limits.min, limits.max), dtype)


def check(kind, inputs, wanted, **arguments):
    for name, x in enumerate(inputs):
        workspace.FeedBlob(str(name), x)
    for engine in ("interpreter", "compiler"):
        net = core.Net(engine)
        getattr(net, kind)([*map(str, range(len(inputs)))], engine, **arguments)
        with workspace.engine(engine):
            created = current().create_net(net)
        created.run()
        np.testing.assert_array_equal(workspace.FetchBlob(engine), wanted.astype(np.int32), strict=True)
    assert "reference" not in str(created)
    return str(created)


def check_product(left, right, a_shape, b_shape, a_zeros=(), b_zeros=()):
    a, b, a_zero, b_zero = codes(left, *a_shape), codes(right, *b_shape), codes(left, *a_zeros), codes(right, *b_zeros)
    of_rows = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    wanted = (a.astype(np.int64) - of_rows) @ (b.astype(np.int64) - b_zero)
    return check("ONNXMatMulInteger", [a, b, a_zero, b_zero], wanted)


@pytest.mark.parametrize(
    "case",
    [
        (U, S, (13, 1100), (1100, 70)),
        (S, U, (2, 7, 37), (37, 21), (), (21,)),
        (U, U, (1, 64), (64, 70), (), (70,)),
        (S, S, (3, 1, 5, 18), (2, 18, 21), (3, 1, 5, 1), (2, 1, 21)),
        (U, S, (9, 10), (10, 21), (9,)),
        (U, S, (37,), (37, 21)),
    ],
)
def test_products_on_the_tile(case):
    assert "product" in check_product(*case)


@pytest.mark.parametrize("shapes", [((5, 3), (3, 9)), ((5, 40), (40,)), ((0, 8), (8, 9)), ((5, 0), (0, 9))])
def test_products_too_small_for_the_tile(shapes):
    check_product(U, S, *shapes)


def convolved(x, w, group, stride, pad, dilation):
    x, rank = np.pad(x, [(0, 0)] * 2 + [(pad, pad)] * (x.ndim - 2)), x.ndim - 2
    spans = [(size - 1) * dilation + 1 for size in w.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    windows = windows[(..., *[slice(None, None, stride)] * rank, *[slice(None, None, dilation)] * rank)]
    parts = [
        np.tensordot(own, filters, ([1, *range(2 + rank, 2 + 2 * rank)], range(1, 2 + rank)))
        for own, filters in zip(np.split(windows, group, 1), np.split(w, group))
    ]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


@pytest.mark.parametrize(
    ("left", "right", "x_shape", "w_shape", "stride", "pad", "dilation"),
    [
        (U, S, (2, 3, 9, 8), (21, 3, 3, 3), 2, 1, 1),
        (S, U, (1, 12, 7, 7), (10, 6, 3, 2), 1, 2, 2),
        (U, U, (1, 16, 1, 1), (21, 16, 1, 1), 1, 0, 1),
        (U, U, (2, 20, 11), (20, 1, 3), 1, 1, 1),
    ],
)
def test_convolutions(left, right, x_shape, w_shape, stride, pad, dilation):
    x, w, x_zero, w_zero = codes(left, *x_shape), codes(right, *w_shape), left(77), codes(right, w_shape[0])
    settings = {"group": x_shape[1] // w_shape[1], "stride": stride, "pad": pad, "dilation": dilation}
    wanted = convolved(x.astype(np.int64) - 77, (w.T.astype(np.int64) - w_zero).T, **settings)
    check("ONNXConvInteger", [x, w, np.array(x_zero), w_zero], wanted, **settings)


def test_a_new_number_of_rows_needs_no_plan():
    net, w = core.Net("layer"), codes(S, 40, 21)
    q, _, zero = net.ONNXDynamicQuantizeLinear("x", ["q", "scale", "zero"])
    net.ONNXMatMulInteger([q, "w", zero], "y")

    def run(rows):
        workspace.FeedBlob("x", np.random.default_rng(rows).standard_normal((rows, 40), np.float32))
        workspace.RunNet(net)
        wanted = (workspace.FetchBlob("q").astype(np.int32) - workspace.FetchBlob("zero")) @ w
        np.testing.assert_array_equal(workspace.FetchBlob("y"), wanted)

    workspace.FeedBlob("w", w)
    with workspace.engine("compiler"):
        workspace.CreateNet(net, input_blobs=["x"])
    run(9), run(14)
    with forbid_planning():
        run(11), run(23)


@pytest.mark.parametrize(("width", "lacking"), [(64, "vnni"), (32, "no such"), (32, "vnni"), (16, "vnni"), (16, "")])
def test_other_processors(width, lacking):
    if width > host.VECTOR_BYTES:
        pytest.skip("this processor has no such vectors")
    script = f"""
from tests.workspace.compiler.test_integer_products import *
host.FEATURES = {{name for name in host.FEATURES if {lacking!r} not in name}}
assert "product" in check_product(U, S, (13, 1100), (1100, 70))
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NETBUILDER_VECTOR_BYTES": str(width)}, check=True)
