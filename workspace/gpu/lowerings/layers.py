"""Fully connected layers, matrix products and elementwise arithmetic."""

import math
from typing import Any

from operators.core.arrays import as_matrix, canonical_axis
from operators.core.primitives import matmul
from operators.cuda import dense
from workspace.gpu.draft import Draft, lowers, need, need_rate, need_reals


def _matrices(x: Any, w: Any, axis: int, axis_w: int) -> tuple[Any, Any]:
    samples, weights = as_matrix(x, canonical_axis(axis, x)), as_matrix(w, canonical_axis(axis_w, w))
    need(samples.shape[1] == weights.shape[1] and x.size and w.size)
    return samples, weights


@lowers("FC", then=dense.ACTIVATIONS)
def fully_connected(draft: Draft, x: Any, w: Any, b: Any, *, axis: int, axis_w: int) -> None:
    need_reals(x, w, b)
    samples, weights = _matrices(x, w, axis, axis_w)
    need(b.size == len(weights))
    shape = (*x.shape[:axis], b.size)
    sums = draft.output(0, shape, x.dtype)
    activated = draft.output(1, shape, x.dtype) if len(draft.writes) > 1 else sums
    draft.call(matmul, samples, weights.T, sums.reshape(len(samples), b.size))
    draft.then()
    kernel = dense.bias_and_activation.get(draft.steps[-1].node.operator.name, dense.bias)
    draft.launch(kernel, sums.size, sums, activated, b, sums.size, b.size)


@lowers("FCGradient")
def fully_connected_gradient(draft: Draft, x: Any, w: Any, dy: Any, *, axis: int, axis_w: int) -> None:
    need_reals(x, w, dy)
    samples, weights = _matrices(x, w, axis, axis_w)
    need(dy.size == len(samples) * len(weights))
    dy = dy.reshape(len(samples), len(weights))
    draft.call(matmul, dy.T, samples, draft.output(0, w.shape, w.dtype).reshape(weights.shape))
    draft.call(dy.sum, axis=0, out=draft.output(1, (len(weights),), w.dtype))
    if len(draft.writes) > 2:
        draft.call(matmul, dy, weights, draft.output(2, x.shape, x.dtype).reshape(samples.shape))


@lowers("BatchMatMul")
def batch_product(draft: Draft, a: Any, b: Any, *, layout: Any) -> None:
    need_reals(a, b)
    need(a.ndim > 1 and b.ndim > 1 and a.shape[:-2] == b.shape[:-2] and a.size and b.size)
    left, right, shape = layout.factors(a, b)
    draft.call(matmul, left, right, draft.output(0, shape, a.dtype))


def _elementwise(draft: Draft, kernel: Any, inputs: tuple[Any, ...], *settings: Any) -> None:
    need_reals(*inputs)
    need(all(x.shape == inputs[0].shape for x in inputs))
    y = draft.output(0, inputs[0].shape, inputs[0].dtype, in_place=range(len(inputs)))
    draft.launch(kernel, y.size, y, *inputs, y.size, *settings)


@lowers(*dense.ACTIVATIONS)
def activation(draft: Draft, x: Any) -> None:
    _elementwise(draft, dense.activations[draft.steps[0].node.operator.name], (x,))


@lowers(*(name + "Gradient" for name in dense.ACTIVATIONS))
def activation_gradient(draft: Draft, y: Any, dy: Any) -> None:
    _elementwise(draft, dense.activation_gradients[draft.steps[0].node.operator.name.removesuffix("Gradient")], (y, dy))


@lowers("Scale")
def scale(draft: Draft, x: Any, *, scale: float) -> None:
    _elementwise(draft, dense.scale, (x,), scale)


@lowers("Sum")
def sum_tensors(draft: Draft, *terms: Any) -> None:
    need(len(terms) > 1 and all(term.shape == terms[0].shape for term in terms))
    need_reals(*terms)
    total = draft.output(0, terms[0].shape, terms[0].dtype, in_place=(0, 1))
    for number, term in enumerate(terms[1:]):
        draft.launch(dense.add, total.size, total, total if number else terms[0], term, total.size)
        draft.then()


@lowers("WeightedSum")
def weighted_sum(draft: Draft, *pairs: Any, **_: Any) -> None:
    need(len(pairs) == 4)
    a, u, b, v = pairs
    need_reals(a, b)
    need_rate(u)
    need_rate(v)
    need(a.size == b.size)
    y = draft.output(0, a.shape, a.dtype, in_place=(0, 2))
    draft.launch(dense.weighted_sum, y.size, y, a, b, y.size, u, v)


@lowers("ConstantFill")
def fill_like(draft: Draft, *like: Any, extent: Any, value: Any, dtype: int | None, dtype_of_input: bool) -> None:
    """The seed of a backward pass."""
    need(len(like) == 1 and dtype_of_input and dtype is None and type(value) is float and not extent.input_as_shape)
    need_reals(like[0])
    shape = extent.of(like[0])
    need(min(shape, default=0) >= 0)
    draft.launch(dense.fill, math.prod(shape), draft.output(0, shape, like[0].dtype), math.prod(shape), value)
