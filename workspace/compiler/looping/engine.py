"""Runs the loop of one operator of a compiled net, and plans it again when no plan serves."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.core.arrays import is_array
from operators.core.loops import Loop, Outcome, Rows
from operators.core.types import Array, Shape
from operators.cuda.runtime import gpu_holding
from workspace.blob import Blob
from workspace.compiler.ir.declined import Declined, need
from workspace.compiler.ir.sizes import Facts
from workspace.compiler.looping.loop_plan import LoopPlan
from workspace.compiler.looping.rounds import BAD_INPUT, ROUNDS, UNSTEADY, Key, ListsSizes, rows_of
from workspace.compiler.symbols import Symbols
from workspace.interpreter import Step

_MOST_PLANS = 8
_MOST_SHAPES = 16
_PLANS_THAT_MAY_FIX = 5  # later ones decline an operator that would take a changing size as a constant
_FREE_PLANS, _RUNS_PER_PLAN = 24, 16  # beyond that, inputs that fit no plan are left to Python


class _Sizes(NamedTuple):
    """Numbers that pose as a tensor's shape, so that those that change become symbols."""

    shape: Shape
    dtype: np.dtype[Any] = np.dtype(bool)

    @property
    def ndim(self) -> int:
        return len(self.shape)


def _tensor(value: Any) -> Array:
    need(is_array(value) and value.dtype.kind in "biuf", "an input is no plain tensor")
    need(value.flags.c_contiguous, "an input is not contiguous")
    return value


def _first(rows: Rows, rounds: int) -> Array:
    sequence, offset, window, shape = rows
    need(_tensor(sequence).ndim and window > 0 and 0 <= offset <= len(sequence) - window - rounds + 1, BAD_INPUT)
    first = sequence[offset : offset + window]
    return first if shape is None else first.reshape(shape)


def _is_steady(rows: Rows, loop: Loop) -> bool:
    is_changed = any(other.sequence is rows.sequence for _, other in (*loop.written, *loop.added))
    return not is_changed and bool((rows.sequence == rows.sequence[0]).all())


def _outer_blobs(loop: Loop, steps: Sequence[Step]) -> dict[str, Blob]:
    found, own = dict[str, Blob](), set(loop.given)
    for step in steps:
        found |= {name: blob for name, blob in zip(step.inputs, step.reads) if name not in own}
        own.update(step.outputs)
    return found


class NativeLoops:
    _new_plan: Callable[..., LoopPlan] = LoopPlan
    _gpu: int | None = None

    def __init__(self) -> None:
        self.report = ""  # of the last run
        self._plans: list[LoopPlan] = []
        self._slots: dict[Key, Blob] = {}  # they hold values only while a plan is made
        self._past: deque[dict[Blob, Shape]] = deque(maxlen=_MOST_SHAPES)
        self._declined: dict[tuple[Any, ...], str] = {}
        self._lists_of_sizes: list[Key] = []
        self._runs = self._planned = 0

    def decline(self, reason: str) -> None:
        self.report = f"its loop runs in Python, because {reason}"

    def run(self, loop: Loop) -> Outcome | None:
        self._runs += 1
        steps = [step for net in loop.nets for step in net.steps]
        try:
            values = self._values(loop, steps)
            plan = next((plan for plan in self._plans if plan.serves(values)), None) or self._plan(loop, steps, values)
            need(outcome := plan.run(loop, values), "a check has refused its input")
        except ListsSizes as found:
            self._lists_of_sizes += found.keys
            return self.run(loop)
        except Declined as declined:
            self.decline(str(declined))
            return None
        after = f", {len(plan.afterwards.table.stages)} afterwards" if plan.afterwards else ""
        self.report = f"its loop is native; stages: {len(plan.each_round.table.stages)} in each round{after}"
        return outcome

    def _values(self, loop: Loop, steps: Sequence[Step]) -> dict[Key, Any]:
        """What each slot holds in the first round."""
        need(loop.rounds > 0, "it has no rounds")
        rows, values = rows_of(loop), dict[Key, Any]({ROUNDS: _Sizes((loop.rounds,))})
        values |= {("outer", name): _tensor(blob.read()) for name, blob in _outer_blobs(loop, steps).items()}
        values |= {key: _first(own, loop.rounds) for key, own in rows.items()}
        values |= {("summed", position): _tensor(total) for position, (_, total) in enumerate(loop.summed)}
        need(all(gpu_holding(x) in (None, self._gpu) for x in values.values()), "an input is on another device")
        for key in self._lists_of_sizes:
            need(key not in rows or _is_steady(rows[key], loop), UNSTEADY)
            need(values[key].dtype.kind == "i", BAD_INPUT)
            values["sizes", key] = _Sizes(tuple(values[key].ravel().tolist()))
        return values

    def _plan(self, loop: Loop, steps: Sequence[Step], values: Mapping[Key, Array]) -> LoopPlan:
        kinds = tuple((x.dtype, x.ndim, 0 in x.shape) for x in values.values())
        need(kinds not in self._declined, self._declined.get(kinds, ""))
        need(self._planned < _FREE_PLANS + self._runs // _RUNS_PER_PLAN, "its inputs keep needing new plans")
        slots = {key: self._slots.setdefault(key, Blob(str(key))) for key in values}
        facts = Facts(may_fix=self._planned < _PLANS_THAT_MAY_FIX)
        try:
            for key, blob in slots.items():
                blob.value = values[key]
            plan = self._new_plan(loop, steps, slots, Symbols(self._past, facts), facts)
        except Declined as declined:
            if not (
                isinstance(declined, ListsSizes) or str(declined).endswith(BAD_INPUT)
            ):  # the next input may be good
                self._declined[kinds] = str(declined)
            raise
        finally:
            for blob in slots.values():
                blob.value = None
            facts.xp = None  # the plan's sizes lead there, and would keep the first run's arrays alive
        self._past.append({blob: values[key].shape for key, blob in slots.items()})
        self._plans, self._planned = [plan, *self._plans[: _MOST_PLANS - 1]], self._planned + 1
        return plan
