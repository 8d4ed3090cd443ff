"""Finds the tensors that an export would lose, because `model.params` does not list them."""

from collections.abc import Collection

from operators.core.nets import nets_within, read_from_outside
from operators.proto.caffe2_pb2 import NetDef
from workspace.store import Workspace


def unlisted_statistics(net: NetDef, listed: Collection[str]) -> list[str]:
    """The means and variances that the net's batch norms take from outside."""
    layers = (op for each in nets_within(net) for op in each.op if op.type == "SpatialBN")
    statistics = {name for op in layers for name in op.input[3:5]}
    return [name for name in read_from_outside(net.op) if name in statistics and name not in listed]


def unlisted_constants(net: NetDef, listed: Collection[str], workspace: Workspace) -> list[str]:
    """The tensors that the net takes from an init net which has run in the workspace."""
    unlisted = (name for name in read_from_outside(net.op) if name not in listed and workspace.has_blob(name))
    return [name for name in unlisted if workspace.blob(name).initialized and workspace.blob(name).is_tensor()]
