"""Traces the operators of one GPU. It declines what lies elsewhere, and each node that this back end cannot print."""

import math
from collections.abc import Callable
from typing import Any

from operators.core.types import Array
from operators.cuda.runtime import gpu_holding
from workspace.blob import Blob
from workspace.compiler.cuda.functions import has_function
from workspace.compiler.cuda.named import KERNELS
from workspace.compiler.ir.declined import need
from workspace.compiler.ir.graph import Node, reachable
from workspace.compiler.ir.sizes import Dims, Facts
from workspace.compiler.trace.steps import Trace
from workspace.devices.placement import hands_to_host, must_be_local
from workspace.interpreter import Step

_PRINTED = (
    *("input", "number", "count", "map", "view", "reshape", "packed", "pick", "reduce", "segments", "assemble"),
    *("product", "scatter", "fold", "update", "row", "given", "result", "call", "opaque"),
)
_MOST_FOR_CUBLAS = 2**31 - 1


def _check_printable(node: Node) -> None:
    need(node.op in _PRINTED, f"a GPU has no kernel for a step of the kind '{node.op}'")
    if node.op == "map":
        need(has_function(node.detail, node.operands[-1].dtype), f"a GPU has no kernel for '{node.detail}'")
    elif node.op == "call":
        need(node.detail.kernel in KERNELS, f"a GPU has no kernel for '{node.detail.kernel}'")
    elif node.op == "product":
        need(all(x.dtype == node.dtype and x.dtype.char in "fd" for x in node.operands), "cuBLAS has no such product")
        (batch, depth), (a, b) = node.detail, (x.shape for x in node.operands)
        sides = a[:batch], a[batch : len(a) - depth], b[batch : batch + depth], b[batch + depth :]
        need(all(math.prod(side) <= _MOST_FOR_CUBLAS for side in sides), "its matrices are too large for cuBLAS")


class GpuTrace(Trace):
    gpu: int

    def __init__(self, facts: Facts, shape_of: Callable[[Blob, Array], Dims], gpu: int) -> None:
        super().__init__(facts, shape_of, has_halves=True, may_ask_host=True)
        self.xp.on_gpu, self.gpu = True, gpu
        self.on_host: set[Blob] = set()  # outputs that list sizes
        self.given: list[list[Any]] = []  # the inputs of each step

    def add(self, step: Step) -> None:
        outputs = [self.outputs.get(blob) for blob in step.reads]
        super().add(step)
        self.given.append([node or self.inputs[blob] for node, blob in zip(outputs, step.reads)])
        self.on_host.difference_update(step.writes)
        self.on_host.update(blob for i, blob in enumerate(step.writes) if i in step.node.operator.host_outputs)

    def _place_of(self, blob: Blob) -> int | None:
        if blob in self.outputs:
            return None if blob in self.on_host else self.gpu
        node: Any = self.inputs[blob]
        return gpu_holding(self.xp.actual[node]) if node in self.xp.actual else self.gpu

    def _results_of(self, step: Step) -> list[Any]:
        operator, xp, made_before = step.node.operator, self.xp, self.xp.graph.count
        need(step.node.gpu == self.gpu, "it runs on another device")
        need(operator.effects or not hands_to_host(step.node), "it runs on the host, or hands a value to it")
        step.gather_inputs()
        results = super()._results_of(step)
        for position, blob in enumerate(step.reads):
            may_be_on_host = operator.sized_by if operator.any_device else not must_be_local(step.node, position)
            place = self._place_of(blob)
            need(place == self.gpu or (place is None and may_be_on_host), "an input is on another device")
        for position, blob in enumerate(step.writes):
            is_here = position not in operator.host_outputs
            need(
                blob not in self.inputs or (is_here and self._place_of(blob) == self.gpu),
                "it moves a blob to another device",
            )
        roots = [*(node for _, node, *_ in results), *xp.effects, *xp.checks]
        for node in reachable(roots, lambda node: node.number <= made_before):
            _check_printable(node)
        return results
