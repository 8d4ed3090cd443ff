"""Restoring a blob whose rows are divided otherwise than when it was saved. A rank holds only the rows it wants."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from netbuilder.files.array_file import ArrayFile
from netbuilder.files.checkpoint.restoring import Change, install
from operators.core.arrays import allocate, describe
from operators.core.errors import BadInput
from workspace.current import current


class Stored(NamedTuple):
    """A blob in one rank's file."""

    part: int
    name: str
    rows: Sequence[int] | None  # the first, the end, and how many the whole blob has; None if this is all of it


def row_changes(
    name: str, wanted: tuple[range, int] | None, blocks: Sequence[Stored], file_of: Callable[[int], ArrayFile]
) -> list[Change]:
    """`wanted` gives this rank's rows and how many there are in all. None wants them all."""
    if blocks[0].rows is None:
        entry = file_of(blocks[0].part).entries.get(blocks[0].name)
        total = entry.shape[0] if entry and entry.shape else 0
    else:
        total = blocks[0].rows[2]
    own, expected = wanted or (range(total), total)
    if total != expected:
        raise BadInput(f"its '{blocks[0].name}' has {total} rows, but the model's has {expected}")
    held = current().create_blob(name).read()
    target, changes, reached = held, list[Change](), own.start
    for block in blocks:
        first, end, _ = block.rows or (0, total, total)
        if not first <= reached < min(end, own.stop):
            continue
        file = file_of(block.part)
        if (entry := file.entries.get(block.name)) is None or entry.shape[:1] != (end - first,):
            raise BadInput(f"its manifest does not match '{file.path}'")
        shape = len(own), *entry.shape[1:]
        target = allocate(shape, entry.dtype) if target is None else target
        if (getattr(target, "shape", None), getattr(target, "dtype", None)) != (shape, entry.dtype):
            raise BadInput(
                f"its '{block.name}' gives {entry.dtype}{list(shape)}, but the model's is {describe(target)}"
            )
        file.verify([block.name])
        rows, skipped = target[reached - own.start : end - own.start], (reached - first) * math.prod(shape[1:])
        changes.append(functools.partial(file.read_into, block.name, rows, skipped))
        reached += len(rows)
    if reached < own.stop:
        raise BadInput(f"it lacks row {reached} of '{blocks[0].name}'")
    return changes if target is held else [*changes, functools.partial(install, current(), name, target)]
