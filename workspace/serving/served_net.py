"""Prepares a net whose workspace nobody else sees, so that only a few blobs have to stay as they were."""

import copy
from collections.abc import Collection

import numpy as np

from operators.core.nets.editing import nested
from operators.core.nets.flow import listed_results, reads_of, wiring_of
from operators.core.registry import catalogue
from operators.core.types import Array
from operators.proto.caffe2_pb2 import NetDef
from workspace.graph.nodes import Node, decode_net
from workspace.net import CreatedNet
from workspace.serving.folding import fold_into_convolutions
from workspace.serving.settling import settle
from workspace.store import Workspace


def _is_sealed(net: NetDef) -> bool:
    """Whether all that its operators touch can be told from the net: none reaches a blob by name, or hides an alias."""
    inner = [catalogue()[each.type] for op in net.op for each in nested(op) if each is not op]
    operators = [*inner, *(catalogue()[op.type] for op in net.op)]
    return not any(x.effects and x.wiring is None for x in operators) and not any(x.views for x in inner)


def _forward_only(net: NetDef, kept: Collection[str]) -> NetDef:
    """A recurrent net need not record its steps, unless something reads the record."""
    net, read = copy.deepcopy(net), {*kept, *(name for op in net.op for name in reads_of(op))}
    for op in net.op:
        if (wiring := wiring_of(op)) is not None and read.isdisjoint(op.output[len(listed_results(op)) :]):
            wiring.drop_backward(op)
    return net


def _constants(nodes: list[Node], workspace: Workspace, fed: Collection[str]) -> dict[str, Array]:
    changing = {*fed, *(name for node in nodes for name in (*node.outputs, *node.inner.writes))}
    changing.update(name for node in nodes if node.operator.views or node.gpu is not None for name in node.inputs)
    return {
        name: blob.value
        for name, blob in workspace.blobs.items()
        if name not in changing and type(blob.value) is np.ndarray and not blob.sharing
    }


class ServedNet:
    """Folds batch norms, and makes the parameters read-only, which lets the compiler pack them once."""

    def __init__(self, proto: NetDef, workspace: Workspace, fed: Collection[str], kept: Collection[str]) -> None:
        """Others may change the `fed` blobs, and read those that are `kept`."""
        nodes, self._workspace = decode_net(_forward_only(proto, kept)), workspace
        is_sealed = _is_sealed(proto)
        kept = {*kept, *(name for node in nodes for name in (*node.inner.reads, *node.inner.writes))}
        nodes = settle(nodes, workspace, _constants(nodes, workspace, fed), fed) if is_sealed else nodes
        self.constants = _constants(nodes, workspace, fed) if is_sealed else {}
        nodes, self._added = fold_into_convolutions(nodes, self.constants, kept)
        for name, value in self._added.items():
            workspace.feed_blob(name, value)
            self._added[name] = workspace.read(name)
        transient = {name for node in nodes for name in node.outputs}.difference(kept) if is_sealed else ()
        self.net = CreatedNet(proto, workspace, nodes, transient)
        self._frozen = [value for value in (*self.constants.values(), *self._added.values()) if value.flags.writeable]
        for value in self._frozen:
            value.setflags(write=False)

    def release(self) -> None:
        """Leaves the workspace as it was found."""
        for value in self._frozen:
            value.setflags(write=True)
        for name in self._added:
            self._workspace.remove_blob(name)
