"""The arrays that --input stands for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from netbuilder.command_line.models import Model
from netbuilder.command_line.parser import Input
from operators.core.arrays import allocate
from operators.core.checks import require
from operators.core.errors import BadInput, NetError, nearest
from operators.core.files.reading import open_to_read, unreadable
from operators.core.nets import read_from_outside
from operators.core.nets.declarations import Declared, declared_inputs
from operators.core.tensor_protos import DATA_TYPES, storable
from operators.core.types import Array, Shape

Maker = Callable[[Shape, np.dtype[Any]], Array]

_DTYPES = {dtype.name: dtype for dtype in DATA_TYPES if dtype.kind != "O"}
_BATCH = 2  # of a made-up input; 1 would be taken for an axis to squeeze or to broadcast


def read_array(path: str) -> Array:
    with open_to_read(path) as file:
        if file.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
            raise unreadable(path, "it is not a .npy file: write it with numpy.save")
    try:  # mapping it checks the declared size against the file before any memory is taken
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        require(mapped.itemsize or not mapped.size, f"it declares {mapped.size:,} elements of no bytes each")
        return storable(np.array(mapped))
    except BadInput as problem:
        raise unreadable(path, problem) from None
    except Exception as error:  # numpy's header parser lets several kinds through
        raise unreadable(path, f"it is truncated or damaged, or holds Python objects ({str(error)[:120]})") from None


def made_up(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Floats from 0 to 1, the same at each call, or else zeros, which are valid ids."""
    array = allocate(shape, dtype)
    array[...] = np.random.default_rng(list(shape)).random(shape, np.float32) if dtype.kind == "f" else 0
    return array


def _as_declared(name: str, array: Array, declared: Declared) -> Array:
    """numpy saves float64 and int64 unless it is told otherwise, so numbers are converted."""
    if array.ndim != len(declared.shape):
        raise NetError(f"the input '{name}' has {array.ndim} axes, but the model takes {len(declared.shape)}")
    try:
        converted = array.astype(declared.dtype, casting="same_kind", copy=False)
    except TypeError:
        raise NetError(f"the input '{name}' is {array.dtype}, but the model takes {declared.dtype}") from None
    if declared.dtype.kind in "iu" and converted is not array and not np.array_equal(converted, array):
        raise NetError(f"the input '{name}' holds numbers that do not fit the model's {declared.dtype}")
    return converted


def _value(given: Input, make: Maker, declared: Declared | None) -> Array:
    if given.path is not None:
        return read_array(given.path)
    dtype = given.dtype or ("float32" if declared is None else declared.dtype.name)
    if dtype not in _DTYPES:
        raise NetError(f"the type of '{given.name}' is {dtype}, but must be one of {', '.join(_DTYPES)}")
    try:
        return make(given.shape, _DTYPES[dtype])
    except ValueError:
        raise NetError(f"the shape of '{given.name}' is too large") from None


def arrays_for(model: Model, given: Sequence[Input], make: Maker = made_up) -> dict[str, Array]:
    """An input without a name is the model's next one."""
    known = [*read_from_outside(model.predict.op), *model.predict.external_input]
    named = [each.name for each in given if each.name is not None]
    free = iter(name for name in model.inputs() if name not in named)
    arrays, declared = dict[str, Array](), declared_inputs(model.predict)
    for each in given:
        name = each.name or next(free, None)
        if name is None:
            raise NetError(f"the model has no further input for '{each.path}': name it, as in NAME={each.path}")
        if name not in known:
            hint = nearest(name, known) or f" Its inputs are {', '.join(model.inputs()[:8]) or 'all filled in'}."
            raise NetError(f"the model has no input '{name}'.{hint}")
        if name in arrays:
            raise NetError(f"the input '{name}' is given twice")
        arrays[name] = _value(each, make, declared.get(name))
        if name in declared:
            arrays[name] = _as_declared(name, arrays[name], declared[name])
    return arrays


def examples_for(model: Model, given: Sequence[Input], make: Maker = made_up) -> dict[str, Array]:
    """As `arrays_for`. An input that is not given has its declared shape, if no size but the batch's is open."""
    arrays = arrays_for(model, given, make)
    inputs = declared_inputs(model.predict)
    sizes = {
        size: n for name in inputs.keys() & arrays.keys() for size, n in zip(inputs[name].shape, arrays[name].shape)
    }
    for name, declared in inputs.items():
        shape: Any = [sizes.get(size, size) if isinstance(size, str) else size for size in declared.shape]
        shape[:1] = [size if isinstance(size, int) else _BATCH for size in shape[:1]]
        if name not in arrays and declared.dtype.name in _DTYPES and all(isinstance(size, int) for size in shape):
            arrays[name] = _value(Input(name, None, tuple(shape)), make, declared)
    return arrays


def check_all_given(model: Model, arrays: dict[str, Array], form: str) -> None:
    """What looks like a placeholder may be a real constant, so it counts only if no input is given at all."""
    filled = {name for op in model.init.op for name in op.output} if arrays else set()
    if missing := [name for name in model.inputs() if name not in arrays and name not in filled]:
        more = f" and {len(missing) - 1} more blobs, unless an init net fills them" if missing[1:] else ""
        raise NetError(f"the model needs '{missing[0]}'{more}: add --input {missing[0]}{form}")
