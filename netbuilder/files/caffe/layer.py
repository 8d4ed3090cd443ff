"""What a rule works with: one of Caffe's layers in, operators and parameters out."""

import math
from collections.abc import Sequence
from typing import Any

from netbuilder.files.caffe.messages import settings_of
from operators.core.checks import require
from operators.core.nets import argument, make_op
from operators.core.tensor_protos import to_proto
from operators.core.types import Array
from operators.proto.caffe2_pb2 import OperatorDef, TensorProto


class Layer:
    def __init__(self, message: Any, blobs: Sequence[Array], is_test: bool, earlier: Sequence[OperatorDef]) -> None:
        self.bottoms: list[str] = list(message.bottom)
        self.tops: list[str] = list(message.top)
        self.blobs, self.is_test = blobs, is_test
        self.ops: list[OperatorDef] = []
        self.parameters: list[TensorProto] = []
        self._message, self._earlier = message, earlier

    @property
    def x(self) -> str:
        return self.inputs(1)[0]

    @property
    def y(self) -> str:
        require(len(self.tops) == 1, f"it has {len(self.tops)} tops, but must have 1")
        return self.tops[0]

    def inputs(self, count: int) -> list[str]:
        require(len(self.bottoms) == count, f"it has {len(self.bottoms)} bottoms, but must have {count}")
        return self.bottoms

    def settings(self, name: str) -> Any:
        return settings_of(self._message, name + "_param")

    def blob(self, position: int, size: int | None = None) -> Array:
        found = len(self.blobs)
        require(position < found, f"the weights hold {found} blobs under its name, but it needs {position + 1}")
        array = self.blobs[position]
        require(size in (None, array.size), f"its blob {position} has {array.size} values, but must have {size}")
        return array

    def matrix(self, rows: int, transposed: bool = False) -> Array:
        """The first blob, whose last two axes must include one of `rows`."""
        blob = self.blob(0)
        fits = blob.ndim > 1 and math.prod(blob.shape[:-2]) == 1 and blob.shape[-1 if transposed else -2] == rows
        require(fits, f"its weights have shape {list(blob.shape)}, but num_output is {rows}")
        return blob.reshape(blob.shape[-2:]).T if transposed else blob.reshape(blob.shape[-2:])

    def parameter(self, suffix: str, array: Array) -> str:
        """Parameters are named after the top, as Caffe2 names them."""
        self.parameters.append(to_proto(array, self.y + suffix))
        return self.y + suffix

    def emit(self, kind: str, inputs: Sequence[str], outputs: Sequence[str] = (), /, **arguments: Any) -> str:
        """Adds an operator, which writes the top unless told otherwise, and returns its first output."""
        self.ops.append(make_op(kind, inputs, outputs or [self.y], **arguments))
        return self.ops[-1].output[0]

    def step(self, kind: str, inputs: Sequence[str], /, **arguments: Any) -> str:
        """Adds an operator on the way to the top."""
        return self.emit(kind, inputs, [self.hidden(str(len(self.ops)))], **arguments)

    def hidden(self, suffix: str) -> str:
        return f"_{self.y}_{suffix}"

    def reads_vectors(self) -> bool:
        """Whether the first bottom surely has one value for each sample and channel."""
        source = next(
            (op for op in reversed(self._earlier) if any(name in op.output for name in self.bottoms[:1])), None
        )
        if source is None:
            return False
        is_matrix = source.type in ("FC", "Flatten") and argument(source, "axis", 1) == 1
        return is_matrix or bool(argument(source, "global_pooling"))


def supported(condition: object, what: str) -> None:
    require(condition, f"{what} is not supported")
