"""Passes over a translated net."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import workspace
from operators.core.arrays import placeholder
from operators.core.errors import NetError
from operators.core.nets import argument, put_argument, read_from_outside
from operators.core.types import Shape
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from operators.vision.window import Window


class FreshNames:
    def __init__(self, taken: Collection[str]) -> None:
        self._taken, self._tried = set(taken), Counter[str]()

    def __call__(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._tried[wanted] += 1
            name = f"{wanted}_v{self._tried[wanted]}"
        self._taken.add(name)
        return name


def write_each_blob_once(ops: Sequence[OperatorDef], parameters: Collection[str]) -> None:
    """Caffe works in place where Caffe2's operators, or their gradients, cannot. A blob's last value keeps its name."""
    inputs, writes = set(read_from_outside(ops)), Counter(name for op in ops for name in op.output)
    fresh, current = FreshNames([*inputs, *writes]), dict[str, str]()
    for op in ops:
        op.input[:] = [current.get(name, name) for name in op.input]
        for position, name in enumerate(op.output):
            writes[name] -= 1
            if name not in parameters:
                op.output[position] = current[name] = fresh(name) if writes[name] or name in inputs else name


def state_the_padding(net: NetDef, shapes: Mapping[str, Shape]) -> None:
    """Replaces `legacy_pad` with the padding that it stands for, given the shapes of all that the net reads."""
    if missing := [name for name in read_from_outside(net.op) if name not in shapes]:
        raise NetError(f"removing the legacy padding needs the shape of '{missing[0]}': give input_dims")
    inferred = workspace.InferShapesAndTypes([net], shapes)[0]
    for op in net.op:
        if mode := argument(op, "legacy_pad"):
            if op.input[0] not in inferred:
                raise NetError(f"cannot remove the legacy padding: the shape of '{op.input[0]}' is not known")
            stated: dict[str, Any] = {
                name: tuple(map(int, argument(op, name, ()))) for name in ("kernels", "strides", "pads")
            }
            geometry = Window(legacy_pad=mode, **stated).resolve(placeholder(tuple(inferred[op.input[0]]), bool))
            put_argument(op, "legacy_pad", None)
            put_argument(op, "pads", [*geometry.before, *geometry.after])
