"""3×3 convolutions with many channels, at sizes that leave tiles and vectors part full."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workspace
from netbuilder import core
from tests.support.twins import Twins
from tests.workspace.compiler.bits import assert_same_bits


def tensors(order, dtype, images, height, width, channels, filters):
    rng = np.random.default_rng(height * width)
    x, w = rng.standard_normal((images, height, width, channels)), rng.standard_normal((filters, 3, 3, channels))
    x, w = (array.transpose(0, 3, 1, 2) if order == "NCHW" else array for array in (x, w))
    return {"x": x.astype(dtype), "w": w.astype(dtype), "b": rng.standard_normal(filters).astype(dtype)}


CASES = {
    "order": st.sampled_from(["NCHW", "NHWC"]),
    "dtype": st.sampled_from(["float32", "float64"]),
    "sizes": st.tuples(st.integers(3, 6), *[st.integers(17, 26)] * 2, *[st.integers(16, 70)] * 2),
    "pads": st.lists(st.integers(0, 3), min_size=4, max_size=4),
}


@settings(max_examples=6)
@given(**CASES)
def test_both_gradients(order, dtype, sizes, pads):
    net = core.Net("trained")
    net.Conv([net.Tanh("x", "squashed"), "w", "b"], "y", kernel=3, pads=pads, order=order)
    net.AddGradientOperators({"y": net.Tanh("y", "slopes")})
    blobs = tensors(order, dtype, *sizes)
    twins = Twins(net, blobs | {"w": blobs["w"] / 20})
    twins.step()
    assert not twins.fell_back


@settings(max_examples=6)
@given(**CASES)
def test_a_predictor_s_forward_pass(order, dtype, sizes, pads):
    blobs, init, net = tensors(order, dtype, *sizes), core.Net("init"), core.Net("served")
    for name in "wb":
        init.Const(blobs[name], name, dtype=dtype)
    net.Conv(["x", "w", "b"], "y", kernel=3, pads=pads, order=order).Relu([], "z")
    with workspace.engine("compiler"):
        predictor = workspace.Predictor(init, net)
    twins = Twins(net, {"x": blobs["x"]}, init)
    twins.interpret()
    twins.check({"z": predictor.run({"x": blobs["x"]})[0]})


@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
def test_training_keeps_the_ties_of_a_plain_background(order):
    net = core.Net("ties")
    net.Conv(["x", "w", "b"], "y", kernel=3, order=order)
    blobs = tensors(order, "float32", 4, 20, 20, 16, 16)
    twins = Twins(net, blobs | {"x": np.full_like(blobs["x"], 0.3)})
    twins.step()
    assert len(np.unique(twins.compiled.fetch_blob("y"))) == 16


@pytest.mark.parametrize(("order", "last"), [("NCHW", (5, 17, 22)), ("NHWC", (9, 12, 12)), ("NHWC", (2, 3, 4))])
def test_the_bits_depend_neither_on_earlier_sizes_nor_on_threads(order, last):
    net = core.Net("trained")
    net.Conv(["x", "w", "b"], "y", kernel=3, pad=1, order=order).Relu([], "z")
    net.AddGradientOperators({"z": net.Tanh("z", "slopes")})
    assert_same_bits(net, [tensors(order, "float32", *sizes, 32, 48) for sizes in [(3, 18, 19), (4, 21, 24), last]])
