"""A loop that appends to a sequence, which is then joined, as one that collects rows. Nets have no sequences."""

import copy
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from netbuilder.onnx.importing.functions import all_nodes, subgraphs


class _Collection(NamedTuple):
    empty: onnx.NodeProto
    loop: onnx.NodeProto
    position: int  # among what the loop carries
    append: onnx.NodeProto
    join: onnx.NodeProto


def _uses(graph: onnx.GraphProto) -> Counter[str]:
    nodes = list(all_nodes(graph.node))
    graphs = [graph, *(inner for node in nodes for inner in subgraphs(node))]
    return Counter([*(x for node in nodes for x in node.input), *(x.name for each in graphs for x in each.output)])


def _collections(graph: onnx.GraphProto) -> Iterator[_Collection]:
    makers = {name: node for node in graph.node for name in node.output if node.op_type in ("Loop", "SequenceEmpty")}
    joins = [
        node for node in graph.node if node.op_type == "ConcatFromSequence" and len(node.input) == len(node.output) == 1
    ]
    uses = _uses(graph) if joins else Counter()
    for join in joins:
        loop = makers.get(join.input[0], join)
        if loop.op_type != "Loop" or [each.i for each in join.attribute if each.name == "axis"] != [0]:
            continue
        position, body = list(loop.output).index(join.input[0]), next(subgraphs(loop), onnx.GraphProto())
        if len(loop.attribute) != 1 or position >= min(len(loop.input) - 2, len(body.input) - 2, len(body.output) - 1):
            continue
        first, before, after = loop.input[2 + position], body.input[2 + position].name, body.output[1 + position].name
        append = next((node for node in body.node if node.output == [after]), join)
        is_appended = append.op_type == "SequenceInsert" and len(append.input) == 2 and append.input[0] == before
        is_alone = uses[first] == uses[join.input[0]] == _uses(body)[before] == _uses(body)[after] == 1
        if is_appended and is_alone and makers.get(first, join).op_type == "SequenceEmpty":
            yield _Collection(makers[first], loop, position, append, join)


def _joined(rows: str, joined: str) -> list[onnx.NodeProto]:
    """The first two axes become one."""
    sizes, start, end, rest, whole, shape = (
        f"{joined}/{name}" for name in ("sizes", "start", "end", "rest", "whole", "shape")
    )
    constants = {start: 2, end: 2**31, whole: -1}
    return [
        *(
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array([x], np.int64)))
            for name, x in constants.items()
        ),
        helper.make_node("Shape", [rows], [sizes]),
        helper.make_node("Slice", [sizes, start, end], [rest]),
        helper.make_node("Concat", [whole, rest], [shape], axis=0),
        helper.make_node("Reshape", [rows, shape], [joined]),
    ]


def _collect(found: _Collection) -> list[onnx.NodeProto]:
    """Changes the loop, and gives what takes the place of the join."""
    _, loop, position, append, join = found
    (body,), (rows,), (joined,) = subgraphs(loop), join.input, join.output
    del loop.input[2 + position], loop.output[position], body.input[2 + position], body.output[1 + position]
    loop.output.append(rows)
    body.output.add(name=append.input[1])
    body.node.remove(append)
    is_stacked = any(each.name == "new_axis" and each.i for each in join.attribute)
    return [helper.make_node("Identity", [rows], [joined])] if is_stacked else _joined(rows, joined)


def collecting_rows(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model that is given is not changed. What is appended must have one shape in every turn."""
    if next(_collections(model.graph), None) is None:
        return model
    graph, replaced = (model := copy.deepcopy(model)).graph, dict[tuple[str, ...], list[onnx.NodeProto]]()
    for found in sorted(_collections(graph), key=lambda found: -found.position):
        replaced[tuple(found.empty.output)], replaced[tuple(found.join.output)] = [], _collect(found)
    nodes = [copy.deepcopy(new) for node in graph.node for new in replaced.get(tuple(node.output), [node])]
    tensors = [copy.deepcopy(info) for info in graph.value_info if not info.type.HasField("sequence_type")]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.value_info.extend(tensors)
    return model
