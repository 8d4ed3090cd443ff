"""RecurrentNetwork runs a step net along a sequence."""

from collections.abc import Callable
from operator import is_
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Gradient, Index, NetError, Real, operator
from operators.core.arrays import describe, is_array, placeholder, to_host
from operators.core.checks import check_rank, check_shape, check_size, require
from operators.core.gradient import Withheld
from operators.core.loops import LoopEngine
from operators.core.nets import blob_of, read_from_outside, written_by
from operators.core.nets.editing import as_net
from operators.core.nets.wirings import RECURRENT
from operators.cuda.runtime import brought_to, gpu_holding
from operators.runtime.handles import ANSWERS_ON_HOST, expect, kept
from operators.sequence.recurrent_gradient import recurrent_network_gradient
from operators.sequence.recurrent_layout import Layout
from operators.sequence.recurrent_steps import TRAITS, StepNet, Trace, finished, linked, moving


def _initial_rows(initial: Any, sequence: Array) -> Array:
    """An initial state as [rows, batch, size]. One of a single dimension serves the whole batch."""
    if not (is_array(initial) and 1 <= initial.ndim <= 3):
        raise BadInput(f"is {describe(initial)}, but must have 1 to 3 axes", initial)
    batch = sequence.shape[1]
    if initial.ndim > 1:
        require(initial.shape[-2] == batch, f"has a batch of {initial.shape[-2]}, but the input has {batch}", initial)
    return initial if initial.ndim == 3 else np.broadcast_to(initial, (1, batch, initial.shape[-1]))


def _first_rows(layout: Layout, inputs: tuple[Any, ...]) -> dict[str, Array]:
    check_rank(inputs[0], 2, or_more=True)
    return {name: _initial_rows(initial, inputs[0]) for name, initial in layout.initial_states(inputs).items()}


def _shape(*inputs: Any, layout: Layout, context: Context) -> tuple[Array | None, ...]:
    states = {
        name: placeholder((len(rows) + len(inputs[0]), *rows.shape[1:]), rows.dtype)
        for name, rows in _first_rows(layout, inputs).items()
    }
    return *(states[name][offset:] for name, offset in layout.sources(context.outputs)), None


class _Wired:
    """What every run of one operator starts from."""

    def __init__(self, layout: Layout, context: Context) -> None:
        links, states = layout.links(), layout.recurrent_states
        self.links, self.sources, self.names = links, layout.sources(context.outputs), [*map(blob_of, context.inputs)]
        shared = {x.internal for x in links if x.external in states and any(map(x.overlaps, links))}
        self.step = StepNet(as_net(layout.step_net), {*layout.link_internal, layout.timestep}, context, shared)
        self.results = [link for link in links if link.internal in self.step.makes and link.external in states]
        outer = set(read_from_outside(as_net(layout.step_net).op)).difference(self.step.takes)
        self.may_repeat = layout.backward_step_net is None and outer <= {*self.names} and context.xp is np
        self.last: _Forward | None = None  # which an engine may be able to repeat
        # The first row of each state from which on every row is written before it is read.
        self.written_from = {
            x.external: x.offset
            for x in self.results
            if x.window == 1 and x.internal not in self.step.takes
            if all(y is x or y.external != x.external or y.offset + y.window <= x.offset for y in links)
        }


class _Forward:
    """One run along the sequence, in memory of its own."""

    def __init__(self, inputs: tuple[Any, ...], layout: Layout, context: Context) -> None:
        first_rows = _first_rows(layout, inputs)
        if not context.state:
            context.state["step"] = _Wired(layout, context)
        wired: _Wired = context.state["step"]
        self._layout, self._links, self._step, self._results = layout, wired.links, wired.step, wired.results
        self.trace, self._steps = (trace := Trace(layout, wired.sources)), len(inputs[0])
        self._inputs, self._first_rows, self._written_from = inputs, first_rows, wired.written_from
        self._again: tuple[LoopEngine, Callable[[], object]] | None = None
        for name, rows in first_rows.items():
            trace.states[name] = context.empty((len(rows) + self._steps, *rows.shape[1:]), rows.dtype)
        self._start()
        self._sequences = dict(zip(wired.names, inputs)) | trace.states
        if layout.backward_step_net is not None:
            unsaved = {*(link.internal for link in self._results), *layout.recompute_blobs_on_backward}
            trace.steps, trace.frames = self._steps, {name: [] for name in self._step.makes if name not in unsaved}

    def _start(self) -> None:
        for (name, rows), state in zip(self._first_rows.items(), self.trace.states.values()):
            if self._written_from.get(name) != len(rows):
                state.fill(0)
            state[: len(rows)] = brought_to(rows, gpu_holding(state))

    def has_repeated(self, inputs: tuple[Any, ...], engine: LoopEngine | None) -> bool:
        """Runs again if the inputs are the same arrays, as a short loop takes less time than setting it up."""
        if self._again is None or engine is not self._again[0] or not all(map(is_, inputs, self._inputs)):
            return False
        self._start()
        self._again[1]()
        return True

    def step_by_step(self) -> None:
        trace, step, links, sequences = self.trace, self._step, self._links, self._sequences
        stages = []  # each piece, the links that it writes, and the links that then have new rows
        for piece, made in step.pieces:
            written = [link for link in self._results if link.internal in made]
            stages.append((piece, written, [link for link in links if any(map(link.overlaps, written))]))
        for t in range(self._steps):
            step.give(linked(links, sequences, t, self._layout.timestep))
            for piece, written, stale in stages:
                piece.run()
                for link in written:
                    rows = link.rows(sequences, t)
                    rows[...] = step.result(link.internal, rows)
                    trace.shapes[link.external, link.offset] = step.workspace.read(link.internal).shape
                for link in stale:
                    step.workspace.store(link.internal, link.rows(sequences, t))
            for name, values in trace.frames.items():
                values.append(kept(step.workspace.read(name)))

    def at_once(self, engine: LoopEngine) -> bool:
        given = moving(self._links, self._sequences, self._steps, self._layout.timestep)
        written = [(link.internal, link.moving(self._sequences)) for link in self._results]
        if outcome := engine.run(self._step.loop(self._steps, given, written=written, saved=list(self.trace.frames))):
            self.trace.frames = outcome.saved
            self.trace.shapes = {(x.external, x.offset): outcome.shapes[x.internal] for x in self._results}
            self._again = outcome.again and (engine, outcome.again)
        return outcome is not None


@operator("RecurrentNetwork", outputs="states... workspaces", results=-1, wiring=RECURRENT, shape=_shape, **TRAITS)
def recurrent_network(sequence: Array, *states_and_weights: Any, layout: Layout, context: Context) -> tuple[Any, ...]:
    """Runs `step_net` once for each row of the first input, and gives the rows of the states that it carries."""
    check_rank(sequence, 2, or_more=True)
    inputs, run = (sequence, *states_and_weights), getattr(context.state.get("step"), "last", None)
    if run is None or not run.has_repeated(inputs, context.loops):
        run = finished(lambda: _Forward(inputs, layout, context), len(sequence), context)
        wired: _Wired = context.state["step"]
        wired.last = run if wired.may_repeat else None
    trace = run.trace
    outputs = [trace.states[name][offset:] for name, offset in trace.sources]
    return *(map(kept, outputs) if trace.steps else outputs), trace  # the gradient needs them as they are now


def _with_unlisted(g: Gradient, layout: Layout) -> dict[str, Any]:
    """The parameters, among them each unlisted input of which the backward step net makes a gradient."""
    made = written_by(as_net(layout.backward_step_net).op)
    shares = dict(zip(layout.param, layout.param_grads or [blob_of(g.inputs[i]) + "_grad" for i in layout.param]))
    for i in layout.unlisted:
        if (name := blob_of(g.inputs[i])) + "_grad" in made:
            shares[i] = name + "_grad"
        else:
            g.withheld[i] = Withheld(
                f"the step net of RecurrentNetwork, which makes '{g.outputs[0]}', reads '{name}', but its backward "
                f"step net makes no '{name}_grad'. If no gradient is wanted, list '{name}' among the operator's inputs."
            )
    return {"param": list(shares), "param_grads": list(shares.values())} if layout.unlisted and shares else {}


@recurrent_network.gradient
def _(g: Gradient) -> None:
    layout: Layout = g.settings["layout"]
    if layout.backward_step_net is None:
        raise NetError(f"the recurrent net that makes '{g.outputs[0]}' was built forward_only, so it has no gradient")
    g.withhold(*(g.inputs[i] for i in layout.withheld))
    more = _with_unlisted(g, layout)
    reached = [i for i, gradient in enumerate(g.of_outputs[:-1]) if gradient is not None]
    g.emit(
        recurrent_network_gradient,
        [*map(g.of_output, reached), *g.inputs, *g.outputs],
        [g.of(g.inputs[i]) for i in (0, *more.get("param", layout.param), *layout.initial_recurrent_state_ids)],
        outputs_with_grads=reached,
        **more,
    )


@operator("RecurrentNetworkBlobFetcher", **ANSWERS_ON_HOST)
def recurrent_network_blob_fetcher(trace: object, *, prefix: str = "rnn", context: Context) -> Array:
    """Copies each step's blobs to the host, as `<prefix>_<blob><step>`, and gives those names."""
    run, blobs = expect(trace, Trace, "RecurrentNetwork"), dict[str, Any]()
    links = run.layout.links()
    outer = {link.external for link in links}.difference(run.states)
    sequences = {name: context.workspace.read(name) for name in outer} | run.states
    for t in range(run.steps):
        seen = linked(links, sequences, t, run.layout.timestep) | run.frame(t)
        blobs |= {f"{prefix}_{name}{t}": seen[name] for name in sorted(seen)}
    tensors = {name: to_host(value) for name, value in blobs.items() if is_array(value)}
    for name, value in tensors.items():
        context.workspace.store(name, value)
    return np.array([name.encode() for name in tensors], object)


def _rows_at(timestep: Array, sequence: Array, offset: int, window: int) -> Array:
    check_size(timestep, 1)
    check_rank(sequence, 1, or_more=True)
    start = int(timestep.item()) + offset
    require(0 <= start <= len(sequence) - window, f"has no rows {start} to {start + window - 1}", sequence)
    return sequence[start : start + window]


@operator("rnn_internal_apply_link", outputs="window sequence", updates=[(1, 1)], views=[(1, 0)], host_inputs=(0,))
def apply_link(timestep: Index, sequence: Array, *, offset: int, window: int) -> tuple[Array, Array]:
    """The `window` rows of a sequence from `timestep + offset` on, sharing its memory."""
    return _rows_at(timestep, sequence, offset, window), sequence


@operator("rnn_internal_accumulate_gradient_input", updates=[(2, 0)], host_inputs=(0,))
def accumulate_gradient_input(timestep: Index, incoming: Real, total: Real, *, offset: int) -> Array:
    """Adds row `timestep` of one gradient to row `timestep + offset` of another."""
    row, target = _rows_at(timestep, incoming, 0, 1), _rows_at(timestep, total, offset, 1)
    check_shape(row, target.shape)
    target += row
    return total
