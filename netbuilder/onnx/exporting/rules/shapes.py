"""Operators that pass a tensor on, report its shape, or change its shape or its type."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Size, Unsupported, Value, emit
from operators.core.arrays import placeholder
from operators.core.registry import find
from operators.core.types import Ints

_COPIES = """
    Alias AliasWithName Copy CopyCPUToGPU CopyFromCPUInput CopyGPUToCPU CopyOnDeviceLike EnsureCPUOutput EnsureDense
    NanCheck NegateGradient StopGradient
"""

rule(*_COPIES.split())(lambda x, *others: x)
rule("ResizeLike")(t.like)
rule("Flatten")(t.matrix)
rule("FlattenToVec")(t.flat)
rule("ExpandDims")(lambda x, dims: t.unsqueeze(x, *sorted(set(dims))))
rule("Squeeze")(lambda x, dims: t.squeeze(x, *sorted(set(dims))))
rule("Shape")(lambda x, axes: t.vector([x.dim(axis) for axis in axes or range(x.ndim)]))
rule("Size")(lambda x: t.scalar(t.count(x), np.int64))
rule("IsEmpty")(lambda x: t.scalar(t.count(x), np.int64) == 0)
rule("HasElements")(lambda *inputs: t.scalar(sum(map(t.count, inputs)), np.int64) > 0)


def _rest(x: Value, others: Sequence[Size]) -> Size:
    """The size that -1 stands for. Sizes that X and the new shape share cancel, which often leaves a number."""
    left, divisors = x.dims, []
    for size, name in zip(others, t.shape_from(others)):
        shared = [i for i, dim in enumerate(t.shape_from(left)) if isinstance(dim, str) and dim == name]
        if shared:
            del left[shared[0]]
        else:
            divisors.append(size)
    return math.prod(left) // t.at_least(math.prod(divisors), 1)


@rule("Reshape")
def reshape(x: Value, sizes: Value | None = None, *, shape: Ints) -> Sequence[Value]:
    wanted = list(shape) if sizes is None else t.sizes_in(sizes)
    old = cast(t.vector(x.dims), np.int64 if sizes is None else sizes.dtype)
    if None in t.shape_from(wanted):  # only the run tells whether a size is 0 or -1
        new = t.vector(wanted)
        kept = t.vector([*x.dims, *[0] * len(wanted)][: len(wanted)]) * np.sign(t.vector([t.count(x)]))
        new = where(new == 0, kept, new)
        rest = t.count(x) // np.maximum(-t.reduce("ReduceProd", new, keepdims=True), 1)
        shown = [size if isinstance(size, int) and size > 0 else None for size in wanted]
        return emit("Reshape", x, where(new < 0, rest, new), allowzero=1, shape=shown), old
    is_rest = [isinstance(size, int) and size == -1 for size in wanted]
    for axis, size in enumerate(t.shape_from(wanted)[: x.ndim]):
        if size == 0 and 0 not in x.shape:  # it keeps X's size, unless X is empty
            elements = 1 if any(is_rest) else t.count(x, 0, axis) * t.count(x, axis + 1)
            wanted[axis] = x.dim(axis) * t.at_most(elements, 1)
    others = [size for size, rest in zip(wanted, is_rest) if not rest]
    return t.reshape(x, [_rest(x, others) if rest else size for size, rest in zip(wanted, is_rest)]), old


@rule("Cast")
def cast_(x: Value, *, to: Any) -> Value:
    dtype = find("Cast")(placeholder((), x.dtype), to=to).dtype
    if dtype.kind == "O" and x.dtype != object:
        raise Unsupported("ONNX writes numbers as text in another format")
    return cast(x, dtype)
