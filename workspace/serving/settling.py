"""Works out once what a loop or a branch reads, if it follows from weights alone.

The compiler does as much within a segment, but the blobs between segments are written in every run.
"""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from operators.core.errors import NetError
from workspace.graph.nodes import Node
from workspace.interpreter import Step
from workspace.store import Workspace


def _leading_to_sub_nets(nodes: Sequence[Node]) -> set[Node]:
    wanted, found = set[str](), set[Node]()
    for node in reversed(nodes):
        if node.operator.wiring is not None or not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs, node.inner.reads)
            found.add(node)
    return found


def _has_settled(node: Node, workspace: Workspace) -> bool:
    """Runs it, unless its results may depend on more than its inputs."""
    operator = node.operator
    if operator.effects or operator.remembers or operator.views or not (operator.is_built_in or operator.traced):
        return False
    step = Step(node, workspace)
    try:
        with np.errstate(all="ignore"):
            step.run()
    except NetError:
        return False  # it is for a run to report
    return not (step.state or step.stream) and all(type(blob.value) is np.ndarray for blob in step.writes)


def settle(nodes: Sequence[Node], workspace: Workspace, constants: Collection[str], fed: Collection[str]) -> list[Node]:
    """The operators that are left to run."""
    writers = Counter([*fed, *(name for node in nodes for name in (*node.outputs, *node.inner.writes))])
    known, read, left, leading = set(constants), set[str](), list[Node](), _leading_to_sub_nets(nodes)
    for node in nodes:
        is_alone = all(writers[name] == 1 for name in node.outputs) and read.isdisjoint(node.outputs)
        is_fixed = node in leading and node.inputs and known.issuperset(node.inputs)
        if is_fixed and is_alone and _has_settled(node, workspace):
            known.update(node.outputs)
        else:
            left.append(node)
        read.update(node.inputs, node.inner.reads)
    return left
