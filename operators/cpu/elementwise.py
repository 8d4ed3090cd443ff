"""Elementwise operators whose inputs have one shape."""

import functools
from collections.abc import Callable
from typing import Any

from operators.cpu.images import Image, in_one_layout, output_like
from operators.cpu.lowering import Builder, Launcher, lowers, need, need_alike, need_floats, need_rates, streaming
from operators.cpu.moves import launch_copy
from operators.cpu.native import functions
from operators.cpu.native.kernel import Kernel, inlined, vector_share
from operators.cpu.native.memory import real
from operators.cpu.native.vectors import Pointer, Vector, fma, lanes, load, splat, store, where
from operators.math.unary import Bounds
from operators.types import Array


@functools.cache
def _mapped(formula: Callable[[Vector, Vector, float, float], Vector]) -> Kernel:
    """A kernel for `out = formula(x, y, p, q)`, where p and q are numbers."""
    inlined(formula)

    def apply(
        part: int, parts: int, scratch: int, out: Pointer, x: Pointer, y: Pointer, size: int, p: int, q: int
    ) -> None:
        for i in vector_share(size, lanes(out), part, parts):
            store(out, i, size - i, formula(load(x, i, size - i), load(y, i, size - i), real(p), real(q)))

    return Kernel(apply, formula.__name__, made_by=(_mapped, (formula,)))


def relu(x: Vector, y: Vector, p: float, q: float) -> Vector:
    return functions.relu(x)


def sigmoid(x: Vector, y: Vector, p: float, q: float) -> Vector:
    return functions.sigmoid(x)


def tanh(x: Vector, y: Vector, p: float, q: float) -> Vector:
    return functions.tanh(x)


def relu_gradient(y: Vector, dy: Vector, p: float, q: float) -> Vector:
    return where(y > 0.0, dy, 0.0)


def sigmoid_gradient(y: Vector, dy: Vector, p: float, q: float) -> Vector:
    return dy * y * (1.0 - y)


def tanh_gradient(y: Vector, dy: Vector, p: float, q: float) -> Vector:
    return dy * (1.0 - y * y)


def clip(x: Vector, y: Vector, low: float, high: float) -> Vector:
    capped = where(x > high, high, x)
    return where(capped < low, low, capped)


def clip_gradient(y: Vector, dy: Vector, low: float, high: float) -> Vector:
    return where(y > low, where(y < high, dy, 0.0), 0.0)


def scaled(x: Vector, y: Vector, factor: float, q: float) -> Vector:
    return x * factor


def add(x: Vector, y: Vector, p: float, q: float) -> Vector:
    return x + y


def subtract(x: Vector, y: Vector, p: float, q: float) -> Vector:
    return x - y


def multiply(x: Vector, y: Vector, p: float, q: float) -> Vector:
    return x * y


def launch_map(b: Launcher, formula: Any, out: Array, x: Array, y: Array, p: float = 0, q: float = 0) -> None:
    b.launch(_mapped(formula), out, x, y, out.size, float(p), float(q), work=streaming(out, x, y))


def _map(b: Builder, formula: Any, inputs: tuple[Image, ...], *numbers: float) -> None:
    need_alike(*inputs)
    arrays = in_one_layout(b, inputs)
    launch_map(b, formula, output_like(b, 0, inputs, over=inputs), arrays[0], arrays[-1], *numbers)


def _declare_plain(name: str, formula: Any) -> None:
    lowers(name, takes_images=True)(lambda b, *inputs: _map(b, formula, inputs))


for _name, _formula in {
    "Relu": relu,
    "Sigmoid": sigmoid,
    "Tanh": tanh,
    "ReluGradient": relu_gradient,
    "SigmoidGradient": sigmoid_gradient,
    "TanhGradient": tanh_gradient,
    "Add": add,
    "Sub": subtract,
    "Mul": multiply,
}.items():
    _declare_plain(_name, _formula)


@lowers("Scale", takes_images=True)
def _(b: Builder, x: Image, *, scale: float) -> None:
    _map(b, scaled, (x,), scale)


@lowers("Clip")
def _(b: Builder, x: Array, *, bounds: Bounds) -> None:
    need_floats(x)
    _map(b, clip, (x,), *bounds.finite(x))


@lowers("ClipGradient")
def _(b: Builder, y: Array, dy: Array, *, bounds: Bounds) -> None:
    need_floats(y)
    _map(b, clip_gradient, (y, dy), *bounds.finite(y))


@lowers("AddGradient", takes_images=True)
def _(b: Builder, dy: Image, x: Image, y: Image) -> None:
    need_alike(dy, x, y)
    for position in range(2):
        launch_copy(b, output_like(b, position, (dy,), over=(dy,)), *in_one_layout(b, (dy,)))


@lowers("MulGradient")
def _(b: Builder, dy: Array, x: Array, y: Array) -> None:
    need_alike(dy, x, y)
    for position, other in enumerate((y, x)):
        launch_map(b, multiply, b.output(position, dy.shape, dy.dtype), dy, other)


@lowers("Sum", takes_images=True)
def _(b: Builder, *inputs: Image) -> None:
    need_alike(*inputs)
    held = b.held(0)
    need(all(other is not held for other in inputs[2:]))
    first, *others = in_one_layout(b, inputs)
    out = output_like(b, 0, inputs, over=inputs[:1])
    if not others:
        launch_copy(b, out, first)
    for position, other in enumerate(others):
        if position:
            b.then()
        launch_map(b, add, out, out if position else first, other)


@Kernel
def add_and_relu(
    part: int, parts: int, scratch: int, out: Pointer, activated: Pointer, x: Pointer, y: Pointer, size: int
) -> None:
    for i in vector_share(size, lanes(out), part, parts):
        both = load(x, i, size - i) + load(y, i, size - i)
        store(out, i, size - i, both)
        store(activated, i, size - i, functions.relu(both))


@lowers("Sum", "Relu", takes_images=True)
@lowers("Add", "Relu", takes_images=True)
def _(b: Builder, *inputs: Image) -> None:
    need_alike(*inputs)
    need(len(inputs) == 2)
    x, y = in_one_layout(b, inputs)
    out = output_like(b, 0, inputs, over=inputs)
    activated = output_like(b, 1, inputs, over=(b.held(1),))
    b.launch(add_and_relu, out, activated, x, y, x.size, work=streaming(out, activated, x, y))


@Kernel
def weighted_sum(
    part: int, parts: int, scratch: int, out: Pointer, x: Pointer, p: Pointer, y: Pointer, q: Pointer, size: int
) -> None:
    x_weight, y_weight = splat(out, p[0]), splat(out, q[0])
    for i in vector_share(size, lanes(out), part, parts):
        store(out, i, size - i, fma(load(y, i, size - i), y_weight, load(x, i, size - i) * x_weight))


@lowers("WeightedSum")
def _(b: Builder, x: Array, p: Array, *more: Array, grad_on_w: bool) -> None:
    need(len(more) == 2)
    y, q = more
    need_alike(x, y)
    need_rates(p, q)
    b.launch(weighted_sum, b.output(0, x.shape, x.dtype, over=(x,)), x, p, y, q, x.size, work=streaming(x, x, y))
