"""Ufuncs, with only the keywords, methods and dtypes that CuPy's have."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import calls, indexing
from .arrays import ndarray
from .machine import GpuFault

_WIDE_INTEGERS = ("int32", "int64", "uint32", "uint64")
_AT_DTYPES = {
    "add": (*_WIDE_INTEGERS, "float16", "float32", "float64"),
    "subtract": ("int32", "uint32"),
    "maximum": (*_WIDE_INTEGERS, "float32", "float64"),
    "minimum": (*_WIDE_INTEGERS, "float32", "float64"),
    "bitwise_and": _WIDE_INTEGERS,
    "bitwise_or": _WIDE_INTEGERS,
    "bitwise_xor": _WIDE_INTEGERS,
}
_REDUCTIONS = {"add": ("sum", "cumsum"), "multiply": ("prod", "cumprod")}
_ATOMICS = {"maximum": np.fmax, "minimum": np.fmin}  # CuPy's atomicMax and atomicMin pass over NaN.


def _fmod(a: Any, b: Any, *out: Any, **options: Any) -> Any:
    """CuPy takes integers through float64."""
    if (dtype := np.result_type(a, b)).kind == "f":
        return np.fmod(a, b, *out, **options)
    return np.positive(np.nan_to_num(np.fmod(a, b, dtype=np.float64)).astype(dtype), *out, **options)


def _remainder(a: Any, b: Any, *out: Any, **options: Any) -> Any:
    """CuPy rounds a quotient of floats before it takes the floor."""
    if np.result_type(a, b).kind != "f":
        return np.remainder(a, b, *out, **options)
    return np.subtract(a, np.floor(np.divide(a, b)) * b, *out, **options)


def _floor_divide(a: Any, b: Any, *out: Any, **options: Any) -> Any:
    if np.result_type(a, b).kind != "f":
        return np.floor_divide(a, b, *out, **options)
    return np.floor(np.divide(a, b), *out, **options)


_UNLIKE_NUMPY = {"fmod": _fmod, "remainder": _remainder, "floor_divide": _floor_divide}


class ufunc:
    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        self.name = self.__name__ = name or function.__name__
        self._function = _UNLIKE_NUMPY.get(self.name, function)
        self.nin = getattr(function, "nin", 1)
        self.nout = getattr(function, "nout", 1)

    def __repr__(self) -> str:
        return f"<ufunc 'cupy_{self.name}'>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if unknown := kwargs.keys() - {"out", "dtype", "casting"}:
            raise TypeError(f"Wrong arguments {sorted(unknown)}: CuPy's {self.name} takes out, dtype and casting only")
        for operand in args[: self.nin]:
            calls.require_device(operand, f"an operand of {self.name}", scalar_too=self.name != "matmul")
        kwargs = {name: value for name, value in kwargs.items() if value is not None}
        out = kwargs.get("out", args[self.nin :])
        outputs = [array for array in (out if isinstance(out, tuple) else [out]) if array is not None]
        for output in outputs:
            calls.require_device(output, f"the output of {self.name}")
        return calls.call(self.name, self._function, args, kwargs, outputs)

    def at(self, a: ndarray, indices: Any, b: Any = None) -> None:
        what = f"{self.name}.at"
        if self.name not in _AT_DTYPES:
            raise NotImplementedError(f"CuPy does not support {what}")
        calls.require_device(a, f"the target of {what}")
        if a.dtype.name not in _AT_DTYPES[self.name]:
            raise TypeError(f"CuPy's {what} only supports {', '.join(_AT_DTYPES[self.name])}, not {a.dtype}")
        index, _ = indexing.prepare(indices)
        if index[-1] is Ellipsis:
            index = index[:-1]  # Keeps numpy on its fast path.
        atomic = _ATOMICS.get(self.name, self._function)
        with indexing.indices_in_range(what):
            calls.call(what, atomic.at, (a, index, indexing.scattered_values(b, a.dtype)), {}, [a])

    def _reduction(self, array: ndarray, method: str) -> Callable[..., ndarray]:
        if self.name not in _REDUCTIONS:
            raise NotImplementedError(f"CuPy does not support {self.name}.{method}")
        calls.require_device(array, f"the operand of {self.name}.{method}")
        return getattr(array, _REDUCTIONS[self.name][method == "accumulate"])

    def reduce(self, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
        return self._reduction(array, "reduce")(axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> ndarray:
        return self._reduction(array, "accumulate")(axis=axis, dtype=dtype, out=out)

    def reduceat(self, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> ndarray:
        if self.name == "add":
            raise GpuFault("CuPy's add.reduceat subtracts cumulative sums, which loses precision: use a segment sum")
        raise NotImplementedError(f"CuPy does not support {self.name}.reduceat")

    def outer(self, A: ndarray, B: ndarray, **kwargs: Any) -> ndarray:
        calls.require_device(A, f"an operand of {self.name}.outer")
        calls.require_device(B, f"an operand of {self.name}.outer")
        return self(A.reshape(A.shape + (1,) * B.ndim), B, **kwargs)


def from_formula(name: str, formula: Callable[[np.ndarray], np.ndarray]) -> ufunc:
    """A float ufunc of one operand that numpy lacks. Like CuPy's special functions, it has no float16 loop."""

    def compute(x: Any, out: np.ndarray | None = None) -> np.ndarray:
        result = np.asarray(formula(np.asarray(x, np.float64))).astype(np.promote_types(np.asarray(x).dtype, "f4"))
        if out is None:
            return result
        np.copyto(out, result)
        return out

    return ufunc(compute, name)
