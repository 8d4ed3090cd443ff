"""The types and shapes that a net declares for its inputs, as an imported one does. They are arguments of the net."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.core.errors import NetError
from operators.proto.caffe2_pb2 import NetDef

_PREFIX = "input_type:"


class Declared(NamedTuple):
    """A name or None in the shape is a size that is left open. Equal names mean equal sizes."""

    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...]


def declare_input(net: NetDef, name: str, dtype: np.dtype[Any], shape: Sequence[int | str | None]) -> None:
    words = [dtype.name, *("" if size is None else str(size) for size in shape)]
    net.arg.add(name=_PREFIX + name, strings=[word.encode() for word in words])


def declared_inputs(net: NetDef) -> dict[str, Declared]:
    found = {}
    for argument in net.arg:
        if argument.name.startswith(_PREFIX):
            try:
                dtype, *sizes = (word.decode() for word in argument.strings)
                shape = tuple(int(size) if size.isdecimal() else size or None for size in sizes)
                found[argument.name.removeprefix(_PREFIX)] = Declared(np.dtype(dtype), shape)
            except (TypeError, ValueError):
                raise NetError(f"the net's argument '{argument.name}' must list a type and then sizes") from None
    return found
