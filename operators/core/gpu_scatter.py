"""The reference kernels' sums into rows, in the order in which the CPU adds, so that they repeat bit for bit."""

import math
from typing import Any

import numpy as np

from operators.core.gpu_kernels import BLOCK, C_TYPES, module_of

_MOST_BLOCKS = 4096

# The thread at the start of a run of equal ids adds the whole run.
SOURCE = """
extern "C" __global__ void scatter_add(
    T* target, const T* rows, const i64* sorted_ids, const i64* order, i64 count, i64 width, i64 height) {
  for (i64 cell = i64(blockIdx.x) * BLOCK + threadIdx.x; cell < count * width; cell += i64(gridDim.x) * BLOCK) {
    i64 first = cell / width, column = cell % width, id = sorted_ids[first];
    if (id < 0 || id >= height || (first > 0 && sorted_ids[first - 1] == id)) continue;
    T total = target[id * width + column];
    for (i64 k = first; k < count && sorted_ids[k] == id; ++k) total = T(total + rows[order[k] * width + column]);
    target[id * width + column] = total;
  }
}"""


def scatter_add(target: Any, indices: Any, rows: Any) -> None:
    ids = indices.ravel().astype(np.int64, copy=False)
    width = math.prod(target.shape[1:])
    if rows.size != ids.size * width or not target.flags.c_contiguous:
        raise ValueError(f"{rows.size} values cannot be added to {ids.size} contiguous rows of {width}")
    if rows.size:
        order = np.argsort(ids, kind="stable")
        values = rows.astype(target.dtype, order="C", copy=False)
        kernel = module_of(f"typedef {C_TYPES[target.dtype.name]} T;{SOURCE}").get_function("scatter_add")
        grid = (min(-(-rows.size // BLOCK), _MOST_BLOCKS),)
        kernel(grid, (BLOCK,), (target, values, ids[order], order, *map(np.int64, (ids.size, width, len(target)))))
