"""Products with very few columns, such as a model's last layer, which would leave most of a register tile empty."""

from operators.cpu.lowering import Launcher, streaming
from operators.cpu.native.functions import activate
from operators.cpu.native.host import VECTOR_BYTES
from operators.cpu.native.kernel import Kernel, share
from operators.cpu.native.memory import given, shift
from operators.cpu.native.vectors import Pointer, fma, lanes, load, splat, total
from operators.types import Array

_LEAST_EMPTY = 4  # lanes of the tile for each column


@Kernel
def dots(
    part: int, parts: int, scratch: int,
    c: Pointer, a: Pointer, b: Pointer, bias: Pointer, activated: Pointer, activation: int, m: int, n: int, k: int,
) -> None:  # fmt: skip
    rows, side = share(m, part, parts), lanes(c)
    for i in rows:
        for j in range(n):
            row, column, remaining = shift(a, i * k), shift(b, j * k), k
            even = odd = splat(c, 0.0)
            while remaining > 0:
                even, odd = odd, fma(load(row, 0, remaining), load(column, 0, remaining), even)
                row, column, remaining = shift(row, side), shift(column, side), remaining - side
            c[i * n + j] = total(even + odd) + bias[j] if given(bias) else total(even + odd)
    if given(activated):
        activate(shift(c, rows.start * n), shift(activated, rows.start * n), 0, 1, len(rows) * n, activation)


def suits_dots(a: Array, b: Array) -> bool:
    (k, n), side = b.shape, VECTOR_BYTES // b.itemsize
    return n * _LEAST_EMPTY <= side <= k and a.flags.c_contiguous and b.flags.f_contiguous


def launch_dots(
    launcher: Launcher, a: Array, b: Array, c: Array, bias: Array | None, activated: Array | None, activation: int
) -> None:
    (m, k), n = a.shape, b.shape[1]
    launcher.launch(dots, c, a, b, bias, activated, activation, m, n, k, work=n * (streaming(a) + 5 * m))
