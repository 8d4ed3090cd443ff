"""The Mersenne Twister a vector at a time. numpy's takes one word at a time, which would outlast a training step."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from operators.core.types import Array
from workspace.compiler.cpu.compiling import address_of
from workspace.compiler.cpu.llvm import Pointer, Value, constant, loop, select

# MT19937, as Matsumoto and Nishimura define it.
_KEY_WORDS, _MIDDLE, _TWIST = 624, 397, 0x9908B0DF
_LANES = 16  # they divide the key, and are fewer than a word lies behind the last that it depends on


def _generate(in_pairs: bool, sequence: Value, added: Value, out: Value, first: Value, count: Value) -> None:
    """Extends a sequence that begins with the key, and tempers `count` of its words."""
    x, words = Pointer.at(sequence, np.uint32), Pointer.at(out, np.uint32)
    for i in loop(0, added, _LANES):
        y = (x + i).load(_LANES) & 0x80000000 | (x + i + 1).load(_LANES) & 0x7FFFFFFF
        twist = select(y & 1 != 0, constant(_TWIST, np.uint32), 0)
        x[i + _KEY_WORDS] = (x + i + _MIDDLE).load(_LANES) ^ y >> 1 ^ twist
    for i in loop(0, count, _LANES):
        y = (x + first + i).load(_LANES)
        y ^= y >> 11
        y ^= y << 7 & 0x9D2C5680
        y ^= y << 15 & 0xEFC60000
        y ^= y >> 18
        words[i] = y.shuffled([lane ^ in_pairs for lane in range(_LANES)])  # the first of a pair is its high half


@functools.cache
def _kernel(in_pairs: bool) -> Callable[..., int]:
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)(address_of(_generate, in_pairs))


@functools.cache
def knows_the_layout() -> bool:
    """numpy documents the address of a generator's state, but not what lies there."""
    generator = np.random.Generator(np.random.MT19937(0))
    state: Any = generator.bit_generator.state["state"]
    return Twister(generator).state.tolist() == [*state["key"].tolist(), state["pos"]]


class Twister:
    """Advances a generator of numpy's in place. It gives only whole words, and pairs of them."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.generator = generator
        memory = (ctypes.c_uint32 * (_KEY_WORDS + 1)).from_address(generator.bit_generator.ctypes.state_address)
        self.state = np.ctypeslib.as_array(memory)  # the key, and the position in it

    def integers(self, high: int, size: int, dtype: type[np.unsignedinteger[Any]]) -> Array:
        assert high == np.iinfo(dtype).max + 1
        count, position = size * np.dtype(dtype).itemsize // 4, self.state.item(-1)
        added = max(position + count - 1, 0) // _KEY_WORDS * _KEY_WORDS
        sequence, words = np.empty(_KEY_WORDS + added + _LANES, np.uint32), np.empty(count + _LANES, np.uint32)
        sequence[:_KEY_WORDS] = self.state[:-1]
        _kernel(dtype is np.uint64)(sequence.ctypes.data, added, words.ctypes.data, position, count)
        sequence[added + _KEY_WORDS] = position + count - added
        self.state[:] = sequence[added : added + _KEY_WORDS + 1]
        return words[:count].view(dtype)
