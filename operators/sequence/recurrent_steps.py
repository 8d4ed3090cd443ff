"""What RecurrentNetwork and its gradient share: a step net, the ways to run it, and the record of its steps."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from operators import Array, BadInput, Context
from operators.core.arrays import describe, is_array
from operators.core.loops import Loop, LoopEngine, Rows
from operators.core.nets import blob_of, read_from_outside, written_by
from operators.core.types import Shape
from operators.cuda.runtime import brought_to, gpu_holding
from operators.proto.caffe2_pb2 import NetDef
from operators.runtime.sub_nets import HOLDS_NETS, bind
from operators.sequence.recurrent_layout import Layout, Link

_EXECUTOR = ("enable_rnn_executor", "rnn_executor_debug", "rnn_executor.num_threads", "rnn_executor.max_cuda_streams")
TRAITS = HOLDS_NETS | {"in_place": (), "ignores": _EXECUTOR}


class Run(Protocol):
    """One pass along a sequence, in either of two ways."""

    def step_by_step(self) -> None: ...

    def at_once(self, engine: LoopEngine) -> bool: ...


_Run = TypeVar("_Run", bound=Run)


@dataclass
class Trace:
    """What the gradient needs of a forward run."""

    layout: Layout
    sources: list[tuple[str, int]]
    states: dict[str, Array] = field(default_factory=dict)
    shapes: dict[tuple[str, int], Shape] = field(default_factory=dict)  # as the step net made them, by state and offset
    steps: int = 0  # that have been recorded: none in a forward-only net
    frames: dict[str, Any] = field(default_factory=dict)  # the other blobs: a list of values, or an array of rows

    def frame(self, t: int) -> dict[str, Any]:
        return {name: rows[t] if isinstance(rows, list) else rows[t, ...] for name, rows in self.frames.items()}


class StepNet:
    """A net in a workspace of its own, into which the blobs that it is `given` are copied at each step.

    It is cut after each operator that writes one of the `shared` blobs, whose rows other links stand for too.
    """

    def __init__(self, net: NetDef, given: Collection[str], context: Context, shared: Collection[str] = ()) -> None:
        reads = read_from_outside(net.op)
        outer = {blob_of(name): name for name in context.inputs}
        self.workspace = context.workspace.child({name: outer.get(name, name) for name in reads if name not in given})
        self.takes = [name for name in reads if name in given]
        self.makes = written_by(net.op)
        for name in self.takes:
            self.workspace.store(name, None)
        cuts = [end for end, op in enumerate(net.op[:-1], 1) if any(name in shared for name in op.output)]
        runs = [net.op[start:end] for start, end in itertools.pairwise([0, *cuts, len(net.op)])]
        self.pieces = [(bind(net, self.workspace, context, ops), written_by(ops)) for ops in runs]

    def give(self, given: Mapping[str, Any]) -> None:
        for name in self.takes:
            self.workspace.store(name, given[name])

    def run(self, given: Mapping[str, Any]) -> None:
        self.give(given)
        for piece, _ in self.pieces:
            piece.run()

    def loop(self, rounds: int, given: Mapping[str, Rows], **parts: Any) -> Loop:
        """All of its steps, for an engine. It gets only those of the `given` blobs that are used."""
        used = {
            *self.takes,
            *(name for name, _ in itertools.chain(*(parts.get(x, ()) for x in ("written", "added", "summed")))),
        }
        used -= set(self.makes).difference(self.takes)
        return Loop([piece for piece, _ in self.pieces], rounds, {x: given[x] for x in given if x in used}, **parts)

    def result(self, name: str, like: Array) -> Array:
        value = self.workspace.read(name)
        if not (is_array(value) and (value.size, value.dtype) == (like.size, like.dtype)):
            raise BadInput(f"the step net made '{name}' {describe(value)}, but it must be {describe(like)}")
        return brought_to(value, gpu_holding(like)).reshape(like.shape)


def stacked(rows: Any) -> Array | None:
    """One of a trace's frames as an array. None unless its values are host tensors of one shape and dtype."""
    if not isinstance(rows, list):
        return rows
    is_even = all(type(x) is np.ndarray and (x.shape, x.dtype) == (rows[0].shape, rows[0].dtype) for x in rows)
    return np.stack(rows) if is_even else None


def cleared(x: Array) -> Array:
    x.fill(0)
    return x


def linked(links: Sequence[Link], sequences: Mapping[str, Array], t: int, timestep: str) -> dict[str, Any]:
    return {link.internal: link.rows(sequences, t) for link in links} | {timestep: np.array([t], np.int32)}


def moving(links: Sequence[Link], sequences: Mapping[str, Array], steps: int, timestep: str) -> dict[str, Rows]:
    return {x.internal: x.moving(sequences) for x in links} | {timestep: Rows(np.arange(steps, dtype=np.int32))}


def finished(start: Callable[[], _Run], steps: int, context: Context) -> _Run:
    """The loop in Python is the definition. An engine that gives up may have spoilt its run, so another is begun."""
    if context.loops and steps and (run := start()).at_once(context.loops):
        return run
    (run := start()).step_by_step()
    return run
