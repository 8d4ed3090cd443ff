"""Finds the running statistics that an export would lose, because `model.params` does not list them."""

from collections.abc import Collection

from operators.core.nets import nets_within, read_from_outside
from operators.proto.caffe2_pb2 import NetDef


def unlisted_statistics(net: NetDef, listed: Collection[str]) -> list[str]:
    """The means and variances that the net's batch norms take from outside."""
    ops = [op for each in nets_within(net) for op in each.op]
    wanted = {name for op in ops if op.type == "SpatialBN" for name in op.input[3:5]}
    return [name for name in read_from_outside(ops) if name in wanted and name not in listed]
