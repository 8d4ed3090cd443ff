"""Which operators can be imported."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import onnx

from netbuilder.onnx.importing.functions import all_nodes, key_of, local_functions, opsets_of
from netbuilder.onnx.importing.registry import all_rules, find_rule


def schema_of(node: onnx.NodeProto, opsets: Mapping[str, int]) -> Any:
    """The version of a standard operator that an opset means, or None."""
    if node.domain not in ("", "ai.onnx") or not 0 < opsets.get("", 0) <= onnx.defs.onnx_opset_version():
        return None
    try:
        return onnx.defs.get_schema(node.op_type, opsets[""], "")
    except (onnx.defs.SchemaError, TypeError):
        return None


def _lacking(nodes: Iterable[onnx.NodeProto], opsets: Mapping[str, int]) -> Iterator[str]:
    for node in nodes:
        schema = schema_of(node, opsets)
        if node.domain not in ("", "ai.onnx"):
            yield f"{node.domain}.{node.op_type}"
        elif node.op_type not in all_rules():
            yield str(node.op_type)
        elif schema is None or find_rule(node.op_type, schema.since_version) is None:
            yield f"{node.op_type} in opset {opsets.get('')}"


def unsupported_operators(model: onnx.ModelProto) -> list[str]:
    """Every operator that has no rule: in the graph, in its subgraphs, and in the functions that they call."""
    uncalled = local_functions(model)
    local, lacking = set(uncalled), set[str]()
    pending = [(model.graph.node, opsets_of(model))]
    while pending:
        body, opsets = pending.pop()
        nodes = list(all_nodes(body))
        lacking.update(_lacking((node for node in nodes if key_of(node) not in local), opsets))
        called = [uncalled.pop(key) for key in dict.fromkeys(map(key_of, nodes)) if key in uncalled]
        pending += [(function.node, opsets | opsets_of(function)) for function in called]
    return sorted(lacking)
