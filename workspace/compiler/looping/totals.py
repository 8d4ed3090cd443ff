"""Takes totals out of a loop. The sum of each round's product is one deeper product, and likewise for reductions."""

from collections.abc import Callable

from workspace.compiler.ir.graph import VIEWS, Along, Graph, Node
from workspace.compiler.ir.sizes import Dim
from workspace.compiler.plan.storing import source_of


def _passes_totals_on(node: Node) -> bool:
    return source_of(node) is not node or (node.op == "map" and node.detail == "add")


def can_wait(node: Node, room: Dim, is_saved: Callable[[Node], bool]) -> bool:
    """Whether it is made of products and sums that are better done afterwards.

    A product repays saving factors of up to `room` elements. A sum costs no more than saving its terms would.
    """
    if _passes_totals_on(node):
        return all(can_wait(x, room, is_saved) for x in node.operands)
    if node.op == "product":
        return all(source_of(x).size <= room for x in node.operands)
    return node.op == "reduce" and node.detail[0] == "add" and is_saved(source_of(node.operands[0]))


class Totals:
    def __init__(self, graph: Graph, rounds: Dim, stacked: Callable[[Node], Node]) -> None:
        """`stacked` gives the node that has a row for each round's value of another."""
        self._graph, self._rounds, self._stacked = graph, rounds, stacked

    def of(self, node: Node) -> Node:
        """The total of a node that `can_wait`."""
        graph = self._graph
        if _passes_totals_on(node):
            return graph.node(node.op, [self.of(x) for x in node.operands], node.shape, node.dtype, node.detail)
        if node.op == "reduce":
            return graph.reduce("add", self._in_every_round(node.operands[0]), [0, *(x + 1 for x in node.detail[1])])
        (batch, depth), (a, b) = node.detail, node.operands
        return graph.product(self._rounds_at(a, len(a.shape) - depth), self._rounds_at(b, batch), batch, depth + 1)

    def _rounds_at(self, node: Node, axis: int) -> Node:
        others = range(1, len(node.shape) + 1)
        return self._graph.transpose(self._in_every_round(node), [*others[:axis], 0, *others[axis:]])

    def _in_every_round(self, node: Node) -> Node:
        if source_of(node) is node:
            return self._stacked(node)
        source, shape = self._in_every_round(node.operands[0]), (self._rounds, *node.shape)
        if node.op not in VIEWS:
            return source
        if node.op == "reshape":
            return self._graph.reshape(source, shape)
        alongs = (Along(start, tuple((axis + 1, step) for axis, step in steps)) for start, steps in node.detail)
        return self._graph.view(source, shape, [Along.axis(0), *alongs])
