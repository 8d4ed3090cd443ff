"""Which values go to memory. The others are computed again inside each loop that reads them, which is what fusion is.

A blob that the net does not need in memory is not written at all. It keeps a recipe instead: its part of the graph,
from values that the plan does store. Where a recipe reads memory that others may change, that is copied in each run.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from workspace.compiler.ir.functions import COSTS
from workspace.compiler.ir.graph import INLINE, VIEWS, Node, reachable
from workspace.compiler.ir.sizes import hint, same

_MOST_REPEATED = 16  # instructions that may be repeated to save a store
_MOST_INLINED, _DEEPEST = 200, 48  # instructions, and nodes one behind another
_MOST_READERS = 4  # more are not told apart
_CHEAP_SCALAR = 8
_FREE_COPY = 256  # bytes


@dataclass
class Storage:
    live: list[Node]
    stored: set[Node]
    in_order: set[Node]  # they lie as their axes say, where others lie as their inputs do
    kept: set[Node]  # what recipes read


def _bytes(node: Node) -> int:
    return hint(node.size) * node.dtype.itemsize


def _is_copy(node: Node) -> bool:
    return node.op == "map" and node.detail == "cast" and node.dtype == node.operands[0].dtype


def _is_field_of_a_row(node: Node) -> bool:
    """A quantised row's codes, scale or bias. Storing one would fetch every row from memory twice."""
    while node.op == "map" and node.detail in ("cast", "joined"):
        node = node.operands[0].behind_views()
    return node.op == "pick" and node.dtype == "u1"


def source_of(node: Node) -> Node:
    while node.op in VIEWS or _is_copy(node):
        node = node.operands[0]
    return node


def changes_in_place(node: Node) -> list[Node]:
    if node.op == "update":
        return [row.operands[0].behind_reshapes() for row, own in zip(node.operands[1:], node.detail.in_place) if own]
    return [node.operands[0].behind_reshapes()] if node.op == "call" and node.detail.in_place else []


def _readers(live: list[Node], stored: set[Node]) -> dict[Node, int]:
    """How many loops would compute each value."""
    loops: dict[Node, set[Any]] = defaultdict(set)
    users: dict[Node, set[Node]] = defaultdict(set)
    for node in reversed(live):
        for position, operand in enumerate(node.operands):
            if len(loops[operand]) < _MOST_READERS:
                own = (node, position) if node.op == "assemble" else node
                loops[operand] |= {own} if node in stored else loops[node]
            if node.op not in VIEWS or node in stored:
                users[operand.behind_views()].add(node)
    return {node: min(len(loops[node]), len(users[node])) for node in live}


def _frozen_products(live: list[Node], frozen: Collection[Node]) -> set[Node]:
    fixed = set(frozen)
    if frozen:
        for node in live:
            if node.op != "input" and fixed.issuperset(node.operands):
                fixed.add(node)
    return {node for node in live if node.op in ("product", "minimal") and node.operands[1] in fixed}


def _stored(
    live: list[Node], forced: Iterable[Node], versions: Collection[Node], frozen: Collection[Node]
) -> set[Node]:
    stored = {*forced, *(node for node in live if node.op not in INLINE and not node.in_rule)}
    stored.update(source_of(x) for node in live if node.op == "product" for x in node.operands)
    readers, changed = _readers(live, stored), {x for node in live for x in changes_in_place(node)}
    sources = ((node, node.operands[0]) for node in live if node.op in ("view", "pick"))
    repeated = {source.behind_views() for node, source in sources if hint(node.size) > hint(source.size)}
    repeated = {node for node in repeated if not _is_field_of_a_row(node)}
    rows = (x for node in live if node.op in ("update", "given") for x in node.operands[:1])
    versions = {*versions, *rows}  # what a walk is given must not see the rows that it has already changed
    with_epilogues = _frozen_products(live, frozen)
    costs, depths = dict[Node, int](), dict[Node, int]()
    reads: dict[Node, set[Node]] = {}
    for node in live:
        if node not in stored and not node.in_rule:
            own = COSTS[node.detail] * (node.detail != "cast") if node.op == "map" else node.op == "pick"
            cost = costs[node] = own + sum(costs.get(x, 0) for x in node.operands)
            reads[node] = set().union(*(reads.get(x, ()) for x in node.operands))
            depths[node] = 1 + max((depths.get(x, 0) for x in node.operands), default=0)
            again, streams = readers[node] - 1, sum(2 * hint(x.size) > hint(node.size) for x in reads[node])
            if node in versions and not changed.isdisjoint(reads[node]):
                stored.add(node.behind_views())  # before what it reads is changed
                reads[node] = set()
            elif depths[node] > _DEEPEST and node.op not in VIEWS:
                stored.add(node)
            elif node.op in VIEWS or cost <= (_CHEAP_SCALAR if hint(node.size) == 1 else 0):
                continue
            elif node in repeated or cost > _MOST_INLINED or again * cost > _MOST_REPEATED or again * (streams - 1) > 2:
                stored.add(node)
            elif again > 0 and any(same(x.size, node.size) for x in with_epilogues & reads[node]):
                stored.add(node)  # in place of the product, which is then not stored
        if node in stored:
            costs[node], depths[node], reads[node] = 0, 0, {node}
    return stored


def _is_borrowed(node: Node, frozen: Collection[Node]) -> bool:
    """Whether it lies in memory that may change before the next run is complete."""
    if node.op == "result":
        return any(node.operands[0].detail.in_place[node.detail : node.detail + 1])
    return (
        node not in frozen if node.op == "input" else node.op == "call" and (node.detail.in_place or node.detail.checks)
    )


def _product_bytes(node: Node) -> int:
    """What could be copied in the time that it takes, if it is a product."""
    if node.op != "product":
        return hint(node.size * node.operands[0].shape[-1]) if node.op == "minimal" else 0
    batch, depth = node.detail
    return hint(node.size * math.prod(node.operands[1].shape[batch : batch + depth])) // 3


def _too_long_to_wait(dead: list[Node]) -> set[Node]:
    """A recipe has at most one product in a row, or fetching a chain of blobs would take quadratic time."""
    nearest: dict[Node, set[Node]] = {}
    found: set[Node] = set()
    for node in dead:
        nearest[node] = set().union(*(nearest.get(x, ()) for x in node.operands))
        if _product_bytes(node):
            found |= nearest[node]
            nearest[node] = {node}
    return found


def _not_worth_waiting(
    nodes: list[Node], lazy: Collection[Node], stored: set[Node], frozen: Collection[Node]
) -> set[Node]:
    """Those whose recipes would cost more in copies than they save."""
    borrowed: dict[Node, set[Node]] = {}
    saved: dict[Node, int] = {}
    copied, forced = set[Node](), set[Node]()
    for node in nodes:
        if _is_borrowed(node, frozen) or node in stored:
            borrowed[node], saved[node] = {node} if _is_borrowed(node, frozen) else set(), 0
            continue
        borrowed[node] = set().union(*(borrowed[x] for x in node.operands))
        saved[node] = max((saved[x] for x in node.operands), default=0) + _product_bytes(node)
        if node in lazy:
            if 2 * sum(map(_bytes, borrowed[node] - copied)) > max(_bytes(node) + saved[node], _FREE_COPY):
                forced.add(node)
                borrowed[node], saved[node] = set(), 0
            copied |= borrowed[node]
    return forced


def choose_storage(
    needed: Collection[Node],
    in_order: Collection[Node] = (),
    lazy: Collection[Node] = (),
    versions: Collection[Node] = (),
    frozen: Collection[Node] = (),
) -> Storage:
    """`lazy` are the values that must only stay fetchable, `versions` all that any blob holds on the way, and `frozen`
    the inputs that never change."""
    lazy = {x for node in lazy for x in (node.operands if node.op == "opaque" else [node])}
    roots = {node.behind_reshapes() for node in needed}

    def decided() -> tuple[list[Node], set[Node]]:
        live = reachable(roots)
        return live, _stored(live, roots, versions, frozen)

    if lazy:
        nodes, live_before = reachable([*roots, *lazy]), set(reachable(roots))
        roots |= _too_long_to_wait([node for node in nodes if node not in live_before])
        roots.update(node for node in nodes if node.op == "result" and node.operands[0] in live_before)
        roots |= _not_worth_waiting(nodes, {node.behind_reshapes() for node in lazy}, decided()[1], frozen)
    live, stored = decided()
    ordered, read = {node.behind_reshapes() for node in in_order}, {x for node in live for x in node.operands}
    ordered.update(x for node in needed if (x := node.behind_reshapes()).op == "view" and x not in read)  # one copy
    ordered.update(node.operands[0] for node in live if node.op == "packed" and node.operands[0].op == "assemble")

    def is_source(node: Node) -> bool:
        return node in stored or node.op == "input" or _is_borrowed(node, frozen)

    kept = {node for node in reachable(lazy, is_source) if is_source(node)}
    live = sorted({*live, *kept}, key=lambda node: node.number)
    return Storage(live, stored | kept, ordered, kept)
