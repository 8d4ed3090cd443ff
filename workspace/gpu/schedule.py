"""Sorts a net's steps into batches: operators of one kind that can share their launches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from operators.core.nets import hazards
from workspace.gpu.lowerings import LOWERINGS
from workspace.interpreter import Step

Unit = tuple[Step, ...]  # one step, or two that are fused
Kind = tuple[tuple[str, ...], int | None]  # the operators' names, and the GPU of their tuned form


@dataclass(eq=False)
class Batch:
    kind: Kind | None  # None for a step that stays by itself
    units: list[Unit] = field(default_factory=list)


def names_of(unit: Unit) -> tuple[str, ...]:
    return tuple(step.node.operator.name for step in unit)


def _fuses(first: Step, second: Step) -> bool:
    alike = first.node.gpu is not None and first.node.gpu == second.node.gpu
    return alike and names_of((first, second)) in LOWERINGS and second.reads == first.writes


def _units(steps: Sequence[Step]) -> Iterator[Unit]:
    position = 0
    while position < len(steps):
        pair = tuple(steps[position : position + 2])
        unit = pair if len(pair) == 2 and _fuses(*pair) else pair[:1]
        yield unit
        position += len(unit)


def _kind_of(unit: Unit) -> Kind | None:
    gpu = unit[0].node.gpu
    if names_of(unit) == ("NCCLAllreduce",):  # were they not batched, the updates between them could not be
        return names_of(unit), None
    return (names_of(unit), gpu) if gpu is not None and names_of(unit) in LOWERINGS else None


def one_by_one(steps: Sequence[Step]) -> list[Batch]:
    return [Batch(_kind_of((step,)), [(step,)]) for step in steps]


def in_batches(steps: Sequence[Step]) -> list[Batch]:
    """A unit moves up to the latest batch of its kind, if nothing from there on touches what it needs or makes."""
    batches: list[Batch] = []
    latest: dict[Kind, int] = {}
    units, places, barrier = list(_units(steps)), list[int](), -1
    touched = ((unit[0].reads, [blob for step in unit for blob in step.writes]) for unit in units)
    for unit, waits in zip(units, hazards(touched)):
        after = max([barrier, *(places[earlier] for earlier in waits)])
        kind = _kind_of(unit)
        place = latest.get(kind, -1) if kind else -1
        if place <= after:
            place = len(batches)
            batches.append(Batch(kind))
        batches[place].units.append(unit)
        if kind:
            latest[kind] = place
        elif unit[0].node.operator.effects or unit[0].node.operator.runs_user_code:
            barrier = place  # it may reach blobs that it does not name
        places.append(place)
    return batches
