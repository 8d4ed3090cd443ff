"""A batch of operators as prepared launches, which are repeated for as long as their blobs keep their arrays."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter, is_
from typing import Any

import numpy as np

from operators.core.errors import BadInput
from operators.core.types import Array
from operators.cuda.launcher import Job, Kernel
from workspace.devices import faults
from workspace.gpu.draft import LOWERINGS, Draft, Unsuited, need
from workspace.gpu.lowerings.lookups import RowGradient
from workspace.gpu.lowerings.updates import DEFERRED_INPUTS
from workspace.gpu.schedule import Unit, names_of
from workspace.interpreter import Step

_value_of = attrgetter("value")


def _check_inputs(step: Step, values: Sequence[Any], gpu: int) -> None:
    operator, device_array = step.node.operator, step.xp.ndarray
    for position, value in enumerate(values):
        if position in operator.host_inputs:
            need(type(value) is np.ndarray)
        elif type(value) is RowGradient:
            need(value.gpu == gpu and position == DEFERRED_INPUTS.get(operator.name))
        else:
            need(isinstance(value, device_array) and (operator.any_device or value.device.id == gpu))


def _merged(drafts: Sequence[Draft]) -> list[Callable[[], object]]:
    jobs: defaultdict[int, defaultdict[Kernel, list[Job]]] = defaultdict(lambda: defaultdict(list))
    calls: defaultdict[int, list[Callable[[], object]]] = defaultdict(list)
    for draft in drafts:
        for phase, kernel, job in draft.jobs:
            jobs[phase][kernel].append(job)
        for phase, call in draft.calls:
            calls[phase].append(call)
    actions: list[Callable[[], object]] = []
    for phase in sorted({*jobs, *calls}):
        actions += calls[phase]
        for kernel, alike in jobs[phase].items():
            actions.extend(launch.run for launch in kernel.prepare(alike))
    return actions


class TunedBatch:
    """After a run, `declined` holds the steps that are left for their reference kernels."""

    def __init__(self, units: Sequence[Unit], gpu: int, changes_state: bool) -> None:
        self.units, self.gpu = units, gpu
        self.declined: list[Step] = []
        self._sites: dict[int, faults.Site] = {}
        self._changes_state = changes_state
        self._device = units[0][0].xp.cuda.Device(gpu)
        self._blobs = list({blob: None for unit in units for step in unit for blob in (*step.reads, *step.writes)})
        self._kept: list[dict[Any, Any]] = [{} for _ in units]
        self._held: list[Any] | None = None
        self._host_values: list[tuple[Array, bytes]] = []
        self._actions: list[Callable[[], object]] = []

    def run(self) -> None:
        with self._device:
            if not self._is_current():
                self._prepare()
            for action in self._actions:
                action()
        if self._sites:
            faults.expect(self._sites, self.gpu, spreads=not self._changes_state)

    def _is_current(self) -> bool:
        if self._held is None or not all(map(is_, map(_value_of, self._blobs), self._held)):
            return False
        return not self._host_values or all(array.tobytes() == known for array, known in self._host_values)

    def _prepare(self) -> None:
        self._held, self.declined, drafts = None, [], []
        for unit, kept in zip(self.units, self._kept):
            try:
                drafts.append(self._lower(unit, kept))
            except (Unsuited, BadInput):
                self.declined += unit
        self._actions = _merged(drafts)
        self._sites = {address: site for draft in drafts for address, site in draft.sites.items()}
        self._host_values = [watched for draft in drafts for watched in draft.host_values]
        for draft in drafts:
            for blob, value in draft.results.items():
                blob.value = value
        self._held = list(map(_value_of, self._blobs))

    def _lower(self, unit: Unit, kept: dict[Any, Any]) -> Draft:
        step = unit[0]
        step.gather_inputs()
        draft = Draft(unit, self.gpu, kept)
        need(len(set(step.writes)) == len(step.writes) and not any(blob.sharing for blob in draft.writes))
        _check_inputs(step, draft.values, self.gpu)
        LOWERINGS[names_of(unit)](draft, *draft.values, **step.node.keywords)
        need(len(draft.results) == len(draft.writes))
        return draft
