"""Seeded random graphs, products and windows: the compiled net against the interpreter."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workspace
from netbuilder import core
from tests.support.twins import Twins

AWKWARD = st.sampled_from([1, 2, 3, 5, 7, 8, 15, 16, 17, 31, 33, 49, 64, 65, 100])


def normal(rng, *shape):
    return rng.standard_normal(shape)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(m=AWKWARD | st.just(530), n=AWKWARD | st.just(300), k=AWKWARD | st.just(520), flips=st.integers(0, 3))
def test_matrix_products(dtype, m, n, k, flips):
    check_product(dtype, (), (), m, n, k, flips)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(m=AWKWARD | st.just(6), n=AWKWARD, k=AWKWARD, flips=st.integers(0, 3), shared=st.sampled_from("-ab"))
def test_stacks_of_products(dtype, m, n, k, flips, shared):
    check_product(dtype, (3,) * (shared != "a"), (3,) * (shared != "b"), m, n, k, flips)


def check_product(dtype, a_stack, b_stack, m, n, k, flips):
    rng, net = np.random.default_rng(m + n + k), core.Net("product")
    net.BatchMatMul(["a", "b"], "c", trans_a=flips & 1, trans_b=flips >> 1, broadcast=1)
    a = normal(rng, *a_stack, *((k, m) if flips & 1 else (m, k)))
    b = normal(rng, *b_stack, *((n, k) if flips & 2 else (k, n)))
    twins = Twins(net, {"a": a.astype(dtype), "b": b.astype(dtype)})
    fenced = np.full(max([1, *a_stack, *b_stack]) * m * n + 64, 7, dtype)
    twins.compiled.blob("c").replace(fenced[32:-32].reshape(*(a_stack or b_stack), m, n))
    twins.step()
    assert not twins.fell_back and twins.compiled.blob("c").value.base is fenced
    assert (fenced[:32] == 7).all() and (fenced[-32:] == 7).all()


@given(
    m=AWKWARD | st.just(3000), n=st.integers(1, 5), k=AWKWARD, activation=st.sampled_from(["Relu", "Sigmoid", "Tanh"])
)
def test_layers_with_few_outputs(m, n, k, activation):
    rng, net = np.random.default_rng(m + n + k), core.Net("last")
    getattr(net, activation)(net.FC(["x", "w", "b"], "y"), "z")
    blobs = {"x": rng.random((m, k), np.float32), "w": rng.random((n, k), np.float32) / k, "b": np.ones(n, np.float32)}
    Twins(net, blobs).step()


@given(
    runs=st.lists(st.tuples(st.integers(0, 40), st.integers(1, 40)), max_size=6),
    outer=st.sampled_from([1, 2, 300]),
    inner=st.sampled_from([(), (3,), (16,)]),
)
def test_gathers_of_consecutive_ids(runs, outer, inner):
    ids = np.array([start + i for start, length in runs for i in range(length)], np.int32)
    check_gather(normal(np.random.default_rng(0), outer, 80, *inner), ids)


def test_a_gather_of_more_ids_than_are_listed_at_a_time():
    rng = np.random.default_rng(0)
    check_gather(normal(rng, 3, 5), rng.integers(0, 5, 150_000))


def check_gather(data, ids):
    net = core.Net("gather")
    net.BatchGatherGradient(["data", "ids", net.BatchGather(["data", "ids"], "picked")], "gradient")
    twins = Twins(net, {"data": data, "ids": ids})
    twins.step()
    assert not twins.fell_back


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int32", "float32", "int64"])
@settings(max_examples=10)
@given(rows=AWKWARD | st.just(900), widths=st.lists(AWKWARD | st.sampled_from([0, 3000]), min_size=1, max_size=5))
def test_joins_and_splits_keep_every_bit(dtype, rows, widths):
    rng, net, names = np.random.default_rng(rows), core.Net("joins"), [f"x{i}" for i in range(len(widths))]
    net.Split(net.Concat(names, ["whole", "sizes"], axis=1), [name + "_again" for name in names], axis=1)
    size = np.dtype(dtype).itemsize
    parts = [np.frombuffer(rng.bytes(rows * width * size), dtype).reshape(rows, width) for width in widths]
    twins = Twins(net, dict(zip(names, parts)))
    twins.run()
    assert twins.compiled.fetch_blob("whole").tobytes() == np.concatenate(parts, axis=1).tobytes()
    assert [twins.compiled.fetch_blob(name + "_again").tobytes() for name in names] == [x.tobytes() for x in parts]
    assert not twins.fell_back


def add_random_operator(net, rng, blobs, width):
    x, y, z = (blobs[i] for i in rng.integers(0, len(blobs), 3))
    new, kind = f"v{len(net.Proto().op)}", rng.integers(9)
    target = blobs[rng.integers(len(blobs))] if rng.random() < 0.3 else new  # overwrites a blob that may be in use
    if kind == 0:
        target = x if rng.random() < 0.5 else target
        getattr(net, rng.choice(["Relu", "Tanh", "Sigmoid"]))(x, target)
    elif kind == 1:
        getattr(net, rng.choice(["Add", "Sub", "Mul"]))([x, y], target)
    elif kind == 2:
        target = x if rng.random() < 0.5 else new
        net.Sum([x, y, z][: rng.integers(1, 4)], target)
    elif kind == 3:
        net.FC([x, "w", "b"], new).Tanh([], target)
    elif kind == 4:
        net.Concat([x, y], ["wide", "sizes"], axis=1)
        net.Split(["wide", "sizes"], [target, "rest"], axis=1)
    elif kind == 5:
        net.Python(lambda ins, outs: outs[0].feed(-ins[0].data))(x, target)  # it is never compiled
    elif kind == 6:
        net.Reshape(x, ["wide", "old"], shape=[-1])
        net.Reshape("wide", [target, "old"], shape=[-1, width])
    elif kind == 7:
        target = x
        net.WeightedSum([x, "half", y, "half"], x)
    else:
        target = new
        net.Softmax(x, target)
    if target not in blobs:
        blobs.append(target)


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), width=AWKWARD, sizes=st.lists(AWKWARD, min_size=3, max_size=3))
def test_random_graphs(seed, width, sizes):
    rng, net, blobs = np.random.default_rng(seed), core.Net("random"), ["x", "y"]
    for _ in range(rng.integers(1, 16)):
        add_random_operator(net, rng, blobs, width)
    fixed = {"w": normal(rng, width, width) / width, "b": normal(rng, width), "half": np.array([0.5])}
    batches = [{"x": normal(rng, size, width), "y": normal(rng, size, width)} for size in sizes]
    twins = Twins(net, fixed | batches[0])
    for batch in batches:
        twins.step(batch)
        twins.step()


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_random_graphs_served_from_shared_buffers(seed):
    rng, net, blobs, width = np.random.default_rng(seed), core.Net("random"), ["x", "y"], 33
    for _ in range(rng.integers(1, 12)):
        add_random_operator(net, rng, blobs, width)
        blobs.append(str(net.Flatten(blobs[-1], f"flat{len(blobs)}")))
    outputs = sorted({blobs[-1], rng.choice(blobs[2:])})
    net.AddExternalOutput(*outputs)
    inputs = {"w": normal(rng, width, width) / width, "b": normal(rng, width), "half": np.array([0.5])}
    with workspace.engine("compiler"):
        predictor = workspace.Predictor(b"", net)
    for size in 300, 300, 410:
        inputs |= {"x": normal(rng, size, width), "y": normal(rng, size, width)}
        twins = Twins(net, inputs)
        twins.interpret()
        read = {name: value for name, value in inputs.items() if name in net.Proto().external_input}
        twins.check(dict(zip(outputs, predictor.run(read), strict=True)))


@st.composite
def windows(draw):
    kernels, strides = (draw(st.lists(st.integers(1, most), min_size=2, max_size=2)) for most in (5, 3))
    pads = [draw(st.integers(0, kernel - 1)) for kernel in kernels * 2]
    size = [draw(st.integers(kernel, 13)) for kernel in kernels]
    return {
        "kernels": kernels,
        "strides": strides,
        "pads": pads,
        "order": draw(st.sampled_from(["NCHW", "NHWC"])),
    }, size


def in_order(order, count, channels, size):
    return (count, channels, *size) if order == "NCHW" else (count, *size, channels)


def differentiated(net, output):
    net.AddGradientOperators([net.Tanh(output, "goal")])
    return net


@settings(max_examples=25)
@given(window=windows(), channels=AWKWARD, filters=AWKWARD, count=st.integers(1, 10), bias=st.booleans())
def test_convolutions(window, channels, filters, count, bias):
    (arguments, size), rng, net = window, np.random.default_rng(count), core.Net("conv")
    w = normal(rng, *in_order(arguments["order"], filters, channels, arguments["kernels"]))
    differentiated(net, net.Conv(["x", "w", "b"][: 2 + bias], "y", **arguments))
    x = normal(rng, *in_order(arguments["order"], count, channels, size))
    twins = Twins(net, {"x": x, "w": w / np.sqrt(w[0].size), "b": normal(rng, filters) / 4})
    twins.step()
    twins.step({"x": x[:1]})
    assert not twins.fell_back


@settings(max_examples=10)
@given(window=windows(), channels=st.integers(1, 3), filters=AWKWARD, count=st.integers(8, 19))
def test_first_layers_with_few_channels(window, channels, filters, count):
    (arguments, size), rng, net = window, np.random.default_rng(count), core.Net("conv")
    w = normal(rng, *in_order(arguments["order"], filters, channels, arguments["kernels"]))
    differentiated(net, net.Conv(["x", "w", "b"], "y", **arguments))
    x = normal(rng, *in_order(arguments["order"], count, channels, size))
    Twins(net, {"x": x, "w": w / np.sqrt(w[0].size), "b": normal(rng, filters) / 4}).step()


def test_a_first_layer_of_several_bands_and_panels():
    rng, net = np.random.default_rng(0), core.Net("conv")
    differentiated(net, net.Conv(["x", "w", "b"], "y", kernels=[12, 1], stride=2, pads=[3, 0, 3, 0]))
    twins = Twins(net, {"x": normal(rng, 9, 1, 45, 31), "w": normal(rng, 70, 1, 12, 1) / 3, "b": normal(rng, 70)})
    twins.step()
    assert not twins.fell_back


def test_a_convolution_too_deep_and_too_large_for_one_pass():
    rng, net = np.random.default_rng(0), core.Net("conv")
    differentiated(net, net.Conv(["x", "w"], "y", kernel=3, pad=1))
    twins = Twins(net, {"x": normal(rng, 1, 300, 21, 30), "w": normal(rng, 70, 300, 3, 3) / 50})
    twins.step()
    assert not twins.fell_back


@given(window=windows(), channels=AWKWARD, kind=st.sampled_from(["MaxPool", "AveragePool", "AveragePool with padding"]))
def test_pooling(window, channels, kind):
    (arguments, size), net = window, core.Net("pool")
    extra = {"count_include_pad": 1} if "padding" in kind else {}
    differentiated(net, getattr(net, kind.split()[0])("x", "y", **arguments, **extra))
    with_ties = normal(np.random.default_rng(0), *in_order(arguments["order"], 3, channels, size)).round(1)
    twins = Twins(net, {"x": with_ties})
    twins.step()
    assert not twins.fell_back


@given(
    kernels=st.lists(st.integers(1, 4), min_size=2, max_size=2),
    pooled=st.lists(st.integers(1, 5), min_size=2, max_size=2),
    channels=AWKWARD,
    kind=st.sampled_from(["MaxPool", "AveragePool"]),
    order=st.sampled_from(["NCHW", "NHWC"]),
)
def test_pooling_windows_that_tile_the_image(kernels, pooled, channels, kind, order):
    net, size = core.Net("pool"), np.multiply(kernels, pooled)
    differentiated(net, getattr(net, kind)("x", "y", kernels=kernels, strides=kernels, order=order))
    twins = Twins(net, {"x": normal(np.random.default_rng(0), *in_order(order, 3, channels, size)).round(1)})
    twins.step()
    assert not twins.fell_back


def test_batch_norm_far_from_zero():
    rng, net = np.random.default_rng(0), core.Net("bn")
    net.SpatialBN(["x", "s", "b", "m", "v"], ["y", "m", "v", "mean", "inverse_std"], is_test=0)
    x = (1000 + normal(rng, 9, 5, 20, 21)).astype(np.float32)
    twins = Twins(net, {"x": x} | dict.fromkeys("sbmv", np.ones(5, np.float32)))
    twins.net.run()
    exact = 1 / np.sqrt(x.astype(np.float64).var((0, 2, 3)) + 1e-5)
    np.testing.assert_allclose(twins.compiled.fetch_blob("inverse_std"), exact, 2e-5)
