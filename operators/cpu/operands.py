"""How the matrices of a product lie in memory, and how they are laid out for the register tile."""

from operators.cpu.native.kernel import shared
from operators.cpu.native.memory import shift
from operators.cpu.native.tile import transpose
from operators.cpu.native.vectors import Pointer, lanes, load, store_whole
from operators.types import Array


@shared
def pack(source: Pointer, step: int, stride: int, depth: int, columns: int, target: Pointer, width: int) -> None:
    """target[k, j] = source[k * step + j * stride], in lines of `width`. Either `step` or `stride` is 1."""
    side = lanes(source)
    if stride == 1:
        for k in range(depth):
            for j in range(0, columns, side):
                store_whole(target, k * width + j, load(source, k * step + j, columns - j))
    else:
        for j in range(0, columns, side):
            for k in range(0, depth, side):
                square = shift(source, j * stride + k)
                transpose(square, stride, columns - j, depth - k, shift(target, k * width + j), width)


def strides_of(matrices: Array) -> list[int]:
    """Between batches, rows and columns, in elements. An axis of length 1 counts as contiguous."""
    steps = [stride // matrices.itemsize if size > 1 else 1 for size, stride in zip(matrices.shape, matrices.strides)]
    return [0, *steps][-3:]
