"""The lists that `netbuilder.functional` is given: checked whole before anything changes, and then updated."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np

from operators.core.arrays import describe, is_array, namespace
from operators.core.errors import NetError
from operators.core.interruptions import setting_up
from operators.core.primitives import segment_sum
from operators.core.types import Array
from operators.cuda.runtime import gpu_holding, place_name
from operators.optim.rules import working_dtype

_WRONG_STEP = "each of state_steps must be a number, or a numpy array that holds one"


@functools.cache
def _on_host() -> ModuleType:
    with setting_up():
        from workspace.compiler import update_lists  # it loads LLVM

    return update_lists


@functools.cache
def _on_gpu() -> ModuleType:
    with setting_up():
        from workspace.compiler.cuda import update_lists

    return update_lists


def _need(condition: object, problem: str) -> None:
    if not condition:
        raise NetError(problem)


def _listed(name: str, items: Any, count: int | None = None) -> list[Any]:
    _need(not is_array(items) and hasattr(items, "__iter__"), f"{name} is {describe(items)}, but must be a list")
    listed = list(items)
    _need(count in (None, len(listed)), f"{name} has {len(listed)} items, but params has {count}")
    return listed


def _check_place(name: str, x: Any, param: Array) -> None:
    _need(is_array(x), f"{name} is {describe(x)}, but must be a numpy or CuPy array")
    found, wanted = gpu_holding(x), gpu_holding(param)
    _need(found == wanted, f"{name} is on {place_name(found)}, but its parameter is on {place_name(wanted)}")


def _check_beside(name: str, x: Any, param: Array, shape: tuple[int, ...]) -> None:
    _check_place(name, x, param)
    fits = x.shape == shape and x.dtype in (param.dtype, working_dtype(param))
    _need(fits, f"{name} is {describe(x)}, but must be {param.dtype.name}{list(shape)}")


def _check_pair(name: str, pair: Sequence[Any], param: Array) -> None:
    _need(len(pair) == 2 and param.ndim, f"{name} must be an array, or the (indices, values) of a table's rows")
    indices, values = pair
    _check_place(f"{name}[0]", indices, param)
    _need(indices.dtype.kind in "iu", f"{name}[0] is {describe(indices)}, but indices must be integers")
    _check_beside(f"{name}[1]", values, param, indices.shape + param.shape[1:])
    if not indices.size:
        return
    for index in indices.min().item(), indices.max().item():
        _need(0 <= index < len(param), f"{name} names row {index}, but its parameter has {len(param)} rows")


def _on(gpu: int | None, array: Array) -> contextlib.AbstractContextManager[Any]:
    return contextlib.nullcontext() if gpu is None else namespace(array).cuda.Device(gpu)


class Steps:
    """A number is the step's own, from 1. An array counts the steps that are done, and is advanced."""

    def __init__(self, state_steps: Any, count: int) -> None:
        given = _listed("state_steps", state_steps, count)
        known = all(issubclass(kind, (Real, np.ndarray)) for kind in set(map(type, given)))
        _need(known, _WRONG_STEP)
        try:
            self.numbers: list[float] = [x.item() + 1 if isinstance(x, np.ndarray) else float(x) for x in given]
            lowest = min(self.numbers, default=1)
        except (TypeError, ValueError):
            raise NetError(_WRONG_STEP) from None
        _need(lowest >= 1, f"state_steps gives step {lowest:g}, but the first is 1 (or an array that holds 0)")
        self._counters = [pair for pair in zip(given, self.numbers) if isinstance(pair[0], np.ndarray)]
        _need(all(counter.flags.writeable for counter, _ in self._counters), "state_steps is read-only")

    def advance(self) -> None:
        for counter, number in self._counters:
            counter.fill(number)


class ArrayLists:
    """`state` maps a kernel's name for a list to the caller's name and the list. Those in `may_start` may hold None."""

    def __init__(self, params: Any, grads: Any, state: Mapping[str, tuple[str, Any]], may_start: str = "") -> None:
        self.params = _listed("params", params)
        self._grads = _listed("grads", grads, len(self.params))
        self.written = {"param": self.params} | {
            key: _listed(name, items, len(self.params)) for key, (name, items) in state.items()
        }
        self._plain = bool(self.params) and _on_host().are_plain([*self.written.values(), self._grads])
        self.sparse = [not self._plain and isinstance(grad, (tuple, list)) for grad in self._grads]
        names = {"param": "params"} | {key: name for key, (name, _) in state.items()}
        if not self._plain:
            for position in range(len(self.params)):
                self._check(position, names, may_start)
        distinct = set(map(id, chain(*self.written.values())))
        _need(len(distinct) == len(self.params) * len(self.written), "one array is given twice as a parameter or state")

    def _check(self, position: int, names: Mapping[str, str], may_start: str) -> None:
        param, grad = self.params[position], self._grads[position]
        fits = is_array(param) and param.dtype.kind == "f" and param.itemsize <= 8
        _need(fits, f"params[{position}] is {describe(param)}, but must be a numpy or CuPy array of floats")
        with _on(gpu_holding(param), param):
            for key, column in self.written.items():
                if key == may_start and column[position] is None:
                    column[position] = namespace(param).zeros(param.shape, working_dtype(param))
                name = f"{names[key]}[{position}]"
                _check_beside(name, column[position], param, param.shape)
                _need(getattr(column[position].flags, "writeable", True), f"{name} is read-only")
            if self.sparse[position]:
                _check_pair(f"grads[{position}]", grad, param)
            else:
                _check_beside(f"grads[{position}]", grad, param, param.shape)

    def refuse_sparse(self, **settings: object) -> None:
        for name, value in settings.items():
            if value and any(self.sparse):
                raise NetError(f"grads[{self.sparse.index(True)}] is sparse, so {name} must be off")

    def update(self, rule: str, *, every_row: bool = False, **numbers: Any) -> None:
        """Runs the kernel `rule`. A sparse gradient reaches only the rows that it names, unless `every_row`."""
        if self._plain:
            return _on_host().update(rule, self.written | {"grad": self._grads}, numbers)
        places = [gpu_holding(param) for param in self.params]
        for gpu in dict.fromkeys(places):
            positions = [i for i, place in enumerate(places) if place == gpu]
            own = {name: [x[i] for i in positions] if isinstance(x, list) else x for name, x in numbers.items()}
            with _on(gpu, self.params[positions[0]]), self._staged(positions, every_row) as arrays:
                (_on_host() if gpu is None else _on_gpu()).update(rule, arrays, own)

    @contextlib.contextmanager
    def _staged(self, positions: list[int], every_row: bool) -> Iterator[dict[str, list[Array]]]:
        """Arrays as the kernels take them. Chosen rows, float16 and strided views are copied, and written back."""
        arrays: dict[str, list[Array]] = {name: [] for name in (*self.written, "grad")}
        copies = []
        for position in positions:
            dtype = working_dtype(self.params[position])
            rows, grad = self._gradient(position, every_row)
            arrays["grad"].append(grad.astype(dtype, order="C", copy=False))
            for name, column in self.written.items():
                whole = column[position]
                arrays[name].append((whole if rows is ... else whole[rows]).astype(dtype, order="C", copy=False))
                if arrays[name][-1] is not whole:
                    copies.append((whole, rows, arrays[name][-1]))
        yield arrays
        for whole, rows, updated in copies:
            whole[rows] = updated.astype(whole.dtype, copy=False)

    def _gradient(self, position: int, every_row: bool) -> tuple[Any, Array]:
        """The rows to update, and their gradient with repeats summed."""
        param, grad = self.params[position], self._grads[position]
        if not self.sparse[position]:
            return ..., grad
        ids = grad[0].ravel().astype(np.int64, copy=False)
        values = grad[1].astype(working_dtype(param), copy=False).reshape(ids.size, *param.shape[1:])
        if every_row:
            return ..., segment_sum(values, ids, len(param))
        rows, segments = np.unique(ids, return_inverse=True) if ids.size else (ids, ids)
        return rows, segment_sum(values, segments, len(rows))
