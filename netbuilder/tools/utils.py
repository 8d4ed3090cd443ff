"""Conversions between protobufs and Python values, and small conveniences, as `caffe2.python.utils`."""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, TypeVar

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

import workspace
from netbuilder.files.caffe.messages import array_of
from netbuilder.files.proto_text import TryReadProtoWithClass
from netbuilder.graph.operator_defs import CreateOperator, DeviceOption
from netbuilder.graph.references import BlobLike
from netbuilder.training.state import ITERATION_MUTEX_NAME, OPTIMIZER_ITERATION_NAME, BuildUniqueMutexIter
from operators.core import tensor_protos
from operators.core.files.atomic import atomic_write
from operators.core.files.messages import MAX_MESSAGE, serialized
from operators.core.files.reading import read_whole
from operators.cuda.runtime import count_devices, cupy_for
from operators.proto import caffe2_pb2
from operators.proto.arguments import MakeArgument

__all__ = [
    "ITERATION_MUTEX_NAME",
    "NCHW2NHWC",
    "NHWC2NCHW",
    "OPTIMIZER_ITERATION_NAME",
    "ArgsToDict",
    "BuildUniqueMutexIter",
    "Caffe2TensorToNumpyArray",
    "CaffeBlobToNumpyArray",
    "ConvertProtoToBinary",
    "DebugMode",
    "EnumClassKeyVals",
    "GetContentFromProto",
    "GetContentFromProtoString",
    "GetGPUMemoryUsageStats",
    "MakeArgument",
    "NumpyArrayToCaffe2Tensor",
    "OpAlmostEqual",
    "ResetBlobs",
    "TryReadProtoWithClass",
    "debug",
    "raiseIfNotEqual",
]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def NumpyArrayToCaffe2Tensor(arr: NDArray[Any], name: str | None = None) -> caffe2_pb2.TensorProto:
    return tensor_protos.to_proto(np.asarray(arr), name)


def Caffe2TensorToNumpyArray(tensor: caffe2_pb2.TensorProto) -> NDArray[Any]:
    return tensor_protos.from_proto(tensor)


def CaffeBlobToNumpyArray(blob: Any) -> NDArray[np.float32]:
    """Reads a BlobProto of the first Caffe, in either of its layouts."""
    return array_of(blob)


def NHWC2NCHW(tensor: NDArray[Any]) -> NDArray[Any]:
    return np.moveaxis(tensor, -1, 1)


def NCHW2NHWC(tensor: NDArray[Any]) -> NDArray[Any]:
    return np.moveaxis(tensor, 1, -1)


def ArgsToDict(args: Iterable[caffe2_pb2.Argument]) -> dict[str, Any]:
    """Each argument's value as protobuf holds it, or None for an empty list."""
    return {
        argument.name: next((value for field, value in argument.ListFields() if field.name != "name"), None)
        for argument in args
    }


def OpAlmostEqual(
    op_a: caffe2_pb2.OperatorDef, op_b: caffe2_pb2.OperatorDef, ignore_fields: str | Iterable[str] | None = None
) -> bool:
    ignored = [ignore_fields] if isinstance(ignore_fields, str) else list(ignore_fields or ())
    a, b = ([entry for entry in op.ListFields() if entry[0].name not in ignored] for op in (op_a, op_b))
    return a == b


def ConvertProtoToBinary(proto_class: type, filename: str, out_filename: str) -> None:
    binary = serialized(TryReadProtoWithClass(proto_class, read_whole(filename, MAX_MESSAGE, "a message")))
    with atomic_write(out_filename) as file:
        file.write(binary)


def GetContentFromProto(obj: Any, function_map: Mapping[type, Callable[[Any], _R]]) -> _R | None:
    """Applies the function that is listed for the message's class."""
    function = function_map.get(type(obj))
    return function(obj) if function else None


def GetContentFromProtoString(s: str | bytes, function_map: Mapping[type, Callable[[Any], _R]]) -> _R:
    """Applies the function of the first listed class as which `s` can be read."""
    for kind, function in function_map.items():
        try:
            message: Any = TryReadProtoWithClass(kind, s)
        except DecodeError:
            continue
        return function(message)
    raise DecodeError(f"the data is none of: {', '.join(kind.__name__ for kind in function_map)}")


def ResetBlobs(blobs: Iterable[BlobLike]) -> None:
    """Frees the blobs' memory."""
    blobs = list(blobs)
    workspace.RunOperatorOnce(CreateOperator("Free", blobs, blobs, device_option=DeviceOption(caffe2_pb2.CPU)))


def GetGPUMemoryUsageStats() -> dict[str, Any]:
    """Bytes in use, as `total_by_gpu` and their `total`, and held by CuPy's pool, as `max_by_gpu` and `max_total`.

    The pool keeps what is freed, so what it holds bounds the peak.
    """
    used, held = np.zeros((2, count_devices()), np.int64)
    for gpu in range(len(used)):
        cupy = cupy_for(gpu)
        with cupy.cuda.Device(gpu):
            pool = cupy.get_default_memory_pool()
            used[gpu], held[gpu] = pool.used_bytes(), pool.total_bytes()
    return {"total_by_gpu": used, "max_by_gpu": held, "total": used.sum(), "max_total": held.sum()}


def EnumClassKeyVals(cls: type) -> dict[str, str]:
    """The upper-case attributes of a class that hold text."""
    values = {name: getattr(cls, name) for name in dir(cls) if name.isupper()}
    return {name: value for name, value in values.items() if isinstance(value, str)}


def raiseIfNotEqual(a: object, b: object, msg: str) -> None:
    if a != b:
        raise ValueError(f"{msg}. {a} != {b}")


def debug(f: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorates a function so that an exception opens the debugger, and then ends the program."""

    @functools.wraps(f)
    def debugged(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        return DebugMode.run(functools.partial(f, *args, **kwargs))

    return debugged


class DebugMode:
    @classmethod
    def run(cls, func: Callable[[], _R]) -> _R:
        try:
            return func()
        except Exception:
            import pdb
            import traceback

            traceback.print_exc()
            pdb.post_mortem()
            sys.exit(1)
