"""From a net, its inputs and its weights to a traced graph."""

import contextlib
import itertools
import warnings
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from netbuilder.onnx.exporting import boundary, open_sizes, weights
from netbuilder.onnx.exporting.blocks import Blobs
from netbuilder.onnx.exporting.placeholders import Origins
from netbuilder.onnx.exporting.protos import Draft, draft_of
from netbuilder.onnx.exporting.tracing import Value, recording
from netbuilder.onnx.exporting.translation import Translation
from operators.core.arrays import is_array, placeholder
from operators.core.errors import NetError, NetWarning, nearest
from operators.core.int8 import codes_and_grid
from operators.core.nets import backward_slice, written_by
from operators.core.nets.declarations import Declared, declared_inputs
from operators.core.nets.slices import Step
from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from workspace.graph.shapes import Inference

OPSETS = range(17, min(onnx.defs.onnx_opset_version(), 26) + 1)
UPDATED = "_updated"  # ends the name of an output that is an input's new value, since ONNX gives no name twice
_MOST_LISTED = 4


class ExportError(NetError):
    """A net cannot be exported. The message lists every cause."""


@dataclass(frozen=True)
class Options:
    opset: int | None = None  # None is the oldest that serves the net
    dynamic_batch: bool = True
    with_state: bool = True  # whether the blobs that the net overwrites become inputs and outputs
    least_opset: int = OPSETS[0]

    def __post_init__(self) -> None:
        if (opset := self.least_opset if self.opset is None else self.opset) not in OPSETS:
            raise ExportError(f"opset {opset!r} is not supported: use {OPSETS[0]} to {OPSETS[-1]}")


def _outputs(net: NetDef, inputs: Mapping[str, Declared]) -> list[str]:
    outputs = boundary.outputs_to_export(net)
    present = {*written_by(net.op), *inputs, *net.external_input}
    for name in outputs:
        if name not in present:
            raise ExportError(f"no operator of net '{net.name}' writes the output '{name}'.{nearest(name, present)}")
    return outputs


def _report_shared_memory(ops: Sequence[OperatorDef], translation: Translation) -> None:
    shared: dict[str, str] = {}
    for op in ops:
        if op.type in catalogue() and not catalogue()[op.type].views:
            for name in shared.keys() & {*op.output} & {*op.input}:
                translation.report(f"{op.type} -> '{name}'", f"it also changes '{shared[name]}' through an Alias")
        elif op.type in catalogue() and op.input[:1] != op.output[:1]:
            shared.update(zip([*op.input[:1], *op.output[:1]], [*op.output[:1], *op.input[:1]]))


def _raise_problems(net: NetDef, problems: Mapping[str, Mapping[str, None]]) -> None:
    lines = []
    for problem, subjects in problems.items():
        listed, more = list(subjects)[:_MOST_LISTED], len(subjects) - _MOST_LISTED
        lines.append(f"\n  {', '.join(listed)}{f' and {more} more' if more > 0 else ''}: {problem}")
    if lines:
        raise ExportError(f"net '{net.name}' cannot be exported to ONNX:" + "".join(lines))


def _in_order(net: NetDef, names: set[str], inputs: Mapping[str, Declared]) -> list[str]:
    listed = dict.fromkeys(
        [*net.external_input, *inputs, *(name for op in net.op for name in op.input), *sorted(names)]
    )
    return [name for name in listed if name in names]


def _stored(
    names: Sequence[str], init_net: NetDef | None, inputs: Mapping[str, Declared], used: set[str]
) -> dict[str, Any]:
    """The value of each blob that need not be fed. A listed input has one only if it is `used` as a weight."""
    names = [name for name in names if name not in inputs or name in used]
    made = {} if init_net is None else weights.initial_values(init_net, names)
    found = weights.from_workspace(name for name in names if name not in made) | made
    return {n: x for n, x in found.items() if n not in inputs or (is_array(x) and (x.dtype, x.shape) == inputs[n])}


def _rehearsal(inputs: Mapping[str, Declared], stored: Mapping[str, Any], state: Set[str]) -> Inference:
    rehearsal = Inference()
    for name, (dtype, shape) in inputs.items():
        sizes = tuple(size for size in shape if isinstance(size, int))
        if sizes == shape:
            rehearsal.assume(name, placeholder(sizes, dtype))
    for name, value in stored.items():
        if is_array(codes_and_grid(value)[0]):
            rehearsal.assume(name, value, exact=name not in state)
    return rehearsal


def _source(name: str, fed: Mapping[str, Declared], stored: Any, is_state: bool) -> Value | None:
    stored, grid = codes_and_grid(stored)
    if name in fed:
        value = Value(*fed[name])
    elif is_array(stored):
        value = Value(stored.dtype, stored.shape, None if is_state else stored)
        value.grid = grid
    else:
        return None
    value.label = name
    return value


@dataclass(frozen=True)
class _Job:
    """A net, cut down to what its outputs and its state need."""

    net: NetDef
    steps: Sequence[Step]
    sources: Sequence[str]
    stored: Mapping[str, Any]
    outputs: Sequence[str]
    state: Sequence[str]
    examples: Mapping[str, Declared]
    opset: int | None

    def trace(self, fed: Mapping[str, Declared], least_opset: int) -> Draft:
        net, stored, state, opset = self.net, self.stored, set(self.state), self.opset or least_opset
        translation, blobs = Translation(_rehearsal(self.examples, stored, state)), Blobs()
        for name in self.sources:
            blobs[name] = _source(name, fed, stored.get(name), name in state)
            if name not in fed and name not in stored:
                cause = "it is not a listed input, and no init net or workspace gives its value"
                translation.report(f"'{name}'", cause)
                translation.fail(blobs, name)
        taken = {name: x for name, x in blobs.items() if x is not None and (name in fed or name in state)}
        _report_shared_memory(net.op, translation)
        with recording(list(taken.values()), opset) as graph, np.errstate(all="ignore"):
            translation.run(self.steps, blobs, {*self.outputs, *self.state})
        if self.opset is None and opset < translation.least_opset <= OPSETS[-1]:
            return self.trace(fed, translation.least_opset)
        results = {name: blobs.get(name) for name in [*self.outputs, *self.state]}
        for name in self.outputs:
            if results[name] is None:
                translation.report(f"'{name}'", "it is an output, but not a tensor")
        given = {name + UPDATED * (name in taken): x for name, x in results.items() if x is not None}
        if not given and not translation.problems:
            raise ExportError(f"net '{net.name}' has no outputs")
        _raise_problems(net, translation.problems)
        graph.outputs = list(given.values())
        defaults = {name: stored[name] for name in taken if name in stored}
        return draft_of(graph, net.name or "net", list(given), defaults, opset)


def convert(
    net: NetDef, init_net: NetDef | None, inputs: Mapping[str, Declared], origins: Origins, options: Options
) -> Draft:
    """What the net reads beyond `inputs` comes from the init net, or else from the current workspace.

    Of those blobs, one that may be an input as well as a constant stays feedable, with its value as the default.
    """
    used, outputs = boundary.used_as_weights(net.op), _outputs(net, inputs)
    state = boundary.state_of(net.op, outputs, inputs.keys() - used) if options.with_state else []
    _, steps, outside = backward_slice(net.op, {*outputs, *state}, into_sub_nets=True)
    sources, ops = _in_order(net, outside, inputs), [step.op for step in steps]
    stored = _stored(sources, init_net, inputs, used)
    fed = {name: inputs[name] for name in sources if name in inputs}
    job = _Job(net, steps, sources, stored, outputs, state, fed, options.opset)
    passed_on = set(outputs).difference(written_by(ops))
    doubtful = origins.doubtful(net.op, outside.difference(fed, state, passed_on))
    optional = {n: Declared(x.dtype, x.shape) for n, x in stored.items() if n in doubtful and is_array(x)}
    declared = declared_inputs(net) if options.dynamic_batch else {}
    fed = {name: open_sizes.as_declared(x, declared.get(name)) for name, x in fed.items()}
    data = {name: x for name, x in fed.items() if name not in used}
    batches = {job.examples[name].shape[:1] for name in data}
    batched = {name: x for name, x in optional.items() if x.shape[:1] in batches or not data}

    def opened(more: Mapping[str, Declared], leading: Mapping[str, int]) -> dict[str, Declared]:
        return open_sizes.with_open_batch(ops, {**data, **more}, leading) if options.dynamic_batch else {}

    # Another operator may need a size, or a value, to be fixed. Then less is left open.
    leading = open_sizes.sample_axes(ops, _rehearsal(job.examples, stored, set(state))) if options.dynamic_batch else {}
    choices = [
        fed | optional | opened(batched, leading),
        fed | optional | opened({}, {}),
        fixed := fed | opened({}, {}),
    ]
    if declared:
        choices.append(fixed := fed)
    for choice, following in itertools.pairwise(choices):
        with contextlib.suppress(ExportError):
            if choice != following and choice != fixed:
                return job.trace(choice, options.least_opset)
    draft = job.trace(fixed, options.least_opset)
    if optional:
        listed = ", ".join(f"'{name}'" for name in optional)
        message = f"the ONNX model holds {listed} as constants, since it cannot take them all as inputs"
        warnings.warn(message, NetWarning, stacklevel=3)
    return draft
