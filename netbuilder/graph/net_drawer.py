"""Draws nets and plans as pydot graphs, which Graphviz renders: `GetPydotGraph(net).write_svg(path)`."""

import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from operators.core.files.atomic import atomic_write
from operators.core.nets import Version, versions_of
from operators.proto.caffe2_pb2 import ExecutionStep, OperatorDef, PlanDef
from workspace.graph.protos import as_proto

__all__ = [
    "BLOB_STYLE",
    "OP_STYLE",
    "GetBlobNodeProducer",
    "GetGraphInJson",
    "GetOpNodeProducer",
    "GetOperatorMapForPlan",
    "GetPlanGraph",
    "GetPydotGraph",
    "GetPydotGraphMinimal",
]

OP_STYLE = {"shape": "box", "color": "#0F9D58", "style": "filled", "fontcolor": "#FFFFFF"}
BLOB_STYLE = {"shape": "octagon"}

OpNodeProducer = Callable[[OperatorDef, int], Any]
BlobNodeProducer = Callable[[str, str], Any]

# Graphviz reads backslash escapes and HTML entities in labels, and SVG cannot hold control characters.
_ESCAPES = {code: f"\\\\x{code:02x}" for code in range(32)} | str.maketrans(
    {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"}
)


def _pydot() -> ModuleType:
    try:
        import pydot
    except ImportError:
        raise ImportError("drawing a net needs pydot (pip install pydot); rendering it needs Graphviz too") from None
    return pydot


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _new_graph(name: str, rankdir: str) -> Any:
    return _pydot().Dot(_quoted(name), rankdir=rankdir)


def _operators_and_name(operators_or_net: Any, name: str | None) -> tuple[Sequence[OperatorDef], str]:
    net = operators_or_net.Proto() if hasattr(operators_or_net, "Proto") else operators_or_net
    if hasattr(net, "external_input"):
        return net.op, name or net.name or "unnamed"
    return list(net), name or "unnamed"


def _title(op: OperatorDef, op_id: int) -> str:
    return f"{op.name and op.name + '/'}{op.type} (op#{op_id})"


class _Wiring(NamedTuple):
    """A node for each value that a blob takes. Nodes are numbered, since a name may hold DOT's punctuation."""

    blobs: dict[str, str]  # each node's blob
    edges: list[tuple[int | str, int | str]]  # operators go by position

    @classmethod
    def of(cls, ops: Sequence[OperatorDef]) -> "_Wiring":
        nodes: dict[Version, str] = {}
        edges: list[tuple[int | str, int | str]] = []
        for position, (reads, writes) in enumerate(versions_of(ops, {})):
            edges += [(nodes.setdefault(read, f"blob{len(nodes)}"), position) for read in reads]
            edges += [(position, nodes.setdefault(write, f"blob{len(nodes)}")) for write in writes]
        return cls({node: name for (name, _), node in nodes.items()}, edges)


def GetOpNodeProducer(append_output: bool, **kwargs: Any) -> OpNodeProducer:
    """Makes operators' nodes with the given attributes. With `append_output`, a node lists its outputs."""

    def produce(op: OperatorDef, op_id: int) -> Any:
        lines = [_title(op, op_id), *(op.output if append_output else ())]
        return _pydot().Node(f"op{op_id}", label=_quoted("\n".join(lines)), **kwargs)

    return produce


def GetBlobNodeProducer(**kwargs: Any) -> BlobNodeProducer:
    """Makes blobs' nodes with the given attributes. A producer receives its label already quoted."""
    return lambda node_name, label: _pydot().Node(node_name, label=label, **kwargs)


def GetPydotGraph(
    operators_or_net: Any,
    name: str | None = None,
    rankdir: str = "LR",
    op_node_producer: OpNodeProducer | None = None,
    blob_node_producer: BlobNodeProducer | None = None,
) -> Any:
    """Operators and blobs. A blob that is overwritten appears once for each of its values."""
    ops, name = _operators_and_name(operators_or_net, name)
    graph, wiring = _new_graph(name, rankdir), _Wiring.of(ops)
    op_node = op_node_producer or GetOpNodeProducer(False, **OP_STYLE)
    blob_node = blob_node_producer or GetBlobNodeProducer(**BLOB_STYLE)
    nodes: dict[int | str, Any] = {position: op_node(op, position) for position, op in enumerate(ops)}
    nodes |= {node: blob_node(node, _quoted(blob)) for node, blob in wiring.blobs.items()}
    for node in nodes.values():
        graph.add_node(node)
    for source, target in wiring.edges:
        graph.add_edge(_pydot().Edge(nodes[source], nodes[target]))
    return graph


def GetPydotGraphMinimal(
    operators_or_net: Any,
    name: str | None = None,
    rankdir: str = "LR",
    minimal_dependency: bool = False,
    op_node_producer: OpNodeProducer | None = None,
) -> Any:
    """Operators only. `minimal_dependency` leaves out each edge that a longer path implies."""
    ops, name = _operators_and_name(operators_or_net, name)
    graph = _new_graph(name, rankdir)
    op_node = op_node_producer or GetOpNodeProducer(False, **OP_STYLE)
    nodes = [op_node(op, position) for position, op in enumerate(ops)]
    writer: dict[str, int] = {}
    ancestors: list[int] = []  # a bit for each earlier operator
    for position, op in enumerate(ops):
        graph.add_node(nodes[position])
        reached = 0
        for parent in sorted({writer[blob] for blob in op.input if blob in writer}, reverse=True):
            if not reached >> parent & 1:
                graph.add_edge(_pydot().Edge(nodes[parent], nodes[position]))
            if minimal_dependency:
                reached |= ancestors[parent] | 1 << parent
        ancestors.append(reached)
        writer |= dict.fromkeys(op.output, position)
    return graph


def GetOperatorMapForPlan(plan_def: Any) -> dict[str, Sequence[OperatorDef]]:
    plan = as_proto(plan_def, PlanDef)
    return {f"{plan.name}_{net.name or f'network_{i}'}": net.op for i, net in enumerate(plan.network)}


def GetPlanGraph(plan_def: Any, name: str | None = None, rankdir: str = "TB") -> Any:
    """Steps and nets. A dashed edge leads to what a step holds, and a solid one to what runs next."""
    plan, pydot, numbers = as_proto(plan_def, PlanDef), _pydot(), itertools.count()
    graph = _new_graph(name or plan.name or "unnamed", rankdir)

    def draw(parts: Iterable[ExecutionStep | str], holder: Any, concurrent: bool) -> None:
        previous = None
        for part in parts:
            label, style = (part, BLOB_STYLE) if isinstance(part, str) else (part.name, OP_STYLE)
            graph.add_node(node := pydot.Node(f"part{next(numbers)}", label=_quoted(label), **style))
            if previous is not None and not concurrent:
                graph.add_edge(pydot.Edge(previous, node))
            elif holder is not None:
                graph.add_edge(pydot.Edge(holder, node, style="dashed"))
            if not isinstance(part, str):
                draw([*part.network, *part.substep], node, part.concurrent_substeps)
            previous = node

    draw(plan.execution_step, None, concurrent=False)
    return graph


def GetGraphInJson(operators_or_net: Any, output_filepath: str) -> None:
    """Writes `nodes`, and `edges` between positions in that list. Needs no pydot."""
    ops, _ = _operators_and_name(operators_or_net, None)
    wiring = _Wiring.of(ops)
    nodes = [{"id": f"op{i}", "label": _title(op, i), "op_id": i, "type": "op"} for i, op in enumerate(ops)]
    nodes += [{"id": node, "label": blob, "type": "blob"} for node, blob in wiring.blobs.items()]
    place = {key: position for position, key in enumerate([*range(len(ops)), *wiring.blobs])}
    edges = [{"source": place[source], "target": place[target]} for source, target in wiring.edges]
    with atomic_write(output_filepath) as file:
        file.write(json.dumps({"nodes": nodes, "edges": edges}).encode())
