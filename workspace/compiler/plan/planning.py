"""From a graph to a list of work, in an order that is right."""

from collections.abc import Collection, Mapping

from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.loops import Buffer, Work
from workspace.compiler.plan.epilogues import with_epilogues
from workspace.compiler.plan.indexing import Layout
from workspace.compiler.plan.lowering import Lowering
from workspace.compiler.plan.memory import reuse_temporaries, without_needless_copies
from workspace.compiler.plan.storing import choose_storage


def planned(
    inputs: Mapping[Node, Layout],
    outputs: Mapping[Buffer, Node],
    *,
    checks: Collection[Node] = (),
    effects: Collection[Node] = (),
    lazy: Collection[Node] = (),
    versions: Collection[Node] = (),
    lowered_by: type[Lowering] = Lowering,
) -> tuple[list[Work], dict[Node, Layout]]:
    """The work that fills `outputs`, and where it leaves what the recipes of the `lazy` values read.

    `versions` are all the values that any blob holds on the way.
    """
    homes = {layout.buffer for layout in inputs.values()}
    storage = choose_storage(
        needed=[*outputs.values(), *effects],
        in_order=[node for buffer, node in outputs.items() if buffer in homes],
        lazy=lazy,
        versions=versions,
        frozen={node for node, layout in inputs.items() if layout.buffer.is_constant},
    )
    lowering, copies = lowered_by(inputs), []
    lowering.lower_checks(checks)
    lowering.lower(storage)
    kept = {node: lowering.copies.get(node) or lowering.layouts[node] for node in storage.kept}
    for layout in kept.values():
        layout.buffer.is_kept = True
    for buffer, node in outputs.items():
        if (found := lowering.strided(node)) is None or found.buffer is not buffer:
            lowering.copy(node, buffer)
            if found is not None and node.size != 0 and found.is_whole:
                copies.append((lowering.works[-1], found.buffer, buffer))
    works = without_needless_copies(lowering.works, copies)
    works = with_epilogues(works) if lowered_by.has_epilogues else works
    reuse_temporaries(works)
    return works, kept
