"""Learning-rate schedules made of sub-nets. Every optimizer takes one as its `policy`.

    warmup(100, then=piecewise_decay([1000, 2000], [1.0, 0.1, 0.01]))

A schedule gives the base rate's multiplier at each step. Steps count from 1, and nested schedules all see that count.
"""

import itertools
import numbers
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.errors import SettingError, demand
from operators.core.errors import BadInput, nearest
from operators.optim.policies import SETTINGS, curve_of, is_setting
from operators.proto.arguments import MakeArgument, value_of

__all__ = ["Policy", "Schedule", "piecewise_decay", "warmup"]


@runtime_checkable
class Schedule(Protocol):
    def emit(self, net: Net, counter: BlobReference, base_rate: float, rate: BlobReference) -> None:
        """Adds operators that set `rate`, one float32, to `base_rate` times the multiplier for the step `counter`."""


class Policy:
    """One of the LearningRate operator's policies, with its settings."""

    def __init__(self, name: str = "fixed", **settings: Any) -> None:
        self.name, self.settings = name, {key: value for key, value in settings.items() if value is not None}
        for key in self.settings:
            if not is_setting(key):
                raise TypeError(f"no learning-rate policy has a setting '{key}'.{nearest(key, SETTINGS)}")
        try:
            curve_of(name, {"base_lr": 1.0, **{k: value_of(MakeArgument(k, v)) for k, v in self.settings.items()}})
        except BadInput as problem:
            raise SettingError(f"policy={name!r}: {problem}") from None

    def emit(self, net: Net, counter: BlobReference, base_rate: float, rate: BlobReference) -> None:
        net.LearningRate(counter, rate, base_lr=float(base_rate), policy=self.name, **self.settings)


class _Constant:
    def __init__(self, multiplier: float) -> None:
        demand(multiplier >= 0, f"a rate's multiplier cannot be {multiplier}")
        self.multiplier = multiplier

    def emit(self, net: Net, counter: BlobReference, base_rate: float, rate: BlobReference) -> None:
        Policy().emit(net, counter, base_rate * self.multiplier, rate)


class _Branch:
    """`before` up to and including the step `boundary`, and `after` from then on."""

    def __init__(self, before: Schedule, boundary: int, after: Schedule) -> None:
        self.before, self.boundary, self.after = before, boundary, after

    def emit(self, net: Net, counter: BlobReference, base_rate: float, rate: BlobReference) -> None:
        boundary = rate + f"_step_{self.boundary}"
        net.ConstantFill([], boundary, shape=[1], value=self.boundary, dtype=DataType.INT64)
        condition = net.LE([counter, boundary], rate + f"_until_{self.boundary}")
        branches = {}
        for argument, schedule in (("then_net", self.before), ("else_net", self.after)):
            branch = Net(f"{rate}_{argument}")
            schedule.emit(branch, counter, base_rate, rate)
            branches[argument] = branch.Proto()
        net.If([condition, counter], rate, **branches)


def _as_schedule(piece: Schedule | float) -> Schedule:
    if isinstance(piece, numbers.Real):
        return _Constant(float(piece))
    if not isinstance(piece, Schedule):
        raise TypeError(f"a piece of a schedule is a number or a schedule, not {type(piece).__name__}")
    return piece


def _bisect(boundaries: Sequence[int], pieces: Sequence[Schedule]) -> Schedule:
    """Halving keeps the nesting shallow: protobuf reads only 100 levels."""
    if not boundaries:
        return pieces[0]
    middle = len(boundaries) // 2
    before = _bisect(boundaries[:middle], pieces[: middle + 1])
    return _Branch(before, boundaries[middle], _bisect(boundaries[middle + 1 :], pieces[middle + 1 :]))


def piecewise_decay(boundaries: Sequence[int], multipliers: Sequence[Schedule | float]) -> Schedule:
    """`multipliers[i]` up to and including the step `boundaries[i]`, and the last one ever after.

    Each is a number or another schedule.
    """
    steps = [int(boundary) for boundary in boundaries]
    demand(steps == list(boundaries), f"the boundaries {list(boundaries)} must be whole numbers of steps")
    demand(all(a < b for a, b in itertools.pairwise([0, *steps])), f"the boundaries {steps} must be positive, and rise")
    demand(
        len(multipliers) == len(steps) + 1,
        f"{len(steps)} boundaries need {len(steps) + 1} multipliers, not {len(multipliers)}",
    )
    return _bisect(steps, [_as_schedule(piece) for piece in multipliers])


def warmup(steps: int, then: Schedule | float = 1.0, start: float = 0.0) -> Schedule:
    """Climbs in a line from `start` to reach 1 at the step `steps`, and follows `then` after it."""
    if steps == 0:
        return _as_schedule(then)
    return piecewise_decay([steps], [Policy("linearWarmup", start_multiplier=start, num_iter=steps), then])
