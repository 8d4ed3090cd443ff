"""Finds the repeats among a list of ids with a hash table, and adds up their gradients."""

from operators.cpu.native.kernel import shared
from operators.cpu.native.memory import given, shift
from operators.cpu.native.rows import owner_of, row_at
from operators.cpu.native.vectors import Pointer, lanes, load, splat, store

WORDS_PER_ID = 10  # three in each of two lists, and up to four slots
_NEXT, _BAG, _ROW = range(3)


@shared
def list_distinct(mine: Pointer, ids: Pointer, size: int, rows: int, offsets: Pointer, part: int, parts: int) -> int:
    """Lists this part's rows where they first appear, each with its bag and its position. Returns their count.

    A second list follows, which leads from each position to the next one of the same row.
    """
    chain, slots, room, count, bag = shift(mine, 3 * size), shift(mine, 6 * size), 2, 0, 0
    while room < 2 * size:
        room *= 2
    for slot in range(room):
        slots[slot] = -1
    for j in range(size):
        while j >= offsets[bag + 1]:
            bag += 1
        row = row_at(ids, j, rows)
        if owner_of(row, parts) == part:
            slot = (row & 0x7FFFFFFF) * 2654435761 % 2**32 * room >> 32
            while slots[slot] >= 0 and chain[3 * slots[slot] + _ROW] != row:
                slot = (slot + 1) & (room - 1)
            if slots[slot] < 0:
                mine[3 * count], mine[3 * count + 1], mine[3 * count + 2] = row, bag, j
                count += 1
            else:
                chain[3 * slots[slot] + _NEXT] = j
            chain[3 * j + _NEXT], chain[3 * j + _BAG], chain[3 * j + _ROW], slots[slot] = -1, bag, row, j
    return count


@shared
def add_repeats(sums: Pointer, gradient: Pointer, width: int, weights: Pointer, chain: Pointer, j: int) -> bool:
    """If the row at position `j` appears again, sums all of its gradients, in order."""
    if chain[3 * j + _NEXT] < 0:
        return False
    for d in range(width):
        sums[d] = 0
    while j >= 0:
        own, weight = shift(gradient, chain[3 * j + _BAG] * width), splat(sums, weights[j] if given(weights) else 1.0)
        for d in range(0, width, lanes(sums)):
            store(sums, d, width - d, load(sums, d, width - d) + load(own, d, width - d) * weight)
        j = chain[3 * j + _NEXT]
    return True
