"""Products and convolutions of 8-bit codes, on stand-ins.

The register tile takes four codes as one word: unsigned ones on the left, signed ones on the right. Zero points are
taken off the sums afterwards, since Σ(a - x)(b - y) = Σab - yΣa - xΣ(b - y).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from operators.core.arrays import broadcast_shapes
from operators.quantised.integers import integer_convolve, integer_matmul
from operators.vision.filtering import convolve
from operators.vision.window import Geometry
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.sizes import Size, same
from workspace.compiler.trace import windows
from workspace.compiler.trace.rearranging import padded
from workspace.compiler.trace.recorder import Recorder, traces

_WORD = 4  # codes


def _zero_point(xp: Recorder, given: Any) -> Any:
    """In int32. A frozen one whose elements are all alike becomes a number, which may then drop out."""
    zero = xp.asarray(given, np.int32) if isinstance(given, int) else xp.lift(given)
    held: Any = xp.actual.get(source := zero.node.behind_views())
    is_frozen = isinstance(held, np.ndarray) and not held.flags.writeable and not isinstance(source.size, Size)
    if xp.multiplies_bytes and is_frozen and held.size and held.min() == held.max():
        return int(held.flat[0])
    return source.detail if source.op == "number" else zero.astype(np.int32)


def _as(dtype: type[np.integer[Any]], codes: Any, zero: Any) -> tuple[Any, Any]:
    """The same values in the other type of code, if need be."""
    if codes.dtype == dtype:
        return codes, zero
    return (codes.astype(np.uint8) ^ 128).astype(dtype), zero + (128 if dtype is np.uint8 else -128)


def _words(xp: Recorder, codes: Any, axis: int) -> Any:
    """Each four codes along an axis as one int32, with zeros after the last."""
    node, axis = codes.node, axis % codes.ndim
    if spare := -codes.shape[axis] % _WORD:
        node = padded(xp, node, (0,) * codes.ndim, tuple(spare * (i == axis) for i in range(codes.ndim)), 0)
    if axis == codes.ndim - 1:  # then a word is one load
        node = windows.packed(xp, node)
    parts = [xp.tensor(node)[(*[slice(None)] * axis, slice(i, None, _WORD))].node for i in range(_WORD)]
    return xp.tensor(xp.graph.map("joined", parts, np.int32))


def _dots(xp: Recorder, a: Node, b: Node, batch: int, depth: int) -> Any:
    """The tile needs two rows, so a lone one is taken twice."""
    graph, rows = xp.graph, a.shape[batch : len(a.shape) - depth]
    if is_lone := same(math.prod(rows), 1):
        a, rows = graph.broadcast(a, (*a.shape[:batch], 2, *a.shape[batch + 1 :])), (2, *rows[1:])
    shape = (*a.shape[:batch], *rows, *b.shape[batch + depth :])
    sums = xp.tensor(graph.node("product", [a, b], shape, np.int32, (batch, depth)))
    return sums[(*[slice(None)] * batch, slice(1))] if is_lone else sums


def _sums(xp: Recorder, times: Callable[[Any], Any], a_zero: Any, b: Any, b_zero: Any, totals: Any) -> Any:
    """`times` multiplies by codes like `b`, whose last axis has the columns. `totals` is Σ(b - y)."""
    sums = times(b)
    if not (isinstance(b_zero, int) and b_zero == 0):
        sums = sums - times(xp.lift(np.ones((*map(int, b.shape[:-1]), 2), np.int8)))[..., :1] * b_zero
    return sums if isinstance(a_zero, int) and a_zero == 0 else sums - a_zero * totals


def _suits_the_tile(xp: Recorder, words: Any, columns: Any, *factors: Any) -> bool:
    return xp.multiplies_bytes and words > 1 and columns > 2 and all(x.size != 0 for x in factors)


@traces(integer_matmul)
def _(xp: Recorder, a: Any, a_zero: Any, b: Any, b_zero: Any) -> Any:
    a, a_zero, b, b_zero = xp.lift(a), _zero_point(xp, a_zero), xp.lift(b), _zero_point(xp, b_zero)
    if not _suits_the_tile(xp, (a.shape[-1] + _WORD - 1) // _WORD, b.shape[-1], a, b):
        return (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
    totals = (b.astype(np.int32) - b_zero).sum(-2, np.int32, keepdims=True)
    (a, a_zero), (b, b_zero) = _as(np.uint8, a, a_zero), _as(np.int8, b, b_zero)
    batch, left = broadcast_shapes(a.shape[:-2], b.shape[:-2]) if b.ndim > 2 else (), _words(xp, a, -1)

    def times(codes: Any) -> Any:
        pair = left, _words(xp, codes, -2)
        first, second = (xp.broadcast_to(x, (*batch, *x.shape[-2:])).node if batch else x.node for x in pair)
        return _dots(xp, first, second, len(batch), 1)

    return _sums(xp, times, a_zero, b, b_zero, totals)


@traces(integer_convolve)
def _(xp: Recorder, x: Any, x_zero: Any, w: Any, w_zero: Any, geometry: Geometry, groups: int) -> Any:
    x, x_zero, w, w_zero = xp.lift(x), _zero_point(xp, x_zero), xp.lift(w), _zero_point(xp, w_zero)
    graph, rank, (filters, inputs) = xp.graph, len(geometry.kernel), w.shape[:2]
    centred, depth = w.astype(np.int32) - w_zero, (inputs + _WORD - 1) // _WORD
    if not _suits_the_tile(xp, depth * math.prod(geometry.kernel), filters // groups, x, w):
        return convolve(x.astype(np.int32) - x_zero, centred, geometry, groups)

    def by_group(values: Any) -> Any:
        """One for each filter, beside [groups, batch, *windows, filters of a group]."""
        is_one = isinstance(values, int) or values.ndim == 0
        return values if is_one else values.reshape(groups, *[1] * (rank + 1), filters // groups)

    totals = by_group(centred.sum(tuple(range(1, w.ndim)), np.int32))
    (x, x_zero), (w, w_zero) = _as(np.uint8, x, x_zero), _as(np.int8, w, w_zero)
    images, before, after = x.shape[0], (0, *geometry.before, 0), (0, *geometry.after, 0)
    words = _words(xp, np.moveaxis(x, 1, -1).reshape(images, *geometry.input, groups, inputs), -1)
    words = words.reshape(images, *geometry.input, groups * depth)
    shape = tuple(map(sum, zip(before, words.shape, after)))
    beneath = xp.broadcast_to(xp.asarray(x_zero, np.int32) * 0x01010101, shape).node
    pixels = windows.packed(xp, graph.assemble(shape, [(words.node, [(start, 1) for start in before])], beneath))
    left = windows.windows_in(xp, pixels, windows.slides_of(geometry), groups)

    def times(codes: Any) -> Any:
        right = windows.packed(xp, _words(xp, codes, rank).node)
        return _dots(xp, left, graph.transpose(right, [rank + 1, *range(rank + 1), rank + 2]), 1, rank + 1)

    taps = windows.in_groups(xp, w, groups).transpose(*range(3, 3 + rank), 2, 0, 1)
    return windows.as_image(np.moveaxis(_sums(xp, times, x_zero, taps, by_group(w_zero), totals), 0, -2))
