"""Large tables split by rows: each rank holds one block of every such table, and looks up its rows for all ranks.

A bag of ids is cut into one piece for each rank that it touches. That rank pools the piece, and the bag's own rank
pools the results. So a rank's traffic stops growing once there are more ranks than ids in a bag. The backward pass
follows from the operators' gradients, and brings each row its gradients in the order of one whole batch.
"""

import math
from collections.abc import Iterator, Sequence

from netbuilder.distributed.replicas import WORLD, Replicas, without_device
from netbuilder.distributed.row_state import fill_only_own_rows, fills_behind
from netbuilder.distributed.tables import ids_read_by, tables_to_shard, with_look_ups_replaced
from netbuilder.graph.editing import ops_of, set_ops
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.nets import argument, device_of, make_op
from operators.proto.caffe2_pb2 import OperatorDef

Runs = list[tuple[str, str]]  # tensors to exchange, each with the numbers of its rows for each rank


def _shape_of(model: ModelHelper, table: str) -> Sequence[int]:
    """Shape inference might compute the table, so it is not asked."""
    if (info := model.get_param_info(table)) is not None and info.shape is not None:
        return info.shape
    shapes = [argument(op, "shape", ()) for op in fills_behind(model.param_init_net.Proto().op, [table])]
    if not any(map(len, shapes)):
        raise NetError(f"'{without_device(table)}' cannot be split: make it with create_param, and give its shape")
    return max(shapes, key=math.prod)


class _LookUp:
    """One look-up in three stages: cutting it up, pooling on the blocks' ranks, and pooling what comes back."""

    def __init__(self, op: OperatorDef, stem: str, replicas: Replicas) -> None:
        self._op, self._stem, self._replicas, self._device = op, stem, replicas, device_of(op)
        self._ids = ids_read_by(op)
        self._weights, self._lengths = op.input[1 : self._ids], op.input[self._ids + 1 :]  # one of each, or none
        self.questions: Runs = [(stem + "weights", stem + "id_counts") for _ in self._weights]
        self.questions += [(stem + "ids", stem + "id_counts")]
        self.questions += [(stem + "lengths", stem + "piece_counts") for _ in self._lengths]
        self.answer = stem + "pooled", _arrived(self.questions[-1][0])[1]

    def _named(self, *parts: str) -> list[str]:
        return [self._stem + part for part in parts]

    def cut(self) -> Iterator[OperatorDef]:
        op, replicas, device = self._op, self._replicas, self._device
        counts, ids, order, places = self._named("id_counts", "ids", "order", "places")
        layout = {"rows": replicas.split_rows[op.input[0]], "parts": replicas.ranks, "part": replicas.rank}
        wraps = not self._lengths and argument(op, "wrap_indices", True)
        inputs = [op.input[0], op.input[self._ids]]
        yield make_op("PartitionIds", inputs, [counts, ids, order, places], device, **layout, wrap_indices=wraps)
        for lengths in self._lengths:
            outputs = self._named("piece_counts", "lengths", "piece_places", "pieces_in_bag", "shares")
            yield make_op("PartitionBags", [lengths, counts, order], outputs, device)
        for weights in self._weights:
            yield make_op("Gather", [weights, order], self._named("weights"), device, dense_gradient=1)

    def on_block(self) -> OperatorDef:
        op = OperatorDef()
        op.CopyFrom(self._op)
        op.input[1:], op.output[:] = [_arrived(name)[0] for name, _ in self.questions], self.answer[:1]
        return op

    def joined(self) -> OperatorDef:
        op, pieces = self._op, _arrived(self.answer[0])[0]
        bags = self._named("piece_places", "pieces_in_bag")
        if not self._lengths:
            return make_op("Gather", [pieces, *self._named("places")], op.output, self._device, dense_gradient=1)
        if op.type == "SparseLengthsMean":
            return make_op("SparseLengthsWeightedSum", [pieces, *self._named("shares"), *bags], op.output, self._device)
        return make_op("SparseLengthsSum" if self._weights else op.type, [pieces, *bags], op.output, self._device)


def _arrived(name: str) -> tuple[str, str]:
    """What an exchange makes of a tensor: the rows that came, and how many from each rank."""
    return name + "_arrived", name + "_arrivals"


def _exchange(runs: Runs, like: OperatorDef) -> OperatorDef:
    inputs, outputs = [name for run in runs for name in run], [name for x, _ in runs for name in _arrived(x)]
    return make_op("AlltoallRuns", [WORLD, *inputs], outputs, device_of(like))


def split_tables(model: ModelHelper, replicas: Replicas, split_above: int) -> None:
    """The net holds the forward pass. In a job of one rank it stays as it is."""
    shapes = {table: _shape_of(model, table) for table in tables_to_shard(model, replicas)}
    replicas.split_rows = {
        table: int(shape[0])
        for table, shape in shapes.items()
        if math.prod(shape) > split_above and shape[0] >= 2 * replicas.ranks  # one row would pass for a scalar
    }
    if replicas.ranks == 1:
        return

    def exchanged(ops: Sequence[OperatorDef], stem: str) -> Iterator[OperatorDef]:
        look_ups = [_LookUp(op, f"{stem}/{without_device(op.output[0])}/", replicas) for op in ops]
        for look_up in look_ups:
            yield from look_up.cut()
        yield _exchange([run for look_up in look_ups for run in look_up.questions], ops[0])
        yield from (look_up.on_block() for look_up in look_ups)
        yield _exchange([look_up.answer for look_up in look_ups], ops[0])
        yield from (look_up.joined() for look_up in look_ups)

    set_ops(model.net, with_look_ups_replaced(ops_of(model.net), replicas, replicas.split_rows, exchanged))
    fill_only_own_rows(model, replicas)
