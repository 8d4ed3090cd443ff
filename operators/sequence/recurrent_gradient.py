"""RecurrentNetworkGradient runs a backward step net from the end of a sequence to its start."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from operators import MANY, Array, BadInput, Context, operator
from operators.core.arrays import allocate
from operators.core.checks import check_shape, require
from operators.core.loops import LoopEngine, Rows
from operators.core.nets import blob_of, read_from_outside, written_by
from operators.core.nets.editing import as_net
from operators.core.nets.wirings import RECURRENT_BACKWARD
from operators.core.types import Shape
from operators.runtime.handles import expect
from operators.sequence.recurrent_layout import Layout, Link
from operators.sequence.recurrent_steps import TRAITS, StepNet, Trace, cleared, finished, linked, moving, stacked


def _empty_like(x: Array) -> Array:
    return allocate(x.shape, x.dtype) if type(x) is np.ndarray else np.empty_like(x)  # numpy's own is not aligned


def _gradient_shape(*inputs: Any, layout: Layout, **_: Any) -> tuple[Array, ...]:
    forward = inputs[len(layout.outputs_with_grads) :]
    return tuple(forward[i] for i in (0, *layout.param, *layout.initial_recurrent_state_ids))


def _state_gradients(trace: Trace, layout: Layout, incoming: Sequence[Any]) -> dict[str, Array]:
    gradients = {name + "_grad": cleared(_empty_like(state)) for name, state in trace.states.items()}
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


def _backward_step(layout: Layout, seeds: Sequence[Link], context: Context) -> StepNet:
    if not context.state:
        saved = set(written_by(as_net(layout.step_net).op)).difference(layout.recompute_blobs_on_backward)
        given = {*saved, *layout.link_internal, *(link.internal for link in seeds), layout.timestep}
        context.state["step"] = StepNet(as_net(layout.backward_step_net), given, context)
    return context.state["step"]


def _shapes_as_made(trace: Trace, links: Sequence[Link]) -> dict[str, Shape]:
    """A step net may make a state without its leading axis. Its gradient operators then expect that shape."""
    shapes = trace.shapes | {(state + "_grad", offset): shape for (state, offset), shape in trace.shapes.items()}
    return {link.internal: shapes[key] for link in links if (key := (link.external, link.offset)) in shapes}


def _of_initial(gradient: Array, initial: Array, steps: int) -> Array:
    rows = gradient[: len(gradient) - steps]
    return rows.sum((0, 1)) if initial.ndim == 1 else rows.reshape(initial.shape)


class _Backward:
    """One run back along the sequence, in memory of its own."""

    def __init__(self, inputs: tuple[Any, ...], trace: Trace, layout: Layout, context: Context) -> None:
        at = slice(len(layout.outputs_with_grads), None)
        forward, names = inputs[at], [blob_of(name) for name in context.inputs[at]]
        self._trace, self._layout, self._initial = trace, layout, layout.initial_states(forward)
        self._sequences = dict(zip(names, forward)) | trace.states
        gradients = _state_gradients(trace, layout, inputs[: at.start])
        self._of_sequence = _empty_like(forward[0])  # cleared only if need be
        seeds, results = context.state.get("links") or _seeds_and_results(layout, gradients)
        self._seeds: list[Link] = seeds
        self._gradients = {link.external: self._of_sequence for link in results} | gradients
        self._step, self._links = _backward_step(layout, self._seeds, context), layout.links()
        context.state["links"] = self._seeds, results
        self._as_made = _shapes_as_made(trace, [*self._links, *self._seeds])
        self._totals = [cleared(_empty_like(forward[i])) for i in layout.param]
        known = {*self._step.makes, *(link.internal for link in (*self._links, *self._seeds)), layout.timestep}
        shares = zip(layout.param_grads or [names[i] + "_grad" for i in layout.param], self._totals)
        self._shares = [(name, total) for name, total in shares if name in known]
        self._results = [link for link in results if link.internal in known]

    def step_by_step(self) -> None:
        step, gradients, timestep = self._step, self._gradients, self._layout.timestep
        self._of_sequence.fill(0)
        for t in reversed(range(self._trace.steps)):
            given = linked(self._links, self._sequences, t, timestep) | linked(self._seeds, gradients, t, timestep)
            reshaped = {name: given[name].reshape(shape) for name, shape in self._as_made.items()}
            step.run(given | reshaped | self._trace.frame(t))
            for name, total in [*((link.internal, link.rows(gradients, t)) for link in self._results), *self._shares]:
                total += step.result(name, total) if name in step.makes else given[name]

    def at_once(self, engine: LoopEngine) -> bool:
        trace, gradients, timestep = self._trace, self._gradients, self._layout.timestep
        given = moving(self._links, self._sequences, trace.steps, timestep)
        given |= moving(self._seeds, gradients, trace.steps, timestep)
        given |= {name: given[name]._replace(shape=shape) for name, shape in self._as_made.items()}
        for name in (name for name in trace.frames if name in self._step.takes):
            if (rows := stacked(trace.frames[name])) is None:
                engine.decline(f"'{name}' is not a tensor of one shape at every step")
                return False
            given[name] = Rows(rows, shape=rows.shape[1:])
        parts = [(link.internal, link.moving(gradients)) for link in self._results]
        of_sequence = [(name, rows) for name, rows in parts if rows.sequence is self._of_sequence]
        written = of_sequence if [(rows.offset, rows.window) for _, rows in of_sequence] == [(0, 1)] else []
        if not written:
            self._of_sequence.fill(0)
        added = [part for part in parts if not written or part[1].sequence is not self._of_sequence]
        loop = self._step.loop(trace.steps, given, written=written, added=added, summed=self._shares, backwards=True)
        return engine.run(loop) is not None

    def results(self) -> tuple[Array, ...]:
        of_states = (
            _of_initial(self._gradients[x + "_grad"], value, self._trace.steps) for x, value in self._initial.items()
        )
        return self._of_sequence, *self._totals, *of_states


@operator("RecurrentNetworkGradient", outputs=(1, MANY), wiring=RECURRENT_BACKWARD, shape=_gradient_shape, **TRAITS)
def recurrent_network_gradient(*inputs: object, layout: Layout, context: Context) -> tuple[Array, ...]:
    """The gradients of the sequence, the parameters and the initial states."""
    trace = expect(inputs[-1] if inputs else None, Trace, "RecurrentNetwork")
    steps = len(inputs[len(layout.outputs_with_grads)])  # type: ignore[arg-type]
    require(layout.backward_step_net and trace.steps == steps, "the forward operator kept nothing for it")
    return finished(lambda: _Backward(inputs, trace, layout, context), steps, context).results()
