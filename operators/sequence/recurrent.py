"""RecurrentNetwork runs a step net along a sequence; its gradient runs a backward step net the other way."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from operators import MANY, Array, BadInput, Context, Gradient, Index, NetError, Real, operator
from operators.arrays import describe, is_array, placeholder, to_host
from operators.checks import check_rank, check_shape, check_size, require
from operators.core.nets import blob_of, read_from_outside, written_by
from operators.core.nets.editing import as_net
from operators.core.nets.wirings import RECURRENT, RECURRENT_BACKWARD
from operators.cuda.runtime import brought_to, gpu_holding
from operators.proto.caffe2_pb2 import NetDef
from operators.runtime.handles import ANSWERS_ON_HOST, expect, kept
from operators.runtime.sub_nets import HOLDS_NETS, bind
from operators.sequence.recurrent_layout import Layout, Link
from operators.types import Shape

_EXECUTOR = ("enable_rnn_executor", "rnn_executor_debug", "rnn_executor.num_threads", "rnn_executor.max_cuda_streams")
_TRAITS = HOLDS_NETS | {"in_place": (), "ignores": _EXECUTOR}


@dataclass
class Trace:
    """What the gradient needs of a forward run."""

    layout: Layout
    sources: list[tuple[str, int]]
    states: dict[str, Array] = field(default_factory=dict)
    shapes: dict[tuple[str, int], Shape] = field(default_factory=dict)  # as the step net made them, by state and offset
    frames: list[dict[str, Any]] = field(default_factory=list)  # each step's other blobs; none in a forward-only net


class _StepNet:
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

    def result(self, name: str, like: Array) -> Array:
        value = self.workspace.read(name)
        if not (is_array(value) and (value.size, value.dtype) == (like.size, like.dtype)):
            raise BadInput(f"the step net made '{name}' {describe(value)}, but it must be {describe(like)}")
        return brought_to(value, gpu_holding(like)).reshape(like.shape)


def _initial_rows(initial: Any, sequence: Array) -> Array:
    """An initial state as [rows, batch, size]. One of a single dimension serves the whole batch."""
    require(is_array(initial) and 1 <= initial.ndim <= 3, f"is {describe(initial)}, but must have 1 to 3 axes", initial)
    batch = sequence.shape[1]
    if initial.ndim > 1:
        require(initial.shape[-2] == batch, f"has a batch of {initial.shape[-2]}, but the input has {batch}", initial)
    return np.broadcast_to(initial, (len(initial) if initial.ndim == 3 else 1, batch, initial.shape[-1]))


def _first_rows(layout: Layout, inputs: tuple[Any, ...]) -> dict[str, Array]:
    check_rank(inputs[0], 2, or_more=True)
    return {name: _initial_rows(initial, inputs[0]) for name, initial in layout.initial_states(inputs).items()}


def _shape(*inputs: Any, layout: Layout, context: Context) -> tuple[Array | None, ...]:
    states = {
        name: placeholder((len(rows) + len(inputs[0]), *rows.shape[1:]), rows.dtype)
        for name, rows in _first_rows(layout, inputs).items()
    }
    return *(states[name][offset:] for name, offset in layout.sources(context.outputs)), None


def _linked(links: Sequence[Link], sequences: Mapping[str, Array], t: int, timestep: str) -> dict[str, Any]:
    return {link.internal: link.rows(sequences, t) for link in links} | {timestep: np.array([t], np.int32)}


@operator("RecurrentNetwork", outputs=(2, MANY), results=-1, wiring=RECURRENT, shape=_shape, **_TRAITS)
def recurrent_network(sequence: Array, *rest: Any, layout: Layout, context: Context) -> tuple[Any, ...]:
    """Runs `step_net` once for each row of the first input, and gives the rows of the states that it carries."""
    trace, links = Trace(layout, layout.sources(context.outputs)), layout.links()
    for name, rows in _first_rows(layout, (sequence, *rest)).items():
        trace.states[name] = context.xp.zeros((len(rows) + len(sequence), *rows.shape[1:]), rows.dtype)
        trace.states[name][: len(rows)] = brought_to(rows, gpu_holding(trace.states[name]))
    sequences = dict(zip(map(blob_of, context.inputs), (sequence, *rest))) | trace.states
    if not context.state:
        shared = {link.internal for link in links if link.external in trace.states and any(map(link.overlaps, links))}
        given = {*layout.link_internal, layout.timestep}
        context.state["step"] = _StepNet(as_net(layout.step_net), given, context, shared)
    step: _StepNet = context.state["step"]
    results = [link for link in links if link.internal in step.makes and link.external in trace.states]
    unsaved = {*(link.internal for link in results), *layout.recompute_blobs_on_backward}
    stages = []  # each piece, the links that it writes, and the links that then have new rows
    for piece, made in step.pieces:
        written = [link for link in results if link.internal in made]
        stages.append((piece, written, [link for link in links if any(map(link.overlaps, written))]))
    for t in range(len(sequence)):
        step.give(_linked(links, sequences, t, layout.timestep))
        for piece, written, stale in stages:
            piece.run()
            for link in written:
                rows = link.rows(sequences, t)
                rows[...] = step.result(link.internal, rows)
                trace.shapes[link.external, link.offset] = step.workspace.read(link.internal).shape
            for link in stale:
                step.workspace.store(link.internal, link.rows(sequences, t))
        if layout.backward_step_net is not None:
            trace.frames.append({name: kept(step.workspace.read(name)) for name in step.makes if name not in unsaved})
    return *(trace.states[name][offset:].copy() for name, offset in trace.sources), trace


def _gradient_shape(*inputs: Any, layout: Layout, **_: Any) -> tuple[Array, ...]:
    forward = inputs[len(layout.outputs_with_grads) :]
    return tuple(forward[i] for i in (0, *layout.param, *layout.initial_recurrent_state_ids))


def _state_gradients(trace: Trace, layout: Layout, incoming: Sequence[Any]) -> dict[str, Array]:
    gradients = {name + "_grad": np.zeros_like(state) for name, state in trace.states.items()}
    for output, gradient in zip(layout.outputs_with_grads, incoming):
        name, offset = trace.sources[output]
        rows = gradients[name + "_grad"][offset:]
        check_shape(gradient, rows.shape)
        rows += gradient
    return gradients


def _seeds_and_results(layout: Layout, state_gradients: Collection[str]) -> tuple[list[Link], list[Link]]:
    """The links that bring a step the gradients of its new rows, and those that take its own gradients away."""
    links, ops = layout.backward_links(), as_net(layout.backward_step_net).op
    made = set(written_by(ops)).difference(read_from_outside(ops))
    seeds = [
        link for link in links if link.external in state_gradients and link.offset > 0 and link.internal not in made
    ]
    results = [link for link in links if link not in seeds]
    for link in results:
        if any(map(link.overlaps, seeds)):
            raise BadInput(
                f"a gradient through '{link.internal}', a window on the step's own new row, is not supported"
            )
    return seeds, results


def _backward_step(layout: Layout, seeds: Sequence[Link], context: Context) -> _StepNet:
    if not context.state:
        saved = set(written_by(as_net(layout.step_net).op)).difference(layout.recompute_blobs_on_backward)
        given = {*saved, *layout.link_internal, *(link.internal for link in seeds), layout.timestep}
        context.state["step"] = _StepNet(as_net(layout.backward_step_net), given, context)
    return context.state["step"]


def _shapes_as_made(trace: Trace, links: Sequence[Link]) -> dict[str, Shape]:
    """A step net may make a state without its leading axis. Its gradient operators then expect that shape."""
    shapes = trace.shapes | {(state + "_grad", offset): shape for (state, offset), shape in trace.shapes.items()}
    return {link.internal: shapes[key] for link in links if (key := (link.external, link.offset)) in shapes}


def _of_initial(gradient: Array, initial: Array, steps: int) -> Array:
    rows = gradient[: len(gradient) - steps]
    return rows.sum((0, 1)) if initial.ndim == 1 else rows.reshape(initial.shape)


@operator("RecurrentNetworkGradient", outputs=(1, MANY), wiring=RECURRENT_BACKWARD, shape=_gradient_shape, **_TRAITS)
def recurrent_network_gradient(*inputs: object, layout: Layout, context: Context) -> tuple[Array, ...]:
    """The gradients of the sequence, the parameters and the initial states."""
    trace = expect(inputs[-1] if inputs else None, Trace, "RecurrentNetwork")
    at = slice(len(layout.outputs_with_grads), None)
    forward: tuple[Any, ...] = inputs[at]
    names, steps = [blob_of(name) for name in context.inputs[at]], len(forward[0])
    require(layout.backward_step_net and len(trace.frames) == steps, "the forward operator kept nothing for it")
    sequences, gradients = dict(zip(names, forward)) | trace.states, _state_gradients(trace, layout, inputs[: at.start])
    of_sequence = np.zeros_like(forward[0])
    seeds, results = context.state.get("links") or _seeds_and_results(layout, gradients)
    gradients |= {link.external: of_sequence for link in results if link.external not in gradients}
    step, links = _backward_step(layout, seeds, context), layout.links()
    context.state["links"] = seeds, results
    as_made = _shapes_as_made(trace, [*links, *seeds])
    totals = [np.zeros_like(forward[i]) for i in layout.param]
    shares = layout.param_grads or [names[i] + "_grad" for i in layout.param]
    for t in reversed(range(steps)):
        given = _linked(links, sequences, t, layout.timestep) | _linked(seeds, gradients, t, layout.timestep)
        step.run(given | {name: given[name].reshape(shape) for name, shape in as_made.items()} | trace.frames[t])
        for name, total in [*((link.internal, link.rows(gradients, t)) for link in results), *zip(shares, totals)]:
            if name in step.makes or name in given:
                total += step.result(name, total) if name in step.makes else given[name]
    initials = layout.initial_states(forward).items()
    return of_sequence, *totals, *(_of_initial(gradients[name + "_grad"], value, steps) for name, value in initials)


@recurrent_network.gradient
def _(g: Gradient) -> None:
    layout: Layout = g.settings["layout"]
    if layout.backward_step_net is None:
        raise NetError(f"the recurrent net that makes '{g.outputs[0]}' was built forward_only, so it has no gradient")
    g.withhold(*(g.inputs[i] for i in layout.withheld))
    reached = [i for i, gradient in enumerate(g.of_outputs[:-1]) if gradient is not None]
    g.emit(
        recurrent_network_gradient,
        [*map(g.of_output, reached), *g.inputs, *g.outputs],
        [g.of(g.inputs[i]) for i in (0, *layout.param, *layout.initial_recurrent_state_ids)],
        outputs_with_grads=reached,
    )


@operator("RecurrentNetworkBlobFetcher", **ANSWERS_ON_HOST)
def recurrent_network_blob_fetcher(trace: object, *, prefix: str = "rnn", context: Context) -> Array:
    """Copies each step's blobs to the host, as `<prefix>_<blob><step>`, and gives those names."""
    run, blobs = expect(trace, Trace, "RecurrentNetwork"), dict[str, Any]()
    links = run.layout.links()
    outer = {link.external for link in links}.difference(run.states)
    sequences = {name: context.workspace.read(name) for name in outer} | run.states
    for t, frame in enumerate(run.frames):
        seen = _linked(links, sequences, t, run.layout.timestep) | frame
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


@operator("rnn_internal_apply_link", outputs=2, updates=[(1, 1)], views=[(1, 0)], host_inputs=(0,))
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
