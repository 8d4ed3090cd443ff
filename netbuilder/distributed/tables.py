"""Which parameters are embedding tables, and how to share parameters out by size."""

import heapq
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.training.state import facts_of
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


def tables_among(params: Iterable[str], ops: Sequence[OperatorDef]) -> list[str]:
    """The parameters that `ops` use only for looking rows up."""
    looked_up, otherwise_used = set(), set()
    for op in ops:
        looked_up.add(table := table_read_by(op))
        otherwise_used |= (reads_of(op) - {table}) | writes_of(op)
    return [param for param in params if param in looked_up and param not in otherwise_used]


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
