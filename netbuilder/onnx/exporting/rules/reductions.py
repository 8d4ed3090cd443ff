"""Reductions over any axes."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, emit
from operators.core.arrays import placeholder
from operators.math.reductions import Reduction, limits


def _axes(x: Value, over: Reduction) -> Sequence[int]:
    return sorted({axis % x.ndim for axis in over.axes} or range(x.ndim))


def _extreme(kind: str, x: Value, axes: Sequence[int], keepdims: bool = False) -> Value:
    """Of no elements it is the last finite number, where ONNX has an infinity or nothing."""
    y, size = t.reduce(kind, x, axes, keepdims), math.prod(x.dim(axis) for axis in axes)
    if isinstance(size, int) and size:
        return y
    bounds = limits(placeholder((), x.dtype))
    return where(t.scalar(size, np.int64) > 0, y, bounds.min if kind == "ReduceMax" else bounds.max)


def _declare(name: str, reduce: Callable[[Value, Sequence[int], bool], Value]) -> None:
    rule(name)(lambda x, over: reduce(x, _axes(x, over), over.keepdims))


_declare("ReduceSum", t.total)
_declare("ReduceMean", t.mean)
_declare("ReduceMax", functools.partial(_extreme, "ReduceMax"))
_declare("ReduceMin", functools.partial(_extreme, "ReduceMin"))
rule("ArgMax")(lambda x, axis, keepdims: emit("ArgMax", x, axis=axis, keepdims=int(keepdims)))
rule("ArgMin")(lambda x, axis, keepdims: emit("ArgMin", x, axis=axis, keepdims=int(keepdims)))
