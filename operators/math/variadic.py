"""Elementwise combinations of any number of tensors of one shape."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from operators import MANY, AnyReal, Array, BadInput, Context, Gradient, Index, Number, Rate, Real, operator
from operators.core.arrays import is_array, on_device
from operators.core.checks import check_size, require
from operators.core.gradient import pass_through
from operators.math.declare import IN_PLACE, check_same_shape
from operators.math.functions import keep, reshaped, total


@operator("Sum", in_place=IN_PLACE)
def sum_tensors(first: Number, *others: Number) -> Array:
    """Adds up its inputs."""
    check_same_shape(first, *others)
    return functools.reduce(np.add, others, first)


sum_tensors.gradient(pass_through)


@operator("SumInt", in_place=IN_PLACE)
def sum_int(first: Index, *others: Index) -> Array:
    """Adds up its integer inputs."""
    return sum_tensors(first, *others)


@operator("Accumulate", remembers=True, shape=lambda x, gamma, context: x)
def accumulate(x: Real, *, gamma: float = 1.0, context: Context) -> Array:
    """Y = X + gamma · Y. Y starts from 0 unless it already has the shape and type of X."""
    y = context.previous(0)
    continues = is_array(y) and (y.shape, y.dtype, on_device(y)) == (x.shape, x.dtype, on_device(x))
    return x + gamma * y if continues else x


@operator("Mean", in_place=IN_PLACE)
def mean_tensors(first: Real, *others: Real) -> Array:
    """Averages its inputs."""
    return sum_tensors(first, *others) / (1 + len(others))


@operator("MeanGradient", outputs=(1, MANY), in_place=IN_PLACE)
def mean_gradient(dy: Real, *, context: Context) -> tuple[Array, ...]:
    """The gradient of Mean."""
    count = len(context.outputs)
    return (dy / count,) * count


@mean_tensors.gradient
def _(g: Gradient) -> None:
    g.emit(mean_gradient, [g.of_output()], [g.of(x) for x in g.inputs])


def _declare_extreme(name: str, adjective: str, choose: Callable[[Array, Array], Array]) -> None:
    @operator(name, in_place=IN_PLACE)
    def forward(first: Number, *others: Number) -> Array:
        check_same_shape(first, *others)
        return functools.reduce(choose, others, first)

    @operator(name + "Gradient", outputs=(1, MANY))
    def backward(y: Number, dy: Number, first: Number, *others: Number) -> tuple[Array, ...]:
        check_same_shape(y, dy, first, *others)
        return tuple(keep(x == y, dy) for x in (first, *others))

    @forward.gradient
    def _(g: Gradient) -> None:
        g.emit(backward, [g.outputs[0], g.of_output(), *g.inputs], [g.of(x) for x in g.inputs])

    forward.kernel.__doc__ = f"The {adjective} of its inputs, element by element."
    backward.kernel.__doc__ = f"The gradient of {name}. Inputs that tie each get all of it."


_declare_extreme("Max", "largest", np.maximum)
_declare_extreme("Min", "smallest", np.minimum)


def _terms(inputs: Sequence[Array]) -> list[tuple[Array, Array]]:
    """Each tensor in the first one's shape, with its weight."""
    require(len(inputs) % 2 == 0, f"it takes pairs of a tensor and its weight, but has {len(inputs)} of them in all")
    first = inputs[0]
    for x, weight in zip(inputs[::2], inputs[1::2]):
        if x.dtype != first.dtype:
            raise BadInput(f"is {x.dtype}, but must be {first.dtype} like the first tensor", x)
        check_size(weight, 1)
    return [(reshaped(x, first.shape), weight.reshape(())) for x, weight in zip(inputs[::2], inputs[1::2])]


@operator("WeightedSum", in_place=IN_PLACE)
def weighted_sum(x: Real, weight: Rate, *pairs: AnyReal, grad_on_w: bool = False) -> Array:
    """Y = X₀ w₀ + X₁ w₁ + ..., from the inputs X₀, w₀, X₁, w₁, ... The weights have gradients if `grad_on_w` is set."""
    products = (tensor * factor for tensor, factor in _terms((x, weight, *pairs)))
    return functools.reduce(np.add, products).astype(x.dtype, copy=False)


@operator("WeightedSumGradient", outputs=(1, MANY))
def weighted_sum_gradient(
    dy: Real, x: Real, weight: Rate, *pairs: AnyReal, grad_on_w: bool = False
) -> tuple[Array, ...]:
    """The gradients of WeightedSum's tensors, and then of their weights if `grad_on_w` is set."""
    inputs = (x, weight, *pairs)
    terms, dy = _terms(inputs), reshaped(dy, x.shape)
    gradients = [dy * factor for _, factor in terms]
    if grad_on_w:
        gradients += [total(dy * tensor) for tensor, _ in terms]
    return tuple(
        d.astype(like.dtype, copy=False).reshape(like.shape) for d, like in zip(gradients, inputs[::2] + inputs[1::2])
    )


@weighted_sum.gradient
def _(g: Gradient) -> None:
    tensors, weights = g.inputs[::2], g.inputs[1::2]
    learned = g.settings["grad_on_w"]
    g.withhold(*([] if learned else weights), switch="grad_on_w")
    reads = g.inputs if learned else [g.shape_of(g.inputs[0]), *g.inputs[1:]]
    g.emit(weighted_sum_gradient, [g.of_output(), *reads], [g.of(x) for x in tensors + (weights if learned else [])])
