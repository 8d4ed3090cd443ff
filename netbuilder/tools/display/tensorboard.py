"""Writes scalars, histograms and a net's graph for TensorBoard, through tensorboardX."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

import workspace
from netbuilder.graph.references import BlobLike, as_list
from operators.core.arrays import describe
from operators.core.errors import NetError
from operators.core.nets import Version, versions_of
from operators.proto.arguments import value_of
from operators.proto.caffe2_pb2 import NetDef
from workspace.graph.protos import as_proto

try:
    import tensorboardX
    from tensorboardX.proto import event_pb2, graph_pb2
except ImportError:
    raise ImportError("writing for TensorBoard needs tensorboardX (pip install tensorboardX)") from None

__all__ = ["SummaryWriter"]

_MOST_LISTED = 16  # items of an argument; a fill may hold a whole layer's weights


class SummaryWriter(tensorboardX.SummaryWriter):
    """tensorboardX's writer, which also knows nets and blobs."""

    def add_blobs(self, blobs: BlobLike | Iterable[BlobLike], global_step: int | None = None) -> None:
        """Writes blobs of the current workspace: one number as a scalar, and several as a histogram."""
        values = {str(name): _numbers_in(name) for name in as_list(blobs)}
        for name, value in values.items():
            if value.size == 1:
                self.add_scalar(name, value.item(), global_step)
            elif (finite := value[np.isfinite(value)]).size:
                self.add_histogram(name, finite, global_step)

    def add_net(self, net: Any) -> None:
        """Writes the graph of a model, a net or a NetDef. Name scopes become boxes that fold."""
        event = event_pb2.Event(graph_def=_graph_of(as_proto(net, NetDef)).SerializeToString())
        self._get_file_writer().add_event(event)


def _numbers_in(name: BlobLike) -> np.ndarray[Any, Any]:
    value = workspace.FetchBlob(name)
    if not isinstance(value, np.ndarray) or value.dtype == object:
        raise NetError(f"cannot plot '{name!s}': it holds no numbers")
    return value.astype(np.float64) if value.dtype.kind != "f" or value.itemsize < 4 else value


def _graph_of(net: NetDef) -> Any:
    """A node is named after its operator's first output, and a blob from outside is a node of its own."""
    graph = graph_pb2.GraphDef()
    uses: Counter[str] = Counter()
    ports: dict[Version, str] = {}

    def add_node(blob: str, kind: str, inputs: Iterable[str] = ()) -> Any:
        name = stem = re.sub(r"[:^]", "_", blob) or kind  # TensorBoard reads these as ports and control edges
        while uses[name]:
            name = f"{stem}_{uses[stem]}"
            uses[stem] += 1
        uses[name] += 1
        return graph.node.add(name=name, op=kind, input=inputs)

    for op, (reads, writes) in zip(net.op, versions_of(net.op, {})):
        for read in reads:
            if read not in ports:
                ports[read] = add_node(read[0], "Placeholder").name
        node = add_node(next(iter(op.output), ""), op.type, [ports[read] for read in reads])
        ports |= {write: f"{node.name}:{i}" if i else node.name for i, write in enumerate(writes)}
        node.attr["outputs"].s = ", ".join(op.output).encode()
        for argument in op.arg:
            node.attr[argument.name].s = _brief(value_of(argument)).encode()
    return graph


def _brief(value: Any) -> str:
    if isinstance(value, (np.ndarray, tuple)):
        return f"{len(value)} items" if len(value) > _MOST_LISTED else f"[{', '.join(map(_brief, value))}]"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return f"{value:g}" if isinstance(value, float) else str(value) if np.isscalar(value) else describe(value)
