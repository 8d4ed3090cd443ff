"""Lowers a net's memory, by letting blobs that are never needed at once share a name, or by freeing them.

Each function returns a new NetDef that gives the same results. A blob that was renamed can no longer be fetched,
so name those that you read afterwards, or declare them as the net's external outputs.
"""

import enum
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from netbuilder.graph import cloning
from netbuilder.graph.references import as_list
from netbuilder.modeling.parameter_sharing import as_scope
from netbuilder.tools.memory.liveness import LiveRange, live_ranges, take_turns, temporaries
from operators.core.gradient import GradientSlice
from operators.core.nets import device_of, leaves_of, make_op, read_from_outside, written_by
from operators.core.tensor_protos import dtype_of
from operators.proto.caffe2_pb2 import DeviceOption, NetDef
from workspace.api import GetBlobSizeBytes, HasBlob
from workspace.graph.protos import as_proto

__all__ = [
    "AssignmentAlgorithm",
    "LiveRange",
    "Optimization",
    "Statistics",
    "blob_nbytes",
    "collect_blob_sizes",
    "compute_statistics",
    "estimate_memory_usage",
    "get_memory_usage",
    "optimize_inference_fast",
    "optimize_inference_for_dag",
    "optimize_interference",
    "release_blobs_when_used",
    "share_grad_blobs",
]


Assignments = list[list[tuple[str, LiveRange]]]  # every blob, in groups that share


class AssignmentAlgorithm(enum.Enum):
    GREEDY = 0
    DYNAMIC_PROGRAMMING = 1


class Optimization(NamedTuple):
    net: NetDef
    assignments: Assignments
    blob_assignments: dict[str, str]  # each renamed blob's new name


class Statistics(NamedTuple):
    baseline_nbytes: int
    optimized_nbytes: int


def _names(blobs: Any) -> set[str]:
    return {str(part) for blob in as_list(blobs) for part in (blob if isinstance(blob, GradientSlice) else [blob])}


def _in_scope(name: str, scope: str) -> bool:
    return name.startswith((scope, "_" + scope))  # one of several gradients of a blob has "_" before its scope


def _share(net: NetDef, ranges: dict[str, LiveRange], scope: str = "", keep_parallel: bool = False) -> Optimization:
    groups = take_turns(net, ranges, keep_parallel)
    taken = {name for op in net.op for name in (*op.input, *op.output)}
    fresh = (name for number in itertools.count() if (name := f"{scope}__m{number}_shared") not in taken)
    names = {blob: name for group, name in zip((g for g in groups if len(g) > 1), fresh) for blob in group}
    assignments = [[(blob, ranges[blob]) for blob in group] for group in groups]
    return Optimization(cloning.clone(net, net.name, names), assignments, names)


def _activations(net: NetDef, losses: set[str]) -> set[str]:
    """What the forward pass makes on the way, leaving out its results: metrics, and the blobs next to a loss.

    Scripts fetch what the last two layers give, since Caffe2 keeps that, and all that follows the last.
    """
    forward = list(itertools.takewhile(lambda op: not op.is_gradient_op, net.op))
    written = set(written_by(net.op))
    weights = {name for name in read_from_outside(forward) if name + "_grad" in written}
    layers = [position for position, op in enumerate(forward) if not weights.isdisjoint(op.input[1:])]
    head = [*(forward[position] for position in layers[-2:]), *(forward[layers[-1] :] if layers else ())]
    beside_loss = {name for op in forward if losses.intersection(op.output) for name in (*op.input, *op.output)}
    return set(written_by(forward)).difference(beside_loss, leaves_of(net.op), written_by(head))


def share_grad_blobs(
    net: Any,
    losses: Any,
    param_grads: Any,
    namescope: str,
    dont_share_blobs: Any = None,
    share_activations: bool = False,
    blob_shapes: Mapping[Any, Sequence[int]] | None = None,
) -> NetDef:
    """Shares a training net's gradients in `namescope`, apart from `param_grads`; and if asked, its activations.

    With `blob_shapes`, blobs of similar sizes are put together.
    """
    proto, scope, losses = as_proto(net, NetDef), as_scope(namescope), _names(losses)
    kept = losses | _names(param_grads) | _names(dont_share_blobs)
    activations = _activations(proto, losses) if share_activations else set()
    sizes = {str(name): math.prod(shape) for name, shape in (blob_shapes or {}).items()}
    ranges = {
        name: live
        for name, live in temporaries(proto, sizes).items()
        if _in_scope(name, scope) and name not in kept
        if name.endswith("_grad") or "_grad_autosplit_" in name or name in activations
    }
    return _share(proto, ranges, scope).net


def _intermediates(net: NetDef, static_blobs: Any, sizes: Mapping[Any, int] | None = None) -> dict[str, LiveRange]:
    kept = _names(static_blobs).union(leaves_of(net.op))
    return {name: live for name, live in temporaries(net, sizes).items() if name not in kept}


def optimize_inference_fast(net: Any, static_blobs: Any) -> NetDef:
    """Shares everything but `static_blobs`, the net's inputs, and the blobs that no operator reads."""
    return optimize_interference(net, static_blobs).net


def optimize_inference_for_dag(net: Any, input_blobs: Any, namescope: str = "") -> NetDef:
    """As `optimize_inference_fast`, but branches that could run side by side still can."""
    proto, scope = as_proto(net, NetDef), as_scope(namescope)
    ranges = {name: live for name, live in _intermediates(proto, input_blobs).items() if _in_scope(name, scope)}
    return _share(proto, ranges, scope, keep_parallel=True).net


def optimize_interference(
    net: Any,
    static_blobs: Any,
    ordering_function: object = None,
    blob_sizes: Mapping[Any, int] | None = None,
    algo: AssignmentAlgorithm = AssignmentAlgorithm.GREEDY,
) -> Optimization:
    """As `optimize_inference_fast`, with a report. Operators keep their order, and either `algo` means best fit."""
    proto = as_proto(net, NetDef)
    shared = _intermediates(proto, static_blobs, blob_sizes)
    result = _share(proto, shared)
    result.assignments.extend([each] for each in live_ranges(proto, blob_sizes).items() if each[0] not in shared)
    return result


def blob_nbytes(blob: Any) -> int:
    """Its size in the current workspace, or 0 if it is not there."""
    return GetBlobSizeBytes(blob) if HasBlob(blob) else 0


def collect_blob_sizes(net: Any) -> dict[str, int]:
    """For `blob_sizes`, from a net that has run."""
    return {name: blob_nbytes(name) for name in live_ranges(as_proto(net, NetDef))}


def compute_statistics(assignments: Assignments) -> Statistics:
    """The bytes that the blobs take apart, and when they share. The net must have run as it was before sharing."""
    groups = [[blob_nbytes(name) for name, _ in group] for group in assignments]
    return Statistics(sum(map(sum, groups)), sum(map(max, groups)))


def get_memory_usage(assignments: Assignments) -> int:
    """The total with sharing, by the `blob_sizes` that were given."""
    return sum(max(live.size for _, live in group) for group in assignments)


def release_blobs_when_used(
    netproto: Any, dont_free_blobs: Any, selector_fun: Callable[[str], bool] | None = None
) -> NetDef:
    """Adds a Free after the last use of each intermediate blob, or of those that `selector_fun` accepts."""
    proto = as_proto(netproto, NetDef)
    ending = defaultdict(list)
    for name, live in _intermediates(proto, dont_free_blobs).items():
        if selector_fun is None or selector_fun(name):
            ending[live.used].append(name)
    result = cloning.clone(proto, proto.name, op_id_mask=())
    for position, op in enumerate(proto.op):
        frees = [make_op("Free", [name], [name], device_of(op)) for name in ending[position]]
        result.op.extend([op, *frees])
    return result


def estimate_memory_usage(
    protos: Iterable[Any], shapes: Mapping[str, Sequence[int]], types: Mapping[str, int], devicescope: DeviceOption
) -> tuple[int, int, dict[str, int]]:
    """The bytes that the nets' outputs take on one device: at the end, at most, and by the type of their operator."""
    held: dict[str, int] = {}
    by_type: defaultdict[str, int] = defaultdict(int)
    total = peak = 0
    for net in (as_proto(each, NetDef) for each in protos):
        for op in net.op:
            device = op.device_option if op.HasField("device_option") else net.device_option
            if (device.device_type, device.device_id) != (devicescope.device_type, devicescope.device_id):
                continue
            for name in op.output:
                if op.type == "Free":
                    total -= held.pop(name, 0)
                elif name not in held and name in shapes and op.type != "Alias":
                    held[name] = math.prod(shapes[name]) * dtype_of(types[name]).itemsize
                    by_type[op.type] += held[name]
                    total += held[name]
                    peak = max(peak, total)
    return total, peak, by_type
