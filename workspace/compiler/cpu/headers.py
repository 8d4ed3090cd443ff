"""Asks many numpy arrays at once for their form and their address.

Asking each of a thousand arrays takes Python as long as a small model's update. So a kernel reads their headers, whose
layout (PyArrayObject_fields) is part of numpy's ABI.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from operators.core.types import Array
from workspace.compiler.cpu.compiling import address_of
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, as_long_as, constant, loop, when

_TYPE, _DATA, _RANK, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(-1, 7)  # in words, after Python's own header
_CONTIGUOUS_AND_WRITEABLE = 0x0401
_PLAIN = id(np.ndarray), id(np.dtype(np.float32)), id(np.dtype(np.float64))


def _header(objects: Value, position: Value) -> Pointer:
    return Pointer.at(Pointer.at(objects)[position] + object.__basicsize__)


def _c_int(header: Pointer, field: int) -> Value:
    return (header + field).of(np.intc).load().to(np.int64)


def _judge(objects: Value, count: Value, length: Value, ndarray: Value, single: Value, double: Value) -> Value:
    """It reads a field only after the tests that show that it exists."""
    position, is_plain = Variable(0), Variable(constant(True, bool))
    with as_long_as(lambda: is_plain.value & (position.value < count)):
        own, first = _header(objects, position.value), _header(objects, position.value % length)
        is_plain.value = own[_TYPE] == ndarray
        with when(is_plain.value):
            is_plain.value = (
                ((own[_DTYPE] == single) | (own[_DTYPE] == double))
                & (own[_DTYPE] == first[_DTYPE])
                & (_c_int(own, _FLAGS) & _CONTIGUOUS_AND_WRITEABLE == _CONTIGUOUS_AND_WRITEABLE)
                & (_c_int(own, _RANK) == _c_int(first, _RANK))
            )
        with when(is_plain.value):
            for axis in loop(0, _c_int(own, _RANK)):
                is_plain.value &= Pointer.at(own[_SHAPE])[axis] == Pointer.at(first[_SHAPE])[axis]
        position.value += 1
    return is_plain.value


def _locate(objects: Value, count: Value, addresses: Value) -> None:
    for position in loop(0, count):
        Pointer.at(addresses)[position] = _header(objects, position)[_DATA]


@functools.cache
def _with_the_gil(generate: Callable[..., Any]) -> Callable[..., int]:
    return ctypes.PYFUNCTYPE(*[ctypes.c_int64] * (1 + generate.__code__.co_argcount))(address_of(generate))


def are_plain(columns: Sequence[Sequence[Any]]) -> bool:
    """Whether equally long lists hold only writeable, contiguous float32 and float64, alike at each position."""
    objects = np.fromiter(chain(*columns), object)
    return bool(_with_the_gil(_judge)(objects.ctypes.data, len(objects), len(columns[0]), *_PLAIN))


def addresses_of(columns: Sequence[Sequence[Array]]) -> Array:
    """Of the first element of each array, one list after another."""
    objects = np.fromiter(chain(*columns), object)
    addresses = np.empty(len(objects), np.int64)
    _with_the_gil(_locate)(objects.ctypes.data, len(objects), addresses.ctypes.data)
    return addresses
