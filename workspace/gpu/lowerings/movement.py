"""Operators that move elements without changing them. All of a Concat's or a Split's parts go in one launch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.core.arrays import as_matrix
from operators.core.types import Shape
from operators.cuda.dense import copy_block
from operators.cuda.runtime import copy_into
from workspace.gpu.draft import Draft, lowers, need


def _need_copyable(first: Any, *others: Any) -> None:
    need(first.dtype.name in copy_block.types["T"] and all(other.dtype == first.dtype for other in others))


def _reshape(draft: Draft, x: Any, shape: Shape) -> None:
    _need_copyable(x)
    need(math.prod(shape) == x.size)
    draft.launch(copy_block, x.size, draft.output(0, shape, x.dtype), 0, 0, x, 0, 0, 1, x.size)


@lowers("Flatten")
def flatten(draft: Draft, x: Any, *, axis: int) -> None:
    _reshape(draft, x, as_matrix(x, axis).shape)


@lowers("FlattenToVec")
def flatten_to_vector(draft: Draft, x: Any) -> None:
    _reshape(draft, x, (x.size,))


@lowers("ResizeLike")
def resize_like(draft: Draft, x: Any, like: Any) -> None:
    _reshape(draft, x, like.shape)


@lowers("Copy", "CopyOnDeviceLike")
def copy(draft: Draft, x: Any, like: Any = None) -> None:
    target = draft.output(0, x.shape, x.dtype, gpu=draft.gpu if like is None else like.device.id)
    draft.call(copy_into, target, x)


def _copy_parts(draft: Draft, whole: Any, parts: Sequence[Any], axis: int, *, joining: bool) -> None:
    rows, stride, start = math.prod(whole.shape[:axis]), math.prod(whole.shape[axis:]), 0
    for part in parts:
        width = math.prod(part.shape[axis:])
        sides = (whole, start, stride), (part, 0, width)
        target, source = sides if joining else sides[::-1]
        draft.launch(copy_block, part.size, *target, *source, rows, width)
        start += width


@lowers("Concat")
def concat(draft: Draft, *parts: Any, seam: Any, sparse_part: str) -> None:
    need(not sparse_part or (sparse_part == "indices" and all(part.ndim == 1 for part in parts)))
    need(len({part.dtype for part in parts}) == 1)
    _need_copyable(*parts)
    axis = seam.axis_of(parts[0], extra=seam.is_new)
    shapes = [(*part.shape[:axis], *[1] * seam.is_new, *part.shape[axis:]) for part in parts]
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    need(all(len(shape) > axis and (shape[:axis], shape[axis + 1 :]) == (before, after) for shape in shapes))
    sizes = [shape[axis] for shape in shapes]
    _copy_parts(draft, draft.output(0, (*before, sum(sizes), *after), parts[0].dtype), parts, axis, joining=True)
    draft.result(1, draft.watch(np.array(sizes, np.int32)))


@lowers("Split")
def split(draft: Draft, x: Any, given: Any = None, *, seam: Any, split: Sequence[int]) -> None:
    _need_copyable(x)
    axis, count = seam.axis_of(x), len(draft.writes)
    if given is not None:
        need(not split and given.ndim == 1 and given.dtype.kind == "i" and given.size)
        split = draft.watch(given).tolist()
    sizes = split or [x.shape[axis] // count] * count
    need(len(sizes) == count and sum(sizes) == x.shape[axis] and min(sizes) >= 0)
    need(not seam.is_new or set(sizes) == {1})
    shapes = [(*x.shape[:axis], *[size] * (not seam.is_new), *x.shape[axis + 1 :]) for size in sizes]
    parts = [draft.output(position, shape, x.dtype) for position, shape in enumerate(shapes)]
    _copy_parts(draft, x, parts, axis, joining=False)
