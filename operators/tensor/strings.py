"""Tensors of byte strings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators import Array, Text, operator
from operators.core.checks import require
from operators.tensor.casts import as_text


def _each(function: Callable[[bytes], Any], strings: Array, dtype: DTypeLike) -> Array:
    # numpy's own string functions would drop trailing zero bytes.
    return np.fromiter(map(function, strings.flat), dtype, strings.size).reshape(strings.shape)


@operator("StringPrefix", host_only=True)
def string_prefix(strings: Text, *, length: int = 3) -> Array:
    """The first `length` bytes of each string."""
    require(length >= 0, f"'length' is {length}, but cannot be negative")
    return _each(lambda string: string[:length], strings, object)


@operator("StringSuffix", host_only=True)
def string_suffix(strings: Text, *, length: int = 3) -> Array:
    """The last `length` bytes of each string."""
    require(length >= 0, f"'length' is {length}, but cannot be negative")
    return _each(lambda string: string[max(len(string) - length, 0) :], strings, object)


@operator("StringStartsWith", host_only=True)
def string_starts_with(strings: Text, *, prefix: bytes = b"") -> Array:
    """Whether each string begins with `prefix`."""
    return _each(lambda string: string.startswith(prefix), strings, bool)


@operator("StringEndsWith", host_only=True)
def string_ends_with(strings: Text, *, suffix: bytes = b"") -> Array:
    """Whether each string ends with `suffix`."""
    return _each(lambda string: string.endswith(suffix), strings, bool)


@operator("StringEquals", host_only=True)
def string_equals(strings: Text, *, text: bytes = b"") -> Array:
    """Whether each string is `text`."""
    return _each(text.__eq__, strings, bool)


@operator("StringJoin", host_only=True)
def string_join(x: Array, *, delimiter: bytes = b",", axis: int = 0) -> Array:
    """Each row (each column, with `axis` 1) as one string, with `delimiter` after every element."""
    require(x.ndim in (1, 2), f"has {x.ndim} dimensions, but must have 1 or 2", x)
    require(0 <= axis < x.ndim, f"has {x.ndim} dimensions, so there is no axis {axis}", x)
    if x.dtype in (np.uint8, np.int8):  # characters, to Caffe2
        words = np.array([bytes([code]) for code in range(256)], object)[x.astype(np.uint8)]
    else:
        words = x if x.dtype == object else as_text(x, b"%g")
    lines = words[:, None] if x.ndim == 1 else words.T if axis else words
    return np.array([delimiter.join([*line, b""]) for line in lines.tolist()], object)
