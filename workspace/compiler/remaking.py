"""Keeps a look-up's gradient from being written out when its update lies in a later segment, as it does behind an
exchange between ranks. The operator that spreads it is repeated beside its reader, and is inlined there."""

from collections import defaultdict
from collections.abc import Sequence

from workspace.blob import Blob
from workspace.interpreter import Step


def _may_change(step: Step, blobs: set[Blob]) -> bool:
    operator, names = step.node.operator, {blob.name for blob in blobs}
    is_opaque = operator.runs_user_code and not step.node.inner.writes  # a sub-net says what it writes
    if is_opaque or not blobs.isdisjoint(step.writes) or not names.isdisjoint(step.node.inner.writes):
        return True
    return operator.effects and not (step.writes and blobs.isdisjoint(step.reads))


def with_repeats(steps: Sequence[Step]) -> tuple[list[Step], dict[Blob, int]]:
    """The longer list, and for each blob that is made twice, the place of the second time."""
    shared = {blob for step in steps if step.node.operator.views for blob in (*step.reads, *step.writes)}
    before: dict[int, list[Step]] = defaultdict(list)
    for position, step in enumerate(steps):
        blobs = {*step.reads, *step.writes}
        if step.node.operator.spreads and shared.isdisjoint(blobs) and not any(blob.sharing for blob in blobs):
            is_cut_off = False
            for later in range(position + 1, len(steps)):
                if step.writes[0] in steps[later].reads:
                    if is_cut_off:
                        before[later].append(step)
                    break
                if _may_change(steps[later], blobs):
                    break
                is_cut_off |= steps[later].node.operator.effects or steps[later].node.gpu != step.node.gpu
    longer, remade = list[Step](), dict[Blob, int]()
    for position, step in enumerate(steps):
        remade.update((again.writes[0], len(longer) + i) for i, again in enumerate(before[position]))
        longer += [*before[position], step]
    return longer, remade
