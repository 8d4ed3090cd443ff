"""Folds a fixed scale and shift of each channel, such as a trained batch norm, into the convolution before it."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from operators.core.types import Array
from workspace.graph.nodes import Node

_CONVOLUTIONS = ("Conv", "Conv1D", "Conv2D", "Conv3D")


def _scale_and_shift(node: Node, vectors: list[Array]) -> tuple[Array, Array] | None:
    if node.operator.name == "AffineChannel":
        return vectors[0], vectors[1]
    if node.operator.name != "SpatialBN" or not node.keywords["is_test"] or len(vectors) != 4:
        return None
    gain, bias, mean, variance = vectors
    scale = gain / np.sqrt(variance + node.keywords["epsilon"])
    return scale, bias - mean * scale


def _folded_parameters(conv: Node, after: Node, constants: Mapping[str, Array]) -> tuple[Array, Array] | None:
    names = [*conv.inputs[1:], *after.inputs[1:]]
    if not all(name in constants for name in names) or after.keywords.get("order") != conv.keywords["window"].order:
        return None
    w, *vectors = (constants[name] for name in names)
    if w.dtype not in (np.float32, np.float64) or any((v.dtype, v.shape) != (w.dtype, w.shape[:1]) for v in vectors):
        return None
    with np.errstate(all="ignore"):
        line = _scale_and_shift(after, [constants[name].astype(np.float64) for name in after.inputs[1:]])
        if line is None:
            return None
        scale, shift = line
        bias = shift + scale * vectors[0] if len(conv.inputs) > 2 else shift
        folded = w * scale.astype(w.dtype).reshape(-1, *[1] * (w.ndim - 1)), bias.astype(w.dtype)
    return folded if all(np.isfinite(array).all() for array in folded) else None


def fold_into_convolutions(
    nodes: Sequence[Node], constants: Mapping[str, Array], kept: Collection[str]
) -> tuple[list[Node], dict[str, Array]]:
    """The shorter net, and the parameters that it adds. Only the `kept` blobs are sure to be written as before."""
    readers = Counter(name for node in nodes for name in node.inputs)
    result: list[Node] = []
    added: dict[str, Array] = {}
    for node in nodes:
        conv = result[-1] if result else node
        follows = conv.operator.name in _CONVOLUTIONS and node.inputs[:1] == conv.outputs and len(node.outputs) == 1
        alone = follows and (
            node.outputs == conv.outputs or (readers[node.inputs[0]] == 1 and node.inputs[0] not in kept)
        )
        if alone and node.gpu is conv.gpu is None and (folded := _folded_parameters(conv, node, constants)):
            names = [f"{conv.inputs[1]} (folded {len(added) + i})" for i in range(2)]
            added.update(zip(names, folded))
            result[-1] = dataclasses.replace(conv, inputs=(conv.inputs[0], *names), outputs=node.outputs)
        else:
            result.append(node)
    return result, added
