"""Batch normalisation over the whole batch of all replicas, which must hold equal shares of it."""

import itertools
from collections.abc import Iterator, Sequence

from netbuilder.distributed.replicas import Replicas, without_device
from operators.core.errors import NetError
from operators.core.nets import argument, device_of, make_op, put_argument
from operators.proto.caffe2_pb2 import OperatorDef

_SAVED_MEAN = 3  # among SpatialBN's outputs, and among its gradient's inputs


def _normalises_a_batch(op: OperatorDef) -> bool:
    return op.type == "SpatialBN" and len(op.output) > 1 and len(op.input) == 5


def _statistics(kind: str, op: OperatorDef, inputs: Sequence[str], outputs: Sequence[str]) -> OperatorDef:
    return make_op(kind, inputs, outputs, device_of(op), order=argument(op, "order"))


def _combined(layers: Sequence[OperatorDef], replicas: Replicas) -> Iterator[OperatorDef]:
    totals = [[f"{op.output[_SAVED_MEAN]}_{what}" for what in ("sums", "squares")] for op in layers]
    for op, names in zip(layers, totals):
        yield _statistics("ChannelStats", op, op.input[:1], names)
    for copies in zip(*totals):
        yield from replicas.sum_everywhere(copies)
    for op, names in zip(layers, totals):
        op.input.extend(names)
        put_argument(op, "num_batches", replicas.count)
        yield op


def combine_forward(passes: Sequence[Sequence[OperatorDef]], replicas: Replicas) -> list[OperatorDef]:
    """Interleaves the devices' forward passes, so that they meet at each SpatialBN."""
    places = [[position for position, op in enumerate(ops) if _normalises_a_batch(op)] for ops in passes]
    if len(set(map(len, places))) > 1:
        raise NetError("combine_spatial_bn needs the same SpatialBN operators on every device")
    merged: list[OperatorDef] = []
    for starts, ends in itertools.pairwise([[-1] * len(passes), *zip(*places), list(map(len, passes))]):
        if starts[0] >= 0:
            merged += _combined([ops[start] for ops, start in zip(passes, starts)], replicas)
        merged += [op for ops, start, end in zip(passes, starts, ends) for op in ops[start + 1 : end]]
    return merged


def _layer_of(op: OperatorDef) -> str | None:
    is_combined = op.type == "SpatialBNGradient" and len(op.input) == 7
    return without_device(op.input[_SAVED_MEAN]) if is_combined else None


def combine_backward(ops: Sequence[OperatorDef], replicas: Replicas) -> list[OperatorDef]:
    """Before a layer's gradients, sums what they need of the whole batch. The forward order has put them together."""
    merged: list[OperatorDef] = []
    done: set[str | None] = {None}
    for op in ops:
        if (layer := _layer_of(op)) not in done:
            done.add(layer)
            gradients = sorted((each for each in ops if _layer_of(each) == layer), key=lambda g: g.input[_SAVED_MEAN])
            for each in gradients:
                x, _, dy, mean, inverse_std = each.input[:5]
                each.input[5:] = [f"{mean}_scale_gradient", f"{mean}_bias_gradient"]
                merged.append(_statistics("ChannelBackpropStats", each, [x, mean, inverse_std, dy], each.input[5:]))
            for copies in zip(*(each.input[5:] for each in gradients)):
                merged += replicas.sum_everywhere(copies)
        merged.append(op)
    return merged
