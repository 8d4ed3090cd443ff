"""Turns the Mersenne Twister's 32-bit words into the very numbers that Caffe2 makes of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators import Array, Context
from operators.core.stand_ins import primitive
from operators.core.types import Shape

_FRACTION_BITS, _DOUBLE_BITS = 24, 53
_CHUNK = 1 << 16  # temporaries stay in the cache, however large the table


def fill(context: Context, flat: Array, draw: Callable[..., Array], *parameters: Any) -> None:
    for start in range(0, flat.size, _CHUNK):
        part = flat[start : start + _CHUNK]
        part[...] = context.xp.asarray(draw(context, part.size, *parameters))


@primitive
def drawn(context: Context, shape: Shape, dtype: DTypeLike, draw: Callable[..., Array], *parameters: Any) -> Array:
    """A tensor of what `draw`, one of the functions below, gives."""
    y = context.empty(shape, dtype)
    fill(context, y.reshape(-1), draw, *parameters)
    return y


def skip(context: Context, count: int, draw: Callable[..., Array], *parameters: Any) -> None:
    for start in range(0, count, _CHUNK):
        draw(context, min(_CHUNK, count - start), *parameters)


def _words(context: Context, count: int) -> Array:
    return context.random.integers(2**32, size=count, dtype=np.uint32)


def uniform(context: Context, count: int, low: float = 0.0, high: float = 1.0) -> Array:
    """float32 in [low, high), from the low 24 bits of each word."""
    words = _words(context, count)
    words &= 2**_FRACTION_BITS - 1
    fractions = words.view(np.int32).astype(np.float32)
    fractions *= 2.0**-_FRACTION_BITS
    fractions *= np.float32(high) - np.float32(low)
    fractions += np.float32(low)
    return fractions


def chance(context: Context, count: int, probability: float) -> Array:
    """bool, from the low 53 bits of each pair of words."""
    draws = context.random.integers(2**64, size=count, dtype=np.uint64)
    draws &= 2**_DOUBLE_BITS - 1
    return draws < int(probability * 2**_DOUBLE_BITS)


def normal(context: Context, count: int, mean: float, std: float) -> Array:
    """float32, by the Box-Muller transform. It makes pairs, and a number left over opens the next call."""
    spare = context.state.get("spare normal", np.empty(0, np.float32))
    fractions = uniform(context, (count - spare.size + 1) // 2 * 2)
    angle, radius = fractions[::2] * (2 * np.pi), np.sqrt(-2 * np.log(1 - fractions[1::2]))
    numbers = np.concatenate([spare, np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1).ravel()])
    context.state["spare normal"] = numbers[count:].copy()
    return numbers[:count] * std + mean


def whole(context: Context, count: int, low: int, high: int) -> Array:
    """int64 in [low, high], as remainders. Beyond int32, a span of 2³² or more takes two words for each number."""
    span = high - low + 1
    if span < 2**32 or -(2**31) <= low <= high < 2**31:
        return _words(context, count).astype(np.int64) % span + low
    words = _words(context, 2 * count).astype(np.uint64)
    wide = words[::2] << 32 | words[1::2]
    return (wide % span if span < 2**64 else wide).view(np.int64) + low
