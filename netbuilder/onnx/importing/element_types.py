"""ONNX's element types, and the numpy types in which blobs carry them."""

from typing import Any

import numpy as np
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from operators import Array, BadInput
from operators.core.tensor_protos import storable

FLOAT, DOUBLE, BOOL, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.BOOL, TensorProto.STRING
INT32, INT64, UINT8 = TensorProto.INT32, TensorProto.INT64, TensorProto.UINT8
WIDE_UNSIGNED = (np.dtype(np.uint32), np.dtype(np.uint64))  # cannot be fed, so they enter a net as int64


def declared_dtype(elem_type: int) -> np.dtype[Any]:
    """The type in which ONNX's own tools hold the elements."""
    try:
        dtype = helper.tensor_dtype_to_np_dtype(elem_type)
    except KeyError:
        raise BadInput(f"the element type {elem_type} is not known") from None
    if dtype.kind == "c":
        raise BadInput("complex numbers are not supported")
    return dtype


def is_narrow(elem_type: int) -> bool:
    """Whether numpy lacks the type, as it does bfloat16, float8 and int4."""
    return declared_dtype(elem_type).type.__module__ != "numpy"


def carrier(elem_type: int) -> np.dtype[Any]:
    """The type of a blob. That of a narrow type holds each of its values exactly."""
    dtype = declared_dtype(elem_type)
    if not is_narrow(elem_type):
        return dtype
    return np.dtype(np.float32 if "float" in dtype.name else np.uint8 if dtype.name.startswith("u") else np.int8)


def elem_type_of(dtype: np.dtype[Any]) -> int:
    return STRING if dtype.kind in "OSUT" else helper.np_dtype_to_tensor_dtype(dtype.newbyteorder("="))


def carried(array: Array, elem_type: int) -> Array:
    return storable(array) if elem_type == STRING else array.astype(carrier(elem_type), copy=False)


def feedable(array: Array) -> Array:
    return array.astype(np.int64) if array.dtype in WIDE_UNSIGNED else array


def as_declared(array: Array, elem_type: int) -> Array:
    """A blob's value as ONNX's tools would give it, with text as str."""
    if array.dtype.kind == "O":
        return np.array([text.decode(errors="surrogateescape") for text in array.flat], object).reshape(array.shape)
    return array.astype(declared_dtype(elem_type), copy=False)


def read_tensor(tensor: TensorProto) -> Array:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise BadInput(f"the data of '{tensor.name}' is in another file: pass the model's path instead of the model")
    declared_dtype(tensor.data_type)
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError
        if tensor.data_type == STRING:
            return np.array(list(tensor.string_data), object).reshape(tensor.dims)
        return carried(numpy_helper.to_array(tensor), tensor.data_type)
    except (ValueError, TypeError, OverflowError):
        raise BadInput(f"the data of '{tensor.name}' does not fill its shape, {list(tensor.dims)}") from None


def read_sparse_tensor(tensor: SparseTensorProto) -> Array:
    values, indices = read_tensor(tensor.values), read_tensor(tensor.indices)
    try:
        dense = np.zeros(tensor.dims, values.dtype)
        dense.reshape(-1)[indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape)] = values
    except (ValueError, IndexError, MemoryError):
        raise BadInput(
            f"the sparse tensor '{tensor.values.name}' does not fit its shape, {list(tensor.dims)}"
        ) from None
    return dense
