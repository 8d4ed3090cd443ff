"""Which sizes of an exported graph's inputs are left open."""

import contextlib
from collections.abc import Mapping, Sequence

from netbuilder.onnx.exporting.boundary import lists_of_sizes
from netbuilder.onnx.exporting.rules import all_rules
from operators.core.errors import NetError
from operators.core.nets import argument, backward_slice, has_sub_nets
from operators.core.nets.declarations import Declared
from operators.core.types import Shape
from operators.proto.caffe2_pb2 import OperatorDef
from workspace.graph.nodes import decode_operator
from workspace.graph.shapes import Inference

_RECURRENT = ("RecurrentNetwork", "InferenceLSTM")


def _samples_end(op: OperatorDef) -> int | None:
    """The axis before which an operator sees only samples."""
    rule = all_rules().get(op.type)
    return int(argument(op, "axis", 1)) if rule is not None and rule.by_sample else None


def _shapes_read(ops: Sequence[OperatorDef], rehearsal: Inference) -> list[list[Shape]]:
    """Of each operator's inputs. One that is not known has no axes."""
    shapes = []
    for op in ops:
        shapes.append([getattr(rehearsal.blobs.get(name), "shape", ()) for name in op.input])
        with contextlib.suppress(NetError):  # the translation reports it
            node = decode_operator(op)
            if node.operator.shape or not has_sub_nets(op):
                rehearsal.follow(node)
    return shapes


def sample_axes(ops: Sequence[OperatorDef], rehearsal: Inference) -> dict[str, int]:
    """How many of a blob's first axes count samples, where they reach such as FC's `axis` as they are."""
    if all(_samples_end(op) in (None, 0, 1) for op in ops):
        return {}
    samples: dict[str, Shape] = {}
    for op, shapes in zip(reversed(ops), reversed(_shapes_read(ops, rehearsal))):
        after = max((samples.pop(name, ()) for name in op.output), key=len, default=())
        end, rule = _samples_end(op), all_rules().get(op.type)
        if end is not None and shapes:
            after, shapes = shapes[0][:end], shapes[:1]
        elif rule is not None and rule.weights:  # they may fix any size
            continue
        for name, shape in zip(op.input, shapes):
            if len(after) > len(samples.get(name, ())) and shape[: len(after)] == after:
                samples[name] = after
    return {name: len(sizes) for name, sizes in samples.items() if len(sizes) > 1}


def as_declared(given: Declared, declared: Declared | None) -> Declared:
    """Opens the sizes that the net declares open, and those of which the example shows that they may differ."""
    if declared is None or len(declared.shape) != len(given.shape) or not all(isinstance(n, int) for n in given.shape):
        return given
    sizes = zip(declared.shape, given.shape)
    return Declared(given.dtype, tuple(None if isinstance(own, int) and own != size else own for own, size in sizes))


def with_open_batch(
    ops: Sequence[OperatorDef], data: Mapping[str, Declared], leading: Mapping[str, int]
) -> dict[str, Declared]:
    """Opens each input's first axis, or its `leading` ones, or the steps and the batch before a recurrent layer.

    Each size gets a name of its own: sizes that are equal in the example need not be equal in another batch.
    """
    axes: dict[str, Sequence[int]] = {name: range(min(len(x.shape), leading.get(name, 1))) for name, x in data.items()}
    recurrent = [(position, op) for position, op in enumerate(ops) if op.type in _RECURRENT]
    for position, op in recurrent:
        for name in backward_slice(ops[:position], set(op.input), into_sub_nets=True).needs.intersection(data):
            rank = len(data[name].shape)
            if rank > 2 or (rank == 2 and data[name].dtype.kind != "f"):
                axes[name] = range(max(len(axes[name]), 2))
    for _, op in recurrent:
        initial = (1, 2) if op.type == "InferenceLSTM" else argument(op, "initial_recurrent_state_ids", ())
        for name in {name for i, name in enumerate(op.input) if i in initial and name in data}:
            axes[name] = range(len(data[name].shape))[-2:-1]
    axes.update(dict.fromkeys(lists_of_sizes(ops), ()))
    opened = dict(data)
    for name, (dtype, shape) in data.items():
        if all(isinstance(size, int) for size in shape):
            alone = len(data) == len(axes[name]) == 1
            names = {axis: "batch" if alone else f"{name}_size{axis}" for axis in axes[name]}
            opened[name] = Declared(dtype, tuple(names.get(axis, size) for axis, size in enumerate(shape)))
    return opened
