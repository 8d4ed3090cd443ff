"""Execution steps and plans: which nets run, in what order, and how often."""

import copy
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference, ScopedName
from operators.core.errors import NetError
from operators.proto import caffe2_pb2

_numbers = itertools.count(1)


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"wanted {kind.__name__}, but found {type(value).__name__}")
    return value


def _remember(nets: dict[str, Net], new: Iterable[Net]) -> None:
    for net in new:
        if nets.setdefault(net.Name(), net) is not net:
            raise NetError(f"two different nets are named '{net.Name()}'")


class ExecutionStep:
    """Runs either nets or other steps. It cannot change once it is part of a step or a plan, which copy it."""

    def __init__(self, name: str, nets: Any = None, num_iter: int | None = None) -> None:
        self._step = caffe2_pb2.ExecutionStep(name=name or f"step_{next(_numbers)}", num_iter=num_iter)
        self._nets: dict[str, Net] = {}
        self._substeps: list[ExecutionStep] = []
        self._used = False
        for net in [nets] if isinstance(nets, Net) else nets or ():
            self.AddNet(net)

    def __str__(self) -> str:
        return self._step.name

    def __repr__(self) -> str:
        return f"<ExecutionStep '{self}': {len(self._step.network)} nets, {len(self._step.substep)} substeps>"

    def Name(self) -> str:
        return self._step.name

    def Proto(self) -> caffe2_pb2.ExecutionStep:
        return self._step

    def HasNets(self) -> bool:
        return bool(self._step.network)

    def HasSubsteps(self) -> bool:
        return bool(self._step.substep)

    def Nets(self) -> list[Net]:
        """Its own nets, and those of its substeps."""
        return list(self._nets.values())

    def get_net(self, name: str) -> Net:
        return self._nets[name]

    def Substeps(self) -> list["ExecutionStep"]:
        return self._substeps

    def _editable(self) -> caffe2_pb2.ExecutionStep:
        if self._used:
            raise AssertionError(f"step '{self}' is already part of a step or a plan, so it cannot change")
        return self._step

    def SetIter(self, num_iter: int) -> None:
        self._editable().num_iter = num_iter

    def SetCreateWorkspace(self, create_workspace: bool) -> None:
        self._editable().create_workspace = create_workspace

    def SetNumConcurrentInstances(self, num_concurrent_instances: int) -> None:
        self._editable().num_concurrent_instances = num_concurrent_instances

    def SetOnlyOnce(self, only_once: bool) -> None:
        self._editable().only_once = only_once

    def SetShouldStopBlob(self, should_stop_blob: BlobLike) -> None:
        self._editable().should_stop_blob = str(BlobReference(should_stop_blob))

    def SetConcurrentSubsteps(self, concurrent_substeps: bool) -> None:
        self._editable().concurrent_substeps = concurrent_substeps

    def RunEveryMillis(self, interval: int) -> None:
        """Makes this substep run on a timer beside its siblings, and once more when they end."""
        self._editable().run_every_ms = interval

    def SetReportNet(self, report_net: Net, report_interval: int) -> None:
        """Runs a net every `report_interval` seconds beside this step, and once more when it ends."""
        step = self._editable()
        step.report_interval = report_interval
        _remember(self._nets, [_checked(report_net, Net)])
        step.report_net = report_net.Name()

    def AddNet(self, net: Net) -> "ExecutionStep":
        step = self._editable()
        if self.HasSubsteps():
            raise AssertionError(f"step '{self}' has substeps, so it cannot have nets too")
        _remember(self._nets, [_checked(net, Net)])
        step.network.append(net.Name())
        return self

    def AddSubstep(self, substep: "ExecutionStep") -> "ExecutionStep":
        step = self._editable()
        if self.HasNets():
            raise AssertionError(f"step '{self}' has nets, so it cannot have substeps too")
        _remember(self._nets, _checked(substep, ExecutionStep).Nets())
        substep._used = True
        self._substeps.append(substep)
        step.substep.append(substep.Proto())
        return self

    @classmethod
    def _from_proto(cls, proto: caffe2_pb2.ExecutionStep, nets: Mapping[str, Net]) -> "ExecutionStep":
        """`nets` are by their names in `proto`, which making a Net may have changed."""
        step = cls(proto.name)
        step._step = copy.deepcopy(proto)
        del step._step.network[:], step._step.substep[:]
        for name in proto.network:
            step.AddNet(nets[name])
        for substep in proto.substep:
            step.AddSubstep(cls._from_proto(substep, nets))
        if proto.report_net:
            step.SetReportNet(nets[proto.report_net], proto.report_interval)
        return step


class Plan:
    """Steps to run one after another, with copies of their nets as they were when the step was added."""

    def __init__(self, name_or_step: str | ExecutionStep) -> None:
        self._plan = caffe2_pb2.PlanDef(name=str(name_or_step))
        self._nets: dict[str, Net] = {}
        self._steps: list[ExecutionStep] = []
        if not isinstance(name_or_step, str):
            self.AddStep(name_or_step)

    def __str__(self) -> str:
        return self._plan.name

    def __repr__(self) -> str:
        return f"<Plan '{self}': {len(self.Proto().execution_step)} steps>"

    def Proto(self) -> caffe2_pb2.PlanDef:
        return self._plan

    def Nets(self) -> list[Net]:
        return list(self._nets.values())

    def Steps(self) -> list[ExecutionStep]:
        return self._steps

    def AddNets(self, nets: Iterable[Net]) -> None:
        for net in nets:
            if _checked(net, Net).Name() not in self._nets:
                self._plan.network.append(net.Proto())
            _remember(self._nets, [net])

    def AddStep(self, step: ExecutionStep) -> None:
        self.AddNets(_checked(step, ExecutionStep).Nets())
        step._used = True
        self._steps.append(step)
        self._plan.execution_step.append(step.Proto())

    @classmethod
    def create_from_proto(cls, plan_proto: caffe2_pb2.PlanDef) -> "Plan":
        plan, nets = cls(plan_proto.name), {net.name: Net(net) for net in plan_proto.network}
        plan.AddNets(nets.values())
        for step in plan_proto.execution_step:
            plan.AddStep(ExecutionStep._from_proto(step, nets))
        return plan


def to_execution_step(step_or_nets: Any, default_name: str | None = None) -> ExecutionStep:
    """A step as it is; or one that runs a net, a NetBuilder, or a list of any of these."""
    if isinstance(step_or_nets, ExecutionStep):
        return step_or_nets
    if hasattr(type(step_or_nets), "as_step"):
        return step_or_nets.as_step(default_name)
    return execution_step(default_name or "", step_or_nets)


def execution_step(
    default_name: str,
    steps_or_nets: Any,
    num_iter: int | None = None,
    report_net: Net | None = None,
    report_interval: int | None = None,
    concurrent_substeps: bool | None = None,
    should_stop_blob: BlobLike | None = None,
    only_once: bool | None = None,
    num_concurrent_instances: int | None = None,
    create_workspace: bool = False,
    run_every_ms: int | None = None,
) -> ExecutionStep:
    """A step that runs `num_iter` times, or until `should_stop_blob` is true after one of its parts, or else once.

    - `num_iter` or `only_once` also caps a step that has a stop blob.
    - `concurrent_substeps` gives each part a thread, and `num_concurrent_instances` runs that many copies at once.
    - `create_workspace` keeps new blobs in a workspace that ends with the step; existing ones are shared. Without it,
      one net never runs on two threads at once.
    - `report_net` runs every `report_interval` seconds, and `run_every_ms` puts this substep on a timer. Both run once
      more at the end.
    """
    step = ExecutionStep(default_name, num_iter=1 if num_iter is None and should_stop_blob is None else num_iter)
    step.Proto().MergeFrom(
        caffe2_pb2.ExecutionStep(
            concurrent_substeps=concurrent_substeps,
            only_once=only_once,
            num_concurrent_instances=num_concurrent_instances,
            create_workspace=create_workspace or None,
            run_every_ms=run_every_ms,
        )
    )
    if should_stop_blob is not None:
        step.SetShouldStopBlob(should_stop_blob)
    if report_net is not None:
        if report_interval is None:
            raise ValueError("a report net needs a report_interval, in seconds")
        step.SetReportNet(report_net, report_interval)
    parts = list(steps_or_nets) if isinstance(steps_or_nets, (list, tuple)) else [steps_or_nets]
    only_nets = all(isinstance(part, Net) for part in parts)
    for part in parts:
        if not (isinstance(part, (Net, ExecutionStep, list, tuple)) or hasattr(type(part), "as_step")):
            raise TypeError(f"a step runs nets, steps and NetBuilders, but found {type(part).__name__}")
        if only_nets:
            step.AddNet(part)
        else:
            step.AddSubstep(to_execution_step(part))
    return step


def scoped_execution_step(name: str, *args: Any, **kwargs: Any) -> ExecutionStep:
    """`execution_step`, with the name scope before its name."""
    return execution_step(name and ScopedName(name), *args, **kwargs)
