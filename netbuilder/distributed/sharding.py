"""DLRM's scheme for large tables: each lives on one rank, which looks rows up for the whole batch.

Ids go to a table's owner and pooled rows come back, each in one exchange for all the tables. The backward pass
follows from those operators' gradients. Here every rank still builds the whole net; `ownership` then cuts it down.
"""

import functools
from collections.abc import Iterator, Sequence

from netbuilder.distributed.replicas import WORLD, Replicas, without_device
from netbuilder.distributed.tables import place_by_size, size_in_bytes, tables_to_shard, with_look_ups_replaced
from netbuilder.graph.editing import ops_of, renamed, set_ops
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.nets import device_of, make_op
from operators.proto.caffe2_pb2 import OperatorDef


def _table_size(model: ModelHelper, table: str) -> int:
    if (size := size_in_bytes(model, table)) is None:
        raise NetError(f"'{without_device(table)}' cannot be placed: make it with create_param, and give its shape")
    return size


def _exchanged(owners: dict[str, int], look_ups: Sequence[OperatorDef], counts: str) -> Iterator[OperatorDef]:
    device = device_of(look_ups[0])
    sent = list(dict.fromkeys((name, owners[op.input[0]]) for op in look_ups for name in op.input[1:]))
    arrived = {(name, owner): f"{counts}/{without_device(name)}_on_{owner}" for name, owner in sent}
    inputs, destinations = zip(*sent)
    yield make_op("AlltoallToOwners", [WORLD, *inputs], [*arrived.values(), counts], device, owners=destinations)
    pooled, homes, like = [], [], []
    for op in look_ups:
        homes.append(owner := owners[op.input[0]])
        pooled.append(f"{counts}/{without_device(op.output[0])}")
        like.append(sent.index((op.input[-1], owner)))  # the lengths or, for a Gather, the ids
        yield renamed(op, {name: arrived[name, owner] for name in op.input[1:]} | {op.output[0]: pooled[-1]})
    outputs = [op.output[0] for op in look_ups]
    yield make_op("AlltoallFromOwners", [WORLD, counts, *pooled], outputs, device, owners=homes, like=like)


def shard_tables(model: ModelHelper, replicas: Replicas) -> None:
    """The net holds the forward pass. In a job of one rank it stays as it is."""
    sizes = {table: _table_size(model, table) for table in tables_to_shard(model, replicas)}
    replicas.owners = place_by_size(sizes, replicas.ranks)
    if replicas.ranks > 1:
        exchanged = functools.partial(_exchanged, replicas.owners)
        set_ops(model.net, with_look_ups_replaced(ops_of(model.net), replicas, replicas.owners, exchanged))
