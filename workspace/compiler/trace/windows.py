"""Convolution and pooling in any rank, as products and reductions over views of a channels-last image.

A gradient is gathered: with a stride of s, every s-th input meets the same taps of the kernel, so each
such phase is a convolution of its own, with a stride of 1.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.vision.filtering import convolve, input_gradient, weight_gradient
from operators.vision.pooling import over_windows, spread_over_windows
from operators.vision.window import Geometry
from workspace.compiler.ir.graph import Along, Node
from workspace.compiler.ir.sizes import Dim, Dims, Size
from workspace.compiler.trace.rearranging import padded
from workspace.compiler.trace.recorder import Recorder, traces
from workspace.compiler.trace.tensor import Tensor

_MOST_WASTE = 3  # halves: inputs for each output, stride aside
_OF_FILTER = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])  # Winograd's G
_PANELS, _MOST_CHANNELS = (64, 32, 16), 1024
_LEAST_PIXELS = 160  # the transformed weights are larger, and the pixels must repay making and reading them


class _Slide(NamedTuple):
    """On one axis, window o reads `start + o * stride + k * dilation` for each of its taps k."""

    windows: Dim
    taps: Dim
    start: Dim
    stride: int
    dilation: int


def slides_of(g: Geometry) -> list[_Slide]:
    return [_Slide(n, k, 0, s, d) for n, k, s, d in zip(g.output, g.kernel, g.strides, g.dilations)]


def packed(xp: Recorder, x: Node) -> Node:
    return xp.graph.node("packed", [x], x.shape, x.dtype)


def _pixels(xp: Recorder, image: Any, before: Dims, after: Dims, value: float = 0) -> Node:
    """[batch, *padded, channels]"""
    pixels = xp.moveaxis(xp.lift(image), 1, -1).node
    return packed(xp, padded(xp, pixels, (0, *before, 0), (0, *after, 0), value))


def windows_in(xp: Recorder, pixels: Node, slides: Sequence[_Slide], groups: Dim = 1) -> Node:
    """[groups, batch, *windows, *taps, channels of a group]"""
    rank, depth = len(slides), pixels.shape[-1] // groups
    shape = (groups, pixels.shape[0], *(s.windows for s in slides), *(s.taps for s in slides), depth)
    spatial = [Along(s.start, ((2 + i, s.stride), (2 + rank + i, s.dilation))) for i, s in enumerate(slides)]
    return xp.graph.view(pixels, shape, [Along.axis(1), *spatial, Along(0, ((0, depth), (2 + 2 * rank, 1)))])


def _suits_minimal_filter(windows: Node, filters: Any) -> bool:
    groups, outputs, inputs, *taps = filters.shape
    if isinstance(filters.size, Size) or (groups, taps) != (1, [3, 3]) or filters.dtype == np.float16:
        return False
    images, height, width = windows.shape[1:4]
    is_plain = windows.behind_views().shape == (images, height + 2, width + 2, inputs) and all(
        step == 1 for along in windows.detail for _, step in along.steps
    )
    fits = outputs % _PANELS[-1] == inputs % _PANELS[-1] == 0 and inputs <= _MOST_CHANNELS
    return is_plain and fits and min(height, width) > 3 and images * height * width >= _LEAST_PIXELS


def _minimally_filtered(xp: Recorder, windows: Node, filters: Any) -> Any:
    outputs, inputs = filters.shape[:2]
    panel, shape = next(size for size in _PANELS if outputs % size == 0), (*windows.shape[1:4], outputs)
    taps = packed(xp, filters.reshape(-1, panel, inputs, 9).transpose(3, 0, 2, 1).node)
    transformed = np.kron(_OF_FILTER, _OF_FILTER).astype(filters.dtype) @ xp.tensor(taps).reshape(9, -1)
    node = xp.graph.node("minimal", [windows.behind_views(), transformed.node, taps], shape, filters.dtype)
    return xp.tensor(node)[..., None, :]


def _filtered(xp: Recorder, windows: Node, filters: Any) -> Any:
    """`filters` is [groups, outputs, inputs, *taps]. The result is [batch, *windows, groups, outputs]."""
    graph, rank = xp.graph, filters.ndim - 3
    if not xp.on_gpu and _suits_minimal_filter(windows, filters):
        return _minimally_filtered(xp, windows, filters[0])
    weights = packed(xp, filters.transpose(*range(3, 3 + rank), 2, 0, 1).node)
    weights = graph.transpose(weights, [rank + 1, *range(rank + 1), rank + 2])
    return xp.moveaxis(xp.tensor(graph.product(windows, weights, 1, rank + 1)), 0, -2)


def as_image(pixels: Any) -> Tensor:
    """From [batch, *size, groups, channels of a group]."""
    return np.moveaxis(pixels.reshape(*pixels.shape[:-2], math.prod(pixels.shape[-2:])), -1, 1).copy()


def in_groups(xp: Recorder, w: Any, groups: int) -> Tensor:
    return xp.lift(w).reshape(groups, w.shape[0] // groups, *w.shape[1:])


@traces(convolve)
def _(xp: Recorder, x: Tensor, w: Tensor, geometry: Geometry, groups: int) -> Tensor:
    if 0 in (x.size, w.size):
        return xp.zeros((x.shape[0], w.shape[0], *geometry.output), x.dtype)
    windows = windows_in(xp, _pixels(xp, x, geometry.before, geometry.after), slides_of(geometry), groups)
    return as_image(_filtered(xp, windows, in_groups(xp, w, groups)))


@traces(weight_gradient)
def _(xp: Recorder, x: Tensor, dy: Tensor, geometry: Geometry, groups: int) -> Tensor:
    graph, rank, shape = xp.graph, len(geometry.kernel), (dy.shape[1], x.shape[1] // groups, *geometry.kernel)
    if 0 in (x.size, dy.size):
        return xp.zeros(shape, x.dtype)
    windows = windows_in(xp, _pixels(xp, x, geometry.before, geometry.after), slides_of(geometry), groups)
    left = graph.transpose(windows, [0, *range(2 + rank, 3 + 2 * rank), *range(1, 2 + rank)])
    slopes = xp.lift(dy).reshape(dy.shape[0], groups, -1, *dy.shape[2:]).transpose(1, 0, *range(3, 3 + rank), 2)
    sums = xp.tensor(graph.product(left, slopes.node, 1, rank + 1))
    return sums.transpose(0, rank + 2, rank + 1, *range(1, rank + 1)).reshape(shape).copy()


class _Phase(NamedTuple):
    """On one axis, the inputs `first`, `first + stride`, ... and the outputs and taps that reach them."""

    first: int
    taps: slice
    slide: _Slide


def _phases(size: Dim, kernel: int, stride: int, dilation: int, before: Dim) -> Iterator[_Phase]:
    step = stride // math.gcd(stride, dilation)
    for first in range(stride):
        taps = [k for k in range(kernel) if (first + before - k * dilation) % stride == 0]
        if taps and first < size:
            start, count = (first + before - taps[-1] * dilation) // stride, (size - first + stride - 1) // stride
            slide = _Slide(count, len(taps), start, 1, step * dilation // stride)
            yield _Phase(first, slice(taps[-1], None, -step), slide)


Gather = Callable[[Callable[[Any], Node], tuple[_Phase, ...]], Any]


def _phases_of_axes(g: Geometry) -> list[list[_Phase]]:
    return [list(_phases(*axis)) for axis in zip(g.input, g.kernel, g.strides, g.dilations, g.before)]


def _margins(g: Geometry) -> tuple[Dims, Dims]:
    """How far the phases reach before the first output, and past the last."""
    axes = _phases_of_axes(g)
    ends = [[s.start + s.windows + (s.taps - 1) * s.dilation for *_, s in axis] for axis in axes]
    before = tuple(max([0, *(-phase.slide.start for phase in axis)]) for axis in axes)
    return before, tuple(max([size, *own]) - size for size, own in zip(g.output, ends))


def _gathered(xp: Recorder, g: Geometry, like: Dims, dtype: np.dtype[Any], groups: Dim, gather: Gather) -> Tensor:
    """An input's gradient, from `gather(windows_of, phases)`, which is [batch, *inputs of that phase, *channels]."""
    axes, (before, after) = _phases_of_axes(g), _margins(g)
    shape = (like[0], *g.input, groups, like[1] // groups)
    pieces = []

    def windows_of(slides: Sequence[_Slide], image: Any) -> Node:
        return windows_in(xp, _pixels(xp, image, before, after), slides, groups)

    for phases in itertools.product(*axes):
        slides = [p.slide._replace(start=p.slide.start + margin) for p, margin in zip(phases, before)]
        piece = gather(functools.partial(windows_of, slides), phases)
        corner = [(0, 1), *((p.first, stride) for p, stride in zip(phases, g.strides)), (0, 1), (0, 1)]
        pieces.append((piece.node, corner))
    is_covered = all(len(axis) == min(stride, size) for axis, stride, size in zip(axes, g.strides, g.input))
    return as_image(
        xp.tensor(xp.graph.assemble(shape, pieces, None if is_covered else xp.graph.number(0, dtype, shape)))
    )


def _folded(xp: Recorder, dy: Tensor, w: Tensor, g: Geometry, groups: int) -> Tensor:
    """Each window's gradient is added into its place. Gathering would mostly multiply padding, if windows are few."""
    graph, rank = xp.graph, len(g.kernel)
    slopes = xp.lift(dy).reshape(dy.shape[0], groups, -1, *dy.shape[2:]).transpose(1, 0, *range(3, 3 + rank), 2)
    weights = packed(xp, xp.moveaxis(in_groups(xp, w, groups), 2, -1).node)
    total = graph.number(0, dy.dtype, (dy.shape[0], *g.padded, groups * w.shape[1]))
    # Steps along the first spatial axis come last, so that one step does not wait for the store of the one before.
    order = [1, 0, *range(2 + rank, 1 + 2 * rank), *range(3, 2 + rank), 2, 1 + 2 * rank, 2 + 2 * rank]
    terms = graph.transpose(graph.product(slopes.node, weights, 1, 1), order)
    places = graph.transpose(
        windows_in(xp, graph.fresh("count", (), total.shape, np.int64), slides_of(g), groups), order
    )
    total = graph.node("fold", [total, terms], total.shape, dy.dtype, places.detail)
    return xp.array(g.crop(xp.moveaxis(xp.tensor(total), -1, 1)))


@traces(input_gradient)
def _(xp: Recorder, dy: Tensor, w: Tensor, geometry: Geometry, groups: int) -> Tensor:
    leading = dy.shape[0], w.shape[1] * groups
    if 0 in (dy.size, w.size):
        return xp.zeros((*leading, *geometry.input), dy.dtype)
    reach = math.prod(geometry.output) * math.prod(geometry.strides)
    if xp.on_gpu or _MOST_WASTE * reach < 2 * math.prod(geometry.input):
        return _folded(xp, dy, w, geometry, groups)
    filters = in_groups(xp, w, groups).swapaxes(1, 2)
    if any(map(any, _margins(geometry))):  # zeros stand for the windows that are not there, and must stay zeros
        xp.check(xp.isfinite(xp.lift(w)).node)

    def gather(windows_of: Callable[[Any], Node], phases: tuple[_Phase, ...]) -> Any:
        return _filtered(xp, windows_of(dy), filters[(..., *(phase.taps for phase in phases))])

    return _gathered(xp, geometry, leading, dy.dtype, groups, gather)


def _taps_of(xp: Recorder, padded: Node, g: Geometry) -> Node:
    """[a, b, *kernel, 1, *output], from [a, b, *padded]. The last two axes are never a tap and its own output."""
    rank = len(g.kernel)
    spatial = [Along(0, ((2 + i, g.dilations[i]), (3 + rank + i, g.strides[i]))) for i in range(rank)]
    return xp.graph.view(padded, (*padded.shape[:2], *g.kernel, 1, *g.output), [Along.axis(0), Along.axis(1), *spatial])


@traces(Geometry.unfold)
def _(xp: Recorder, g: Geometry, padded: Tensor) -> Tensor:
    taps = xp.tensor(_taps_of(xp, padded.node, g))
    return taps.reshape(*padded.shape[:2], math.prod(g.kernel), *g.output).swapaxes(1, 2).copy()


@traces(Geometry.fold)
def _(xp: Recorder, g: Geometry, columns: Tensor, padded: Tensor) -> None:
    if columns.size != 0:
        places = _taps_of(xp, xp.graph.fresh("count", (), padded.shape, np.int64), g)
        terms = columns.swapaxes(1, 2).reshape(places.shape).node
        padded.assign(xp.graph.node("fold", [padded.node, terms], padded.shape, padded.dtype, places.detail))


def _over_taps(xp: Recorder, windows: Any, whole: Any) -> Any:
    rank = (windows.ndim - 3) // 2
    return np.moveaxis(whole(windows, tuple(range(2 + rank, 2 + 2 * rank))), 0, -2)


@traces(over_windows)
def _(xp: Recorder, x: Tensor, geometry: Geometry, combine: np.ufunc, padding: float) -> Tensor:
    whole: Any = np.sum if combine is np.add else np.max
    if x.size == 0:
        return xp.full((*x.shape[:2], *geometry.output), padding, x.dtype)
    if geometry.kernel == geometry.input == geometry.padded:
        return whole(x, tuple(range(2, x.ndim)), keepdims=True)
    windows = windows_in(xp, _pixels(xp, x, geometry.before, geometry.after, padding), slides_of(geometry))
    return as_image(_over_taps(xp, xp.tensor(windows), whole))


def _is_tiled(g: Geometry) -> bool:
    """Each input lies in just one window."""
    axes = zip(g.input, g.kernel, g.strides, g.output)
    return g.padded == g.input and all(
        k == n or (not isinstance(n, Size) and k == s and k * o == n) for n, k, s, o in axes
    )


@traces(spread_over_windows)
def _(xp: Recorder, dy: Any, geometry: Geometry, own: Any = None, chosen: Any = None) -> Tensor:
    shape, rank = (*dy.shape[:2], *geometry.input), len(geometry.input)
    if dy.size == 0:
        return xp.zeros(shape, dy.dtype)
    own = None if own is None else xp.broadcast_to(xp.lift(own), shape)
    if _is_tiled(geometry):
        tiles = (*shape[:2], *itertools.chain(*zip(geometry.output, geometry.kernel)))
        each = tuple(range(3, 2 + 2 * rank, 2))
        shares: Any = np.broadcast_to(np.expand_dims(dy, each), tiles)
        shares = shares if own is None else np.where(own.reshape(tiles) == np.expand_dims(chosen, each), shares, 0)
        return shares.reshape(shape).copy()

    def gather(windows_of: Callable[[Any], Node], phases: tuple[_Phase, ...]) -> Any:
        shares: Any = xp.tensor(windows_of(dy))
        if own is not None:
            inputs = own[(..., *(slice(p.first, None, stride) for p, stride in zip(phases, geometry.strides)))]
            inputs = np.expand_dims(np.moveaxis(inputs, 1, -1), (0, *range(2 + rank, 2 + 2 * rank)))
            shares = np.where(inputs == xp.tensor(windows_of(chosen)), shares, 0)
        return _over_taps(xp, shares, np.sum)

    return _gathered(xp, geometry, shape, dy.dtype, 1, gather)
