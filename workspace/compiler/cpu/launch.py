"""One call of a kernel, `kernel(words, first, last, scratch)`, which does the items from `first` to `last`.

Each output element belongs to one item, so results do not depend on how the items are shared out.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workspace.compiler.ir.loops import Buffer, Work
from workspace.compiler.ir.sizes import Dim

SCRATCH_BYTES = 1 << 24  # of each thread, and mostly never touched
REFUSAL = "the address of the word that a check sets, to one more than its operator's place"


class Kernel(NamedTuple):
    generate: Callable[..., Any]
    settings: tuple[Hashable, ...] = ()


@dataclass(eq=False)
class Launch:
    """A word is a size, a float, REFUSAL, or the address of a buffer or of another kernel.

    `slices` says, of a buffer that is n equal slices, that the i-th n-th of the items touches only the i-th.
    """

    name: str
    work: Work
    kernel: Kernel
    words: Sequence[Any]
    count: Dim
    time: float  # a guess, in nanoseconds
    reads: Sequence[Buffer]
    writes: Sequence[Buffer]
    slices: dict[Buffer, Dim] = field(default_factory=dict)
    most_parts: float = float("inf")  # more would cost much of its speed
    repeats_work: bool = False  # each part does some of the work of all
    once: bool = False

    @property
    def sliced_bytes(self) -> int:
        return sum(buffer.bytes for buffer in self.slices)
