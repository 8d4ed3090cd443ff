"""TensorProto to and from numpy."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from operators.core.errors import BadInput
from operators.proto.caffe2_pb2 import TensorProto
from operators.proto.repeated import extend_floats, to_array

DTYPES: dict[int, np.dtype[Any]] = {
    TensorProto.FLOAT: np.dtype(np.float32),
    TensorProto.INT32: np.dtype(np.int32),
    TensorProto.STRING: np.dtype(object),
    TensorProto.BOOL: np.dtype(bool),
    TensorProto.UINT8: np.dtype(np.uint8),
    TensorProto.INT8: np.dtype(np.int8),
    TensorProto.UINT16: np.dtype(np.uint16),
    TensorProto.INT16: np.dtype(np.int16),
    TensorProto.INT64: np.dtype(np.int64),
    TensorProto.FLOAT16: np.dtype(np.float16),
    TensorProto.DOUBLE: np.dtype(np.float64),
}
DATA_TYPES = {dtype: code for code, dtype in DTYPES.items()}
OWN_FIELDS = {  # narrower types are widened into int32_data
    TensorProto.FLOAT: "float_data",
    TensorProto.DOUBLE: "double_data",
    TensorProto.INT32: "int32_data",
    TensorProto.INT64: "int64_data",
}


def dtype_of(data_type: int) -> np.dtype[Any]:
    """The numpy type for one of TensorProto's numbers."""
    if data_type not in DTYPES:
        raise BadInput(f"data type {data_type} is not supported")
    return DTYPES[data_type]


def _as_bytes(text: object) -> bytes:
    if isinstance(text, str):
        return text.encode()
    if isinstance(text, bytes):
        return bytes(text)
    raise BadInput(f"an object array may hold only str and bytes, but this one holds {type(text).__name__}")


def storable(array: NDArray[Any]) -> NDArray[Any]:
    """The array in a type that a blob can hold: native byte order, and text as UTF-8 bytes objects."""
    if array.dtype.kind in "OSUT":
        return np.array([_as_bytes(text) for text in array.flat], object).reshape(array.shape)
    dtype = array.dtype.newbyteorder("=")
    if dtype not in DATA_TYPES:
        supported = ", ".join(known.name for known in DATA_TYPES if known.kind != "O")
        raise BadInput(f"{array.dtype} arrays are not supported; use one of {supported}, or strings")
    return array.astype(dtype, copy=False)


def to_proto(array: NDArray[Any], name: str | None = None) -> TensorProto:
    flat = storable(array).ravel()
    proto = TensorProto(dims=array.shape, data_type=DATA_TYPES[flat.dtype], name=name or None)
    if flat.dtype == np.float32:
        extend_floats(proto, "float_data", flat)
    elif flat.dtype == np.float64:
        extend_floats(proto, "double_data", flat, "<f8")
    elif flat.dtype == object:
        proto.string_data.extend(flat.tolist())
    elif flat.dtype == np.int64:
        proto.int64_data.extend(flat.tolist())
    else:
        bits = flat.view(np.uint16) if flat.dtype == np.float16 else flat
        proto.int32_data.extend(bits.astype(np.int32).tolist())
    return proto


def elements_of(proto: TensorProto) -> NDArray[Any]:
    """The elements that the message holds, flat: a chunk of a saved tensor holds only some of them."""
    if proto.data_type == TensorProto.BYTE:
        return np.frombuffer(proto.byte_data, np.uint8).copy()
    dtype = dtype_of(proto.data_type)
    if dtype.kind == "O":
        return np.array(list(proto.string_data), object)
    if proto.HasField("raw_data"):
        return np.frombuffer(proto.raw_data, dtype.newbyteorder("<")).astype(dtype)
    if proto.data_type in OWN_FIELDS:
        return to_array(getattr(proto, OWN_FIELDS[proto.data_type]), dtype)
    narrow = to_array(proto.int32_data, np.int32)
    return narrow.astype(np.uint16).view(dtype) if dtype == np.float16 else narrow.astype(dtype)


def from_proto(proto: TensorProto) -> NDArray[Any]:
    flat, shape = elements_of(proto), tuple(proto.dims)
    if flat.size != math.prod(shape) or min(shape, default=0) < 0:
        raise BadInput(f"a TensorProto of shape {shape} holds {flat.size} elements")
    return flat.reshape(shape)
