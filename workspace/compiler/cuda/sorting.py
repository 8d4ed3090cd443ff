"""A stable merge sort of a walk's ids, which brings the repeats of each together in their original order.

In each pass every id finds its own new place, by a binary search in each of the runs that are merged with its own.
So no thread waits for another, skew costs nothing, and the passes of all tables share their launches.
"""

from typing import NamedTuple

from workspace.compiler.cuda.jobs import Job
from workspace.compiler.cuda.nests import job_of_nest
from workspace.compiler.ir.loops import WORD, Access, Affine, Buffer, Expr, Nest, Walk, Work
from workspace.compiler.ir.sizes import hint

_FIRST_WAYS, _WAYS = 64, 4
_ALL = 1 << 40  # ways of the last pass, so that the same passes serve more ids than were planned for

_PASS = """
const i64 *ids = (i64*)w[0], *places = (i64*)w[1], count = w[4], length = w[5], merged = w[6];
EACH(i, count, 1) {
  i64 id = ids[i], begin = i / merged * merged, end = min(begin + merged, count), rank = begin;
  for (i64 first = begin; first < end; first += length) {
    i64 low = first, high = min(first + length, end);
    if (low <= i && i < high) low = high = i;
    while (low < high) {
      i64 middle = (low + high) / 2;
      if (ids[middle] < id + (first < i)) low = middle + 1; else high = middle;
    }
    rank += low - first;
  }
  ((i64*)w[2])[rank] = id, ((i64*)w[3])[rank] = places ? places[i] : i;
}"""


class Sorted(NamedTuple):
    ids: Buffer
    places: Buffer  # where each stood


def _lengths_of_runs(count: int) -> list[int]:
    lengths = [1]
    while (length := max(lengths[-1] * _WAYS, _FIRST_WAYS)) < count or len(lengths) < 2:
        lengths.append(length)
    return lengths


class Sorter:
    """Walks over the same ids share one sort, for as long as nothing changes the ids."""

    def __init__(self) -> None:
        self._done: list[tuple[Job, Sorted]] = []

    def forget(self, changed: list[Buffer]) -> None:
        self._done = [done for done in self._done if not any(buffer in changed for buffer in done[0].reads)]

    def sort(self, walk: Walk) -> tuple[list[Job], Sorted]:
        count, id = walk.position.extent, Expr("cast", [walk.id], WORD)
        one, other = (Sorted(Buffer(count, WORD), Buffer(count, WORD)) for _ in range(2))
        marks = Work(origin=walk.origin, once=walk.once)
        listing = job_of_nest(
            Nest([walk.position], [(Access(one.ids, Affine.of(walk.position)), id)], origin=walk.origin, once=walk.once)
        )
        for earlier, result in self._done:
            if _form(earlier) == _form(listing):
                return [], result
        jobs, lengths = [listing], _lengths_of_runs(hint(count))
        for length, merged in zip(lengths, [*lengths[1:], _ALL]):
            words = [one.ids, one.places if length > 1 else 0, *other, count, length, merged]
            jobs.append(Job("sort", marks, _PASS, words, count, one, other))
            one, other = other, one
        self._done.append((listing, one))
        return jobs, one


def _form(listing: Job) -> tuple[object, ...]:
    words = (getattr(word, "text", word) for word in listing.words if word is not listing.writes[0])
    return listing.text, *words
