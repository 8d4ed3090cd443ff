"""Transforms of feature columns, each column with parameters of its own."""

from dataclasses import dataclass

import numpy as np

from operators import Array, Floats, Real, operator
from operators.core.arrays import as_matrix, namespace
from operators.core.checks import check_rank, check_size, require
from operators.math.declare import IN_PLACE
from operators.math.functions import reshaped

_LEAST_BASE = 1e-6


@operator("BatchBoxCox", in_place=IN_PLACE, ignores=("min_block_size", "naive"))
def batch_box_cox(x: Real, powers: Real, shifts: Real) -> Array:
    """Y = ((X + shift)^power - 1) / power for each column, or ln(X + shift) where the power is 0."""
    check_rank(x, 1, or_more=True)
    rows = as_matrix(x)
    powers, shifts = reshaped(powers, rows.shape[1:]), reshaped(shifts, rows.shape[1:])
    logs = np.log(np.maximum(rows + shifts, _LEAST_BASE))
    return np.where(powers == 0, logs, np.expm1(powers * logs) / powers).reshape(x.shape)


@dataclass(frozen=True)
class Pieces:
    bounds: Floats = ()
    slopes: Floats = ()
    intercepts: Floats = ()

    def tables(self, x: Array, inputs: tuple[Array, ...], functions: int) -> list[Array]:
        """The bounds, slopes and intercepts, with a row for each function."""
        arguments = self.bounds, self.slopes, self.intercepts
        require(
            len(inputs) == 3 and not any(arguments) if inputs else all(arguments),
            "give all of 'bounds', 'slopes' and 'intercepts', either as arguments or as inputs",
        )
        bounds, slopes, intercepts = inputs or (namespace(x).asarray(values, x.dtype) for values in arguments)
        check_size(intercepts, slopes.size)
        require(
            0 < functions == bounds.size - slopes.size and slopes.size and slopes.size % functions == 0,
            f"{bounds.size} bounds and {slopes.size} slopes do not make {functions} functions of equally many pieces",
        )
        tables = [table.reshape(functions, -1) for table in (bounds, slopes, intercepts)]
        require(bool((tables[0][:, :-1] <= tables[0][:, 1:]).all()), "each function's bounds must be in rising order")
        return tables


def _piecewise(x: Array, bounds: Array, slopes: Array, intercepts: Array) -> Array:
    piece = np.searchsorted(bounds[1:-1], x)
    return slopes[piece] * np.minimum(np.maximum(x, bounds[0]), bounds[-1]) + intercepts[piece]


@operator("PiecewiseLinearTransform", ignores=("pieces",))
def piecewise_linear_transform(x: Real, *tables: Real, binary: bool = False, given: Pieces) -> Array:
    """A piecewise linear function of each column. With `binary`, of the last one alone; the first gets 1 minus that."""
    require(x.ndim == 2 or (binary and x.ndim == 1), f"has {x.ndim} dimensions, but must have 2", x)
    columns = as_matrix(x).T
    if binary:
        require(columns.shape[0] in (1, 2), f"has {columns.shape[0]} columns, but with binary=1 it must have 1 or 2", x)
    chosen = columns[-1:] if binary else columns
    results = list(map(_piecewise, chosen, *given.tables(x, tables, chosen.shape[0])))
    if len(results) < columns.shape[0]:
        results.insert(0, 1 - results[0])
    return np.stack(results, axis=1).reshape(x.shape)
