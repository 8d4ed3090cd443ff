"""Every lowering rule. Importing a family registers its rules."""

from operators.cpu import (  # noqa: F401
    batch_norm,
    cells,
    convolution,
    counters,
    dense_updates,
    elementwise,
    gathers,
    joins,
    lookups,
    losses,
    merged_updates,
    moves,
    pooling,
    products,
    sparse_updates,
)
from operators.cpu.lowering import LOWERINGS as LOWERINGS
