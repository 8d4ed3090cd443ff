"""Turns a net for one step into an operator that runs it along a sequence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import workspace
from netbuilder.graph.autodiff.backward import differentiate
from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import CreateOperator
from netbuilder.graph.references import BlobLike, BlobReference, full_name
from operators.core.errors import NetError
from operators.core.nets import read_from_outside, written_by
from operators.proto.arguments import MakeArgument
from operators.proto.caffe2_pb2 import NetDef, OperatorDef

__all__ = ["recurrent_net", "retrieve_step_blobs", "set_rnn_executor_config"]

Link = tuple[str, str, int]  # the step net's name, the sequence, and the row's offset from the timestep


def _link_arguments(prefix: str, links: Sequence[Link]) -> dict[str, Any]:
    return {prefix + part: [link[i] for link in links] for i, part in enumerate(("internal", "external", "offset"))}


def _recomputing(step: NetDef, blobs: set[str]) -> list[OperatorDef]:
    ops = [op for op in step.op if blobs.intersection(op.output)]
    if others := sorted(set(written_by(ops)) - blobs):
        raise NetError(f"recomputing those blobs would also write '{others[0]}': list it too")
    return ops


def _backward_arguments(
    step: NetDef, links: Sequence[Link], own: dict[str, int], shared: dict[str, int], recompute: set[str]
) -> dict[str, Any]:
    """Among the inputs, `own` places the row and the states, and `shared` each outer blob that every step reads."""
    seeds = {internal: internal + "_grad" for internal, _, offset in links if offset}
    backward = differentiate(step.op, seeds)
    backward.add_copies(step.op)
    ops, found = [*_recomputing(step, recompute), *backward.ops], {}
    for name, gradient in backward.gradients.items():
        found[name] = gradient if isinstance(gradient, str) else name + "_grad_dense"
        if not isinstance(gradient, str):
            ops.append(OperatorDef(type="SparseToDense", input=[*gradient, name], output=[found[name]]))
    found |= seeds
    return {
        "backward_step_net": NetDef(name=step.name + "_backward", op=ops, device_option=_device_of(step)),
        **_link_arguments("backward_link_", [(found[i], e + "_grad", o) for i, e, o in links if i in found]),
        "param": [position for name, position in shared.items() if name in found],
        "param_grads": [found[name] for name in shared if name in found],
        "withheld": [position for name, position in (shared | own).items() if name in backward.withheld] or None,
        "recompute_blobs_on_backward": sorted(recompute),
    }


def _device_of(net: NetDef) -> Any:
    return net.device_option if net.HasField("device_option") else None


def _next_states(step: NetDef, initial: Iterable[str], links: Mapping[Any, Any]) -> dict[str, str]:
    linked = {str(before): str(after) for before, after in links.items()}
    made = set(written_by(step.op))
    for before in initial:
        if linked.get(before) not in made:
            raise NetError(f"the state '{before}' must be linked to a blob that the cell net writes")
        if before in made:
            raise NetError(f"the cell net overwrites the state '{before}': give its next value another name")
    if len(set(linked.values())) < len(linked):
        raise NetError("two states are linked to one blob: give one of them a copy")
    return {before: linked[before] for before in initial}


class Backward(NamedTuple):
    outputs_with_grads: Sequence[int]
    recomputed: set[str]


def recurrence_arguments(
    step: NetDef,
    given: tuple[str, str],
    after: Mapping[str, str],
    outer: Sequence[str],
    scope: str,
    timestep: str,
    backward: Backward | None,
) -> dict[str, Any]:
    """Of a RecurrentNetwork whose inputs are the sequence, the states' first values and the `outer` blobs.

    `given` has the step's name for a row, and the sequence. `after` maps its name for each state to the next value's.
    """
    states = {before: f"{scope}/{before}_states" for before in after}
    wiring = [(name, states[before], offset) for before in after for offset, name in enumerate((before, after[before]))]
    wiring.append((*given, 0))
    arguments = _link_arguments("link_", wiring)
    if backward is not None:
        shared = {name: position for position, name in enumerate(outer, 1 + len(after))}
        own = {name: position for position, name in enumerate((given[0], *after))}
        arguments |= _backward_arguments(step, wiring, own, shared, backward.recomputed)
        arguments["outputs_with_grads"] = backward.outputs_with_grads
    return {
        "step_net": step,
        "timestep": timestep,
        "recurrent_states": list(states.values()),
        "initial_recurrent_state_ids": range(1, 1 + len(after)),
        "alias_src": [name for name in states.values() for _ in range(2)],
        "alias_offset": [1, -1] * len(states),
        **arguments,
    }


def recurrent_net(
    net: Net,
    cell_net: Net,
    inputs: Sequence[tuple[BlobLike, BlobLike]],
    initial_cell_inputs: Sequence[tuple[BlobLike, BlobLike]],
    links: Mapping[Any, Any],
    timestep: BlobLike | None = None,
    scope: str | None = None,
    outputs_with_grads: Sequence[int] = (0,),
    recompute_blobs_on_backward: Iterable[BlobLike] | None = None,
    forward_only: bool = False,
) -> tuple[BlobReference, ...]:
    """Adds a RecurrentNetwork. Returns, for each state, its values at all the steps and its value at the last.

    `inputs` holds one pair: the cell's name for a row, and the sequence. `initial_cell_inputs` pairs the cell's name
    for each state with its first value, and `links` maps that name to the blob that holds the state's next value.

    Every output has a gradient, whatever `outputs_with_grads` says. The step net of a hand-written RecurrentNetwork may
    read a blob `w` that is not among the operator's inputs. Its gradient is then the total of `w_grad` in the backward
    step net; if there is no such blob, asking for it raises.
    """
    if len(inputs) != 1:
        raise NetError(f"a recurrent net takes one sequence, not {len(inputs)}: join them with Concat")
    step, clock = cell_net.Proto(), str(timestep or "timestep")
    scope = str(scope or net.NextName("recurrent"))
    row, sequence = str(inputs[0][0]), full_name(inputs[0][1])
    initial = {str(before): full_name(value) for before, value in initial_cell_inputs}
    after = _next_states(step, initial, links)
    outer = [name for name in read_from_outside(step.op) if name not in (row, clock, *initial)]
    outputs = [name + suffix for name in after.values() for suffix in ("_all", "_last")]
    backward = None if forward_only else Backward(outputs_with_grads, set(map(str, recompute_blobs_on_backward or ())))
    return net.RecurrentNetwork(
        [BlobReference(name) for name in (sequence, *initial.values(), *outer)],
        [*map(BlobReference, outputs), scope + "/step_workspaces"],
        alias_dst=outputs,
        **recurrence_arguments(step, (row, sequence), after, outer, scope, clock, backward),
    )[:-1]


def set_rnn_executor_config(
    rnn_op: OperatorDef, num_threads: int | None = None, max_cuda_streams: int | None = None
) -> None:
    """Records Caffe2's settings in the operator. They have no effect here."""
    settings = {"num_threads": num_threads, "max_cuda_streams": max_cuda_streams}
    rnn_op.arg.extend(MakeArgument("rnn_executor." + name, value) for name, value in settings.items() if value)


def retrieve_step_blobs(net: Net, prefix: str = "rnn") -> list[bytes]:
    """After a run, copies every step's blobs into the workspace as `<prefix>_<blob><step>`, and returns those names."""
    names: list[bytes] = []
    for number, op in enumerate((op for op in net.Proto().op if op.type == "RecurrentNetwork"), 1):
        listing, trace = BlobReference(f"{prefix}_{number}"), BlobReference(op.output[-1])
        workspace.RunOperatorOnce(CreateOperator("RecurrentNetworkBlobFetcher", trace, listing, prefix=prefix))
        names += workspace.FetchBlob(listing).tolist()
    return names
