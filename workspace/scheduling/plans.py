"""Runs plans: trees of execution steps, whose leaves are nets."""

import copy
import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from operators.core.arrays import describe, is_array, to_host
from operators.core.errors import NetError, nearest
from operators.proto.caffe2_pb2 import ExecutionStep, NetDef, PlanDef
from operators.runtime.cancellation import stop_if_cancelled
from workspace.diagnostics import progress_bar
from workspace.graph.protos import as_proto
from workspace.scheduling.thread_group import ThreadGroup

if TYPE_CHECKING:
    from workspace.store import Workspace

Work = Callable[[], None]


class _Binder:
    """Turns steps into functions over one workspace, creating each net once."""

    def __init__(self, definitions: Mapping[str, NetDef], workspace: "Workspace") -> None:
        self.definitions = definitions
        self.workspace = workspace
        self._nets: dict[str, Work] = {}

    def net(self, name: str) -> Work:
        if name not in self.definitions:
            raise NetError(f"the plan has no net '{name}'.{nearest(name, self.definitions)}")
        if name not in self._nets:
            self.workspace.awaited.pop(name, None)  # a plan's nets start afresh in an unbroken run too
            self._nets[name] = self.workspace.create_net(self.definitions[name], overwrite=True).run
        return self._nets[name]

    def step(self, step: ExecutionStep) -> Work:
        if step.create_workspace:
            return functools.partial(self._run_in_child, step)
        return _BoundStep(step, self).run

    def _run_in_child(self, step: ExecutionStep) -> None:
        child = self.workspace.child()
        try:
            _BoundStep(step, _Binder(self.definitions, child)).run()
        finally:
            child.nets.clear()  # they and their workspace refer to each other


def _in_order(parts: Sequence[Work]) -> None:
    for part in parts:
        stop_if_cancelled()
        part()


def _side_by_side(parts: Sequence[Work]) -> None:
    with ThreadGroup() as group:
        for part in parts:
            group.start(part)


def _report(work: Work, seconds: float, finished: threading.Event) -> None:
    """Runs at intervals, and once more at the end."""
    last = False
    while not last:
        last = finished.wait(seconds)
        stop_if_cancelled()
        work()


class _BoundStep:
    def __init__(self, step: ExecutionStep, binder: _Binder) -> None:
        self._name = step.name
        self._check(step)
        self._parts = self._bind_parts(step, binder)
        self._reporters = [(binder.step(each), each.run_every_ms / 1000) for each in step.substep if each.run_every_ms]
        if step.report_net:
            self._reporters.append((binder.net(step.report_net), step.report_interval))
        stop = step.should_stop_blob
        if stop and not binder.workspace.has_blob(stop):
            raise self._error(f"none of its nets makes the stop blob '{stop}', and it has not been fed")
        self._stop = binder.workspace.blob(stop) if stop else None
        self._rounds = 1 if step.only_once else step.num_iter if step.HasField("num_iter") else None if stop else 1

    def _error(self, problem: str) -> NetError:
        return NetError(f"step '{self._name}': {problem}")

    def _check(self, step: ExecutionStep) -> None:
        if step.substep and step.network:
            raise self._error("it has both nets and substeps, but may have only one kind")
        if step.criteria_network:
            raise self._error("criteria_network is not supported: use should_stop_blob")
        if step.report_net and step.report_interval <= 0:
            raise self._error("a report net needs a positive report_interval")
        if step.num_iter < 0:
            raise self._error(f"num_iter is {step.num_iter}, but cannot be negative")

    @staticmethod
    def _bind_parts(step: ExecutionStep, binder: _Binder) -> list[Work]:
        parts = [binder.net(name) for name in step.network]
        parts += [binder.step(each) for each in step.substep if not each.run_every_ms]
        instances = max(step.num_concurrent_instances, 1)
        if instances > 1 and step.network and not step.concurrent_substeps:
            parts = [functools.partial(_in_order, parts)]
        if instances > 1 or (step.concurrent_substeps and len(parts) > 1):
            return [functools.partial(_side_by_side, parts * instances)]
        return parts

    def _should_stop(self) -> bool:
        value = None if self._stop is None else self._stop.read()
        if self._stop is None or value is None:
            return False
        if not is_array(value) or value.dtype != bool or value.size != 1:
            raise self._error(f"the stop blob '{self._stop.name}' is {describe(value)}, but must be one bool")
        return bool(to_host(value).item())

    def _repeat(self) -> None:
        if not self._parts:
            return
        for _ in progress_bar.rounds(self._rounds, self._name):
            for part in self._parts:
                stop_if_cancelled()
                part()
                if self._should_stop():
                    return

    def run(self) -> None:
        if not self._reporters:
            return self._repeat()
        finished = threading.Event()
        with ThreadGroup() as group:
            try:
                for work, seconds in self._reporters:
                    group.start(functools.partial(_report, work, seconds, finished))
                self._repeat()
            finally:
                finished.set()


def _as_plan(plan_or_step: Any) -> PlanDef:
    if hasattr(plan_or_step, "Substeps"):
        nets = [net.Proto() for net in plan_or_step.Nets()]
        return PlanDef(network=nets, execution_step=[plan_or_step.Proto()])
    return as_proto(plan_or_step, PlanDef)


def run_plan(plan_or_step: Any, workspace: "Workspace") -> None:
    plan = _as_plan(plan_or_step)
    definitions: dict[str, NetDef] = {}
    for net in plan.network:
        if definitions.setdefault(net.name, net) != net:
            raise NetError(f"plan '{plan.name}' has two different nets named '{net.name}'")
    binder = _Binder(definitions, workspace)
    for step in plan.execution_step:
        binder.step(step)()  # bound only now, since an earlier step may load the blobs that it reads


class BackgroundPlan:
    """A plan that is running on another thread."""

    def __init__(self, plan_or_step: Any, workspace: "Workspace") -> None:
        self._group = ThreadGroup()
        self._group.start(functools.partial(run_plan, copy.deepcopy(_as_plan(plan_or_step)), workspace))

    def is_done(self) -> bool:
        return self._group.is_done()

    def is_succeeded(self) -> bool:
        return self.is_done() and not self._group.failures

    def wait(self) -> None:
        """Returns when the plan has ended, or raises what made it fail."""
        self._group.join()

    def cancel(self) -> None:
        """Asks the plan to stop before its next net, and wakes its blocked queues."""
        if not self.is_done():
            self._group.fail(NetError("the plan was cancelled"))
