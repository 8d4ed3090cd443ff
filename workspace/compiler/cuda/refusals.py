"""Which checks the host makes, and the error of one that has failed on the device."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from operators.core.arrays import placeholder, to_host
from operators.core.errors import OperatorError
from operators.core.types import Array
from workspace.blob import Blob
from workspace.compiler.cuda.tracing import GpuTrace
from workspace.compiler.ir.declined import NotYetComputed
from workspace.compiler.ir.graph import Node, reachable
from workspace.compiler.ir.loops import Buffer
from workspace.compiler.ir.sizes import Size
from workspace.compiler.plan.indexing import Layout
from workspace.compiler.recipes import Leftovers, Recipe
from workspace.compiler.trace.foreseeing import foreseen, sources_of


def _present(node: Node) -> Any:
    return node.detail.read() if isinstance(node.detail, Blob) else node.detail


def holds_on_host(check: Node) -> bool:
    return bool(foreseen(check, _present, int).all())


def is_for_the_host(check: Node, trace: GpuTrace) -> bool:
    """Such as that of a counter."""
    try:
        is_near = all(type(trace.xp.actual.get(x, x.detail)) is np.ndarray for x in sources_of(check))
        if not is_near or any(isinstance(size, Size) for x in reachable([check]) for size in (x.size, x.detail)):
            return False
        holds_on_host(check)
    except NotYetComputed:
        return False
    return True


class Explainer:
    """Has the reference kernel refuse the same ids, on the host. Zeros stand in for the inputs that no check reads."""

    def __init__(self, trace: GpuTrace, layouts: Mapping[Node, Layout], names: Sequence[str]) -> None:
        self._steps, self._given, self._layouts, self._names = trace.steps, trace.given, layouts, names

    def __call__(self, evidence: Mapping[Buffer, Array], symbols: Sequence[int], origin: int) -> Exception:
        left = Leftovers({node: x for node, x in self._layouts.items() if x.buffer in evidence}, self._names)
        left.arrays, left.symbols = {buffer: to_host(array) for buffer, array in evidence.items()}, symbols

        def value(node: Node) -> Array:
            if node.op == "opaque":
                return node.detail(*map(value, node.operands))
            if all(x in left.kept for x in reachable([node]) if x.op == "input"):
                return Recipe(node, left).compute()
            return placeholder(left.with_numbers(node.shape, {}), node.dtype)

        step = self._steps[origin]
        values = [value(x) if isinstance(x, Node) else x.value for x in self._given[origin]]
        try:
            with np.errstate(all="ignore"):
                step.call_with(values, np)
        except OperatorError as error:
            return error
        return step.node.error("an id or a length is out of range", values)
