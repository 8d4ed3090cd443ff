"""Which blobs make up a replica, and copying the first replica's to all the others."""

from collections.abc import Iterable
from typing import Any

from netbuilder.distributed.replicas import WORLD, Replicas
from netbuilder.graph.analysis import InferBlobDevices
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.training.state import state_blobs
from operators.core.arrays import is_array
from operators.core.errors import NetError
from operators.core.nets import has_effects, make_op, writes_of
from operators.proto.caffe2_pb2 import OperatorDef
from workspace.current import current


def _initialized_tensors(model: ModelHelper, replicas: Replicas) -> list[str]:
    """Operators with effects make readers, mutexes and the like, though a Python one may fill a parameter."""
    params = set(map(str, model.GetAllParams("")))
    ops = [op for net in (model.param_init_net, *replicas.init_nets) for op in net.Proto().op]
    return list(dict.fromkeys(name for op in ops for name in op.output if name in params or not has_effects(op)))


def first_replica(model: ModelHelper, replicas: Replicas) -> list[str]:
    """The parameters, state and constants of the first device, and the state that belongs to no device."""
    changed = {name for op in model.net.Proto().op for name in writes_of(op)}
    listed = list(map(str, [*model.GetAllParams(""), *state_blobs(model)]))
    names = dict.fromkeys([*listed, *_initialized_tensors(model, replicas)])
    unscoped = {name for name in (*listed, *changed) if replicas.option_of(name) is None}
    return [name for name in names if name.startswith(replicas.prefixes[0]) or name in unscoped]


def starting_state(model: ModelHelper, replicas: Replicas) -> list[list[str]]:
    """The copies of what the init net fills and training relies on being equal. Constants may differ by design."""
    trained = {name for op in model.net.Proto().op for name in writes_of(op)}.union(map(str, model.GetAllParams("")))
    return replicas.groups([name for name in _initialized_tensors(model, replicas) if name in trained])


def sync_ops(
    model: ModelHelper, replicas: Replicas, groups: Iterable[list[str]], *, devices: bool = True, bucket: bool = False
) -> list[OperatorDef]:
    """Operators that give every copy the first one's value on rank 0. A `bucket` suits small tensors."""
    places, groups = InferBlobDevices(model.param_init_net), list(groups)
    firsts = [copies[0] for copies in groups if copies[0] not in replicas.held_alone] if replicas.ranks > 1 else []
    if bucket and firsts:
        ops = [make_op("BroadcastBucket", [WORLD, *firsts], firsts, replicas.options[0])]
    else:
        ops = [make_op("Broadcast", [WORLD, name], [name], places.get(name)) for name in firsts]
    if devices:
        ops += [op for copies in groups for op in replicas.spread(copies, places)]
    return ops


def copy_to_devices(model: ModelHelper, replicas: Replicas, names: Iterable[Any]) -> None:
    """Puts the first device's blobs, wherever they were loaded, on their own device and on the others, now."""
    workspace = current()
    places = InferBlobDevices(model.param_init_net)
    known = {*places, *map(str, model.GetAllParams("")), *model.net.UsedBlobNames()}
    for name in map(str, names):
        if not (workspace.has_blob(name) and is_array(value := workspace.read(name))):
            raise NetError(f"'{name}' holds no tensor: run the init net and load the checkpoint first")
        for copy in replicas.copies_of(name):
            place = places.get(copy) or replicas.option_of(copy)
            if (copy != name and copy in known) or (copy == name and not replicas.on_cpu and place is not None):
                workspace.feed_blob(copy, value, place)
