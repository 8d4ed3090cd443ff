"""Which parameters are embedding tables, and how to share parameters out by size."""

import heapq
import itertools
import math
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from netbuilder.distributed.replicas import Replicas
from netbuilder.graph.editing import in_groups
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.training.state import facts_of
from operators.core.errors import NetError
from operators.core.nets import argument, reads_of, writes_of
from operators.proto.caffe2_pb2 import OperatorDef

Item = TypeVar("Item", bound=Hashable)

# For each operator that reads only some rows of a table, the positions of the table and of the ids among its inputs.
LOOK_UPS = {
    "Gather": (0, 1),
    "SparseLengthsSum": (0, 1),
    "SparseLengthsMean": (0, 1),
    "SparseLengthsMax": (0, 1),
    "SparseLengthsWeightedSum": (0, 2),
    "SparseLengthsIndicesInGradientWeightedSumWithMainInputGradient": (3, 4),
}


def table_read_by(op: OperatorDef) -> str | None:
    across_or_wrapped = any(argument(op, name) for name in ("axis", "wrap_indices"))
    return op.input[LOOK_UPS[op.type][0]] if op.type in LOOK_UPS and not across_or_wrapped else None


def ids_read_by(op: OperatorDef) -> int:
    """The position of a look-up's ids among its inputs."""
    return LOOK_UPS[op.type][1]


def tables_among(params: Iterable[str], ops: Sequence[OperatorDef]) -> list[str]:
    """The parameters that `ops` use only for looking rows up."""
    looked_up, otherwise_used = set(), set()
    for op in ops:
        looked_up.add(table := table_read_by(op))
        otherwise_used |= (reads_of(op) - {table}) | writes_of(op)
    return [param for param in params if param in looked_up and param not in otherwise_used]


def tables_to_shard(model: ModelHelper, replicas: Replicas) -> list[str]:
    tables = tables_among(map(str, model.params), model.net.Proto().op)
    if not tables:
        raise NetError("there is no table to shard: no parameter is read only by Gather or a SparseLengths operator")
    if replicas.ranks > 1 and len(replicas.devices) > 1:
        raise NetError("sharded tables need one device for each rank: start a rank for each device")
    return tables


def with_look_ups_replaced(
    ops: Sequence[OperatorDef],
    replicas: Replicas,
    tables: Container[str | None],
    replace: Callable[[Sequence[OperatorDef], str], Iterable[OperatorDef]],
) -> list[OperatorDef]:
    """`replace` gets as many look-ups as can share an exchange, and a stem for the names of new blobs."""
    stems = (f"{replicas.prefixes[0]}exchange_{number}" for number in itertools.count())
    items = in_groups(ops, lambda op: table_read_by(op) in tables)
    return [op for item in items for op in (replace(item, next(stems)) if isinstance(item, list) else [item])]


def size_in_bytes(model: ModelHelper, param: str) -> int | None:
    facts, info = facts_of(model.param_init_net, param), model.get_param_info(param)
    shape = facts.shape if facts.shape is not None or info is None else info.shape
    return None if shape is None else math.prod(shape) * (4 if facts.dtype is None else facts.dtype.itemsize)


def place_by_size(sizes: Mapping[Item, int], places: int) -> dict[Item, int]:
    """The largest first, each where there is least so far."""
    loads, chosen = [(0, 0, place) for place in range(places)], {}
    for item in sorted(sizes, key=lambda item: -sizes[item]):
        load, count, chosen[item] = loads[0]
        heapq.heapreplace(loads, (load + sizes[item], count + 1, chosen[item]))
    return {item: chosen[item] for item in sizes}
