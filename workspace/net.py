"""A created net: a snapshot of a NetDef, bound to a workspace's blobs."""

import functools
import math
import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from operators.core.errors import NetError, nearest
from operators.core.int8 import codes_and_grid
from operators.core.interruptions import freed_at_fork, setting_up
from operators.proto.caffe2_pb2 import NetDef
from workspace.devices import faults
from workspace.diagnostics import nan_check, progress_bar
from workspace.diagnostics.observers import TimeObserver
from workspace.graph.nodes import Node, decode_net
from workspace.interpreter import Step
from workspace.scheduling.dag import Dag
from workspace.settings import current_engine

if TYPE_CHECKING:
    from workspace.store import Workspace

_SERIAL_TYPES = ("simple", "async_simple", "simple_refcount")
_NET_TYPES = (*_SERIAL_TYPES, "dag", "async_scheduling", "async_dag", "parallel", "prof_dag")
_WORTH_COMPILING = 50_000_000


def check_inputs_exist(nodes: Sequence[Node], workspace: "Workspace", declared: Sequence[str] = ()) -> None:
    made: set[str] = set()
    allowed = set(declared)
    for node in nodes:
        for name in node.inputs:
            if name in made:
                continue
            if not workspace.has_blob(name):
                suggestion = nearest(name, [*made, *workspace.blob_names()])
                raise node.error(f"there is no blob '{name}': feed it, or run the net that makes it.{suggestion}")
            if allowed and name not in allowed:
                raise node.error(f"'{name}' is neither made by an earlier operator nor listed in external_input")
        made.update(node.outputs)


class CreatedNet:
    """Starts in the interpreter, and is compiled once it has done enough work to repay that.

    The work is estimated from sizes, never timed, so that the change comes at the same step in every run.
    """

    def __init__(
        self,
        proto: NetDef,
        workspace: "Workspace",
        nodes: Sequence[Node] | None = None,
        transient: Collection[str] = (),
    ) -> None:
        """`nodes` take the place of the net's operators. Nobody will fetch the `transient` blobs."""
        self.name: str = proto.name
        self.type: str = proto.type or "simple"
        if self.type not in _NET_TYPES:
            raise NetError(f"net '{self.name}' has the unknown type '{self.type}'.{nearest(self.type, _NET_TYPES)}")
        declared = proto.external_input if nodes is None else ()
        nodes = decode_net(proto) if nodes is None else nodes
        check_inputs_exist(nodes, workspace, declared)
        self.steps = [Step(node, workspace) for node in nodes]
        self._transient = frozenset(map(workspace.blob, transient))
        self._on_gpu = any(node.gpu is not None for node in nodes)
        self._running = freed_at_fork(threading.RLock())
        self._plan: Any = None
        self.observers: list[TimeObserver] = []
        # Not a method: a plan that referred back to its net would keep the tables until the collector ran.
        self._runner = functools.partial(_runner, self.type in _SERIAL_TYPES or self._on_gpu, proto.num_workers)
        self._interpret = self._runner(self.steps)
        engine = current_engine()
        self._work_left: float = _WORTH_COMPILING
        if engine == "interpreter":
            self._work_left = math.inf
        elif engine == "compiler" or self._on_gpu:
            self._work_left = 0
        self._first_wait, self._work_done = self._work_left, 0
        self.entropy: list[int] | None = None  # see resuming.py
        self.source: NetDef | None = None  # the user's own NetDef, until RunNet has warned that it has grown

    def __repr__(self) -> str:
        return f"<CreatedNet '{self.name}': {len(self.steps)} operators, {'compiled' if self._plan else 'interpreted'}>"

    def __str__(self) -> str:
        """The steps of the last run."""
        return (self._plan is not None and str(self._plan)) or "\n".join(f"reference: {step}" for step in self.steps)

    def compile_soon(self) -> None:
        """Skips the wait, unless the interpreter was chosen."""
        if self._work_left < math.inf:
            self._work_left = 0

    def work_left(self) -> float | None:
        """Until the net is compiled; None if it never will be."""
        return max(self._work_left, 0) if self._work_left < math.inf else None

    def wait_for(self, work_left: float | None) -> None:
        """Takes over another net's `work_left`, or starts again for None. A chosen engine stays chosen."""
        if 0 < self._first_wait < math.inf:
            self._work_left = self._first_wait if work_left is None else work_left
            if self._work_left > 0:
                self._plan = None

    def _compiled(self) -> Any:
        if self._plan is None and self._work_left <= 0:
            with setting_up():  # a net that is never compiled never loads the compiler
                if self._on_gpu:
                    from workspace.compiler.cuda.compiled_net import GpuPlan as Plan
                else:
                    from workspace.compiler.compiled_net import Plan  # type: ignore[assignment]

            self._plan = Plan(self.steps, self._runner, self._transient)
        return self._plan

    def run(self, num_iter: int = 1, may_compile: bool = True) -> None:
        if num_iter == 1 and not (self._on_gpu or nan_check.is_on or self.observers):
            with self._running:
                if self._plan is not None and self._plan.replay():
                    return
        with self._running, np.errstate(all="ignore"):
            began = time.perf_counter()
            for _ in progress_bar.rounds(num_iter, self.name):
                if nan_check.is_on:
                    self._run_references()
                elif (plan := self._compiled() if may_compile else self._plan) is not None:
                    plan.run()
                else:
                    before = self._work_of_sub_nets()
                    self._run_references()
                    work = sum(map(_work_of, self.steps)) + self._work_of_sub_nets() - before
                    self._work_left, self._work_done = self._work_left - work, self._work_done + work
            for observer in self.observers:
                observer.note(num_iter, time.perf_counter() - began)

    def _run_references(self) -> None:
        if self._on_gpu:
            faults.raise_any()  # a reference kernel must not train on what a bad id left unwritten
        self._interpret()

    def _work_of_sub_nets(self) -> int:
        return sum(net._work_done for step in self.steps for net in step.sub_nets)

    def run_apart(self, watch: Callable[[str, Sequence[Step], Callable[[], object]], None]) -> None:
        """Runs once, handing each step to `watch` with its description and its operators."""
        with self._running, np.errstate(all="ignore"):
            if self._plan is not None and not self._on_gpu and not nan_check.is_on:
                return self._plan.run(watch)
            for step in self.steps:
                watch(str(step), [step], step.run)


def _runner(in_order: bool, workers: int, units: Sequence[Any]) -> Callable[[], None]:
    return functools.partial(_run_in_order, units) if in_order else Dag(units, workers).run


def _run_in_order(units: Sequence[Any]) -> None:
    for unit in units:
        unit.run()


def _work_of(step: Step) -> int:
    """Roughly the interpreter's nanoseconds: for the call, for what it writes, and for rows multiplied or looked up."""
    inputs = [x for blob in step.reads if type(x := codes_and_grid(blob.value)[0]) is np.ndarray]
    written = sum(getattr(codes_and_grid(blob.value)[0], "nbytes", 0) for blob in step.writes if blob not in step.reads)
    work = 10_000 + written // 2
    if len(inputs) > 1 and inputs[0].shape != inputs[1].shape:
        ids = sum(x.size for x in inputs if x.dtype.kind == "i")
        each = 16 if inputs[0].dtype == np.uint8 else 2  # a byte of a quantised row becomes up to four floats
        work += ids * math.prod(inputs[0].shape[1:]) * each + written * math.prod(inputs[1].shape[1:]) // 400
    if step.node.operator.updates:  # an update of rows takes a turn for each repeat of an id
        lists = (x for x in inputs if x.dtype.kind == "i" and x.size > 1)
        work += 30_000 * max((int(np.unique(x, return_counts=True)[1].max()) for x in lists), default=0)
    return work
