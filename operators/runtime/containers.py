"""Maps between integers, and vectors of tensors."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from operators import Array, Context, Index, operator
from operators.core.arrays import describe, is_array
from operators.core.checks import check_size, require
from operators.core.registry import same_position
from operators.core.tensor_protos import dtype_of
from operators.proto.caffe2_pb2 import TensorProto
from operators.runtime.handles import ON_HOST, expect


@dataclass
class Map:
    keys: Array
    values: Array


@operator("CreateMap", **ON_HOST)
def create_map(*, key_dtype: int = TensorProto.INT32, value_dtype: int = TensorProto.INT32) -> Map:
    """Makes an empty map."""
    return Map(np.empty(0, dtype_of(key_dtype)), np.empty(0, dtype_of(value_dtype)))


@operator("KeyValueToMap", **ON_HOST)
def key_value_to_map(keys: Index, values: Index) -> Map:
    """Makes a map. A repeated key keeps its first value."""
    check_size(values, keys.size)
    unique, first = np.unique(keys.ravel(), return_index=True)
    return Map(unique, values.ravel()[first])


@operator("MapToKeyValue", outputs="keys values", **ON_HOST)
def map_to_key_value(handle: object) -> tuple[Array, Array]:
    """A map's keys, in rising order, and their values."""
    found = expect(handle, Map, "CreateMap or KeyValueToMap")
    return found.keys.copy(), found.values.copy()


@dataclass
class TensorVector:
    tensors: list[Array] = field(default_factory=list)
    offered: int = 0


def _vector(value: object) -> TensorVector:
    return expect(value, TensorVector, "CreateTensorVector")


@operator("CreateTensorVector", **ON_HOST)
def create_tensor_vector() -> TensorVector:
    """Makes an empty vector of tensors."""
    return TensorVector()


@operator("CollectTensor", outputs="vectors...", in_place=same_position, **ON_HOST)
def collect_tensor(*inputs: Any, num_to_collect: int, context: Context) -> tuple[TensorVector, ...]:
    """Takes vectors and then a tensor for each. The vectors keep a uniform sample of all that they are offered."""
    count = len(context.outputs)
    require(len(inputs) == 2 * count, f"it has {len(inputs)} inputs, but takes a vector and a tensor for each output")
    require(num_to_collect > 0, f"num_to_collect is {num_to_collect}, but must be positive")
    vectors, tensors = tuple(map(_vector, inputs[:count])), inputs[count:]
    for tensor in tensors:
        require(is_array(tensor), f"is {describe(tensor)}, but must be a tensor", tensor)
    offered = vectors[0].offered
    place = offered if offered < num_to_collect else int(context.random.integers(offered + 1))
    for vector, tensor in zip(vectors, tensors):
        vector.offered += 1
        if place < num_to_collect:
            vector.tensors[place : place + 1] = [tensor.copy()]
    return vectors


@operator("TensorVectorSize", **ON_HOST)
def tensor_vector_size(vector: object) -> Array:
    """The number of tensors in a vector."""
    return np.array(len(_vector(vector).tensors), np.int32)


@operator("ConcatTensorVector", **ON_HOST)
def concat_tensor_vector(vector: object) -> Array:
    """Joins the rows of a vector's tensors."""
    tensors = _vector(vector).tensors
    require(tensors, "is empty", vector)
    kinds = {(tensor.ndim > 0, tensor.shape[1:], tensor.dtype) for tensor in tensors}
    require(len(kinds) == 1 and tensors[0].ndim, "holds tensors whose rows are not all alike", vector)
    return np.concatenate(tensors)
