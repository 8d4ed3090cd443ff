"""Blobs as BlobProto records, the way Caffe2's Save writes them.

Each chunk of a tensor, by default of up to 1,000,000 elements, has the key `<name>#%<chunk number>`.
"""

import math
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from operators.core.arrays import allocate, describe, is_array, to_host
from operators.core.checks import require
from operators.core.errors import BadInput
from operators.core.files.messages import parse, serialized
from operators.core.int8 import Int8Tensor, QuantisedTensor
from operators.core.interruptions import freed_at_fork
from operators.core.tensor_protos import DATA_TYPES, elements_of, to_proto
from operators.core.types import Array, Shape
from operators.cuda.runtime import gpu_holding
from operators.proto import caffe2_pb2
from operators.proto.caffe2_pb2 import BlobProto, DBReaderProto, TensorProto, TensorProtos
from operators.runtime.containers import Map, key_value_to_map
from operators.runtime.indexes import KeyIndex
from operators.runtime.synchronization import Counter
from operators.storage.reader import DBReader

CHUNK_MARK = b"#%"
DEFAULT_CHUNK = 1_000_000  # elements

_TENSOR, _INT8, _STRING, _READER = "Tensor", "Int8TensorCPU", "std::string", "DBReader"
_MUTEX, _COUNTER, _INDEX = (
    f"std::unique_ptr<{name}>" for name in ("std::mutex", "Counter<int64_t>", "caffe2::IndexBase")
)
_MAP = "(std::unordered_map<{}_t, {}_t>)"
_MOST_AXES = 32  # numpy's limit for most of its functions


def _chunk(array: Array, name: str | None, begin: int, end: int) -> TensorProto:
    proto = to_proto(to_host(array.reshape(-1)[begin:end]), name)
    proto.dims[:] = array.shape
    proto.segment.begin, proto.segment.end = begin, end
    proto.device_detail.device_type = caffe2_pb2.CPU
    if (gpu := gpu_holding(array)) is not None:
        proto.device_detail.device_type, proto.device_detail.device_id = caffe2_pb2.CUDA, gpu
    return proto


def _object_fields(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, bytes):
        return {"type": _STRING, "content": value}
    if isinstance(value, type(threading.Lock())):
        return {"type": _MUTEX, "content": b""}
    if isinstance(value, QuantisedTensor):
        (scale, zero), codes = value.grid, value.codes
        fields = {"dims": codes.shape, "data": codes.ravel().tolist(), "data_type": DATA_TYPES[codes.dtype]}
        saved = caffe2_pb2.QTensorProto(name=name, precision=8, scale=scale, bias=zero, is_signed=False, **fields)
        return {"type": _INT8, "qtensor": saved}
    if isinstance(value, Counter):
        return {"type": _COUNTER, "tensor": to_proto(np.array([value.state()["count"]], np.int64), name)}
    if isinstance(value, KeyIndex):
        state = value.state()
        keys, content = state["keys"], b"%d %d" % (value.max_elements, state["frozen"])
        return {"type": _INDEX, "tensor": _chunk(keys, None, 0, keys.size), "content": content}
    if isinstance(value, Map):
        columns = TensorProtos(protos=[_chunk(each, None, 0, each.size) for each in (value.keys, value.values)])
        return {"type": _MAP.format(value.keys.dtype, value.values.dtype), "content": serialized(columns)}
    if isinstance(value, DBReader):
        key = value.next_key() if value.db_type.lower() == "lmdb" else None  # Caffe2 cannot seek in a minidb
        proto = DBReaderProto(name=name, source=value.records.path, db_type=value.db_type, key=key)
        return {"type": _READER, "content": proto.SerializeToString()}
    raise BadInput(f"'{name}' is {describe(value)}, which cannot be saved")


def records_of(name: str, value: Any, chunk_size: int = DEFAULT_CHUNK) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values. A `chunk_size` of 0 never splits a tensor."""
    if not is_array(value):
        yield name.encode(), serialized(BlobProto(name=name, **_object_fields(name, value)))
        return
    step = chunk_size or max(value.size, 1)
    for number, begin in enumerate(range(0, max(value.size, 1), step)):
        tensor = _chunk(value, name, begin, min(begin + step, value.size))
        yield (
            b"%s%s%d" % (name.encode(), CHUNK_MARK, number),
            serialized(BlobProto(name=name, type=_TENSOR, tensor=tensor)),
        )


def flat_elements(tensor: TensorProto) -> Array:
    if tensor.storage_type in (TensorProto.EXTERNAL, TensorProto.NO_CONTENT):
        raise BadInput("keeps its data elsewhere, which is not supported")
    try:
        return elements_of(tensor)
    except (BadInput, ValueError) as problem:
        raise BadInput(f"cannot be decoded: {problem}") from None


def checked_shape(tensor: TensorProto, most: int) -> Shape:
    shape = tuple(tensor.dims)
    possible = len(shape) <= _MOST_AXES and min(shape, default=0) >= 0
    if not possible or math.prod(shape) > most or math.prod(filter(None, shape)) >= 2**59:
        raise BadInput(f"declares the shape {list(shape[:_MOST_AXES])}, which is more than the data can hold")
    return shape


def whole_tensor(tensor: TensorProto) -> Array:
    flat = flat_elements(tensor)
    shape = checked_shape(tensor, flat.size)
    require(flat.size == math.prod(shape), f"has the shape {list(shape)}, but {flat.size} elements")
    return flat.reshape(shape)


def _object_of(proto: BlobProto) -> Any:
    if proto.type == _STRING:
        return proto.content
    if proto.type == _INT8:
        return _quantised_of(proto.qtensor)
    if proto.type == _MUTEX:
        return freed_at_fork(threading.Lock())
    if proto.type == _COUNTER:
        count = whole_tensor(proto.tensor)
        require(count.size == 1 and count.dtype == np.int64, "is a counter, but does not hold one int64")
        return Counter(count.item())
    if proto.type == _INDEX:
        keys, settings = whole_tensor(proto.tensor), proto.content.split()
        require(len(settings) == 2 and all(s.isdigit() and len(s) < 20 for s in settings), "is a damaged index")
        index = KeyIndex(keys.dtype, int(settings[0]))
        index.loader({"keys": keys, "frozen": bool(int(settings[1]))})()
        return index
    if proto.type == _READER:
        return _reader_of(proto.content)
    if str(proto.type).startswith(_MAP.partition("{")[0]):
        return _map_of(proto.content)
    require(proto.type, "is damaged, or is not a saved blob")
    raise BadInput(f"has the type {proto.type[:80]!r}, which is not supported")


def _map_of(content: bytes) -> Map:
    try:
        keys, values = map(whole_tensor, parse(TensorProtos, content).protos)
    except (BadInput, ValueError):
        raise BadInput("is a damaged map") from None
    require(keys.size == values.size and keys.dtype.kind == values.dtype.kind == "i", "is a damaged map")
    return key_value_to_map(keys, values)


def _quantised_of(saved: Any) -> QuantisedTensor:
    codes = whole_tensor(TensorProto(dims=saved.dims, data_type=saved.data_type, int32_data=saved.data))
    try:
        return QuantisedTensor.of(Int8Tensor(codes, saved.scale, saved.bias)).frozen()
    except BadInput as problem:
        raise BadInput(f"is a damaged Int8 tensor: {problem}") from None


def _reader_of(content: bytes) -> DBReader:
    try:
        saved = parse(DBReaderProto, content)
        require(
            isinstance(saved.source, str) and isinstance(saved.db_type, str) and "\0" not in saved.source, "damaged"
        )
        reader = DBReader(saved.db_type, saved.source)
    except BadInput as problem:
        raise BadInput(f"is a reader that cannot be opened again: {problem}") from None
    if saved.HasField("key"):
        reader.seek(saved.key if isinstance(saved.key, bytes) else saved.key.encode())
    return reader


class SavedBlob:
    """Put together from its records, which come in any order. Complaints continue a sentence about the blob."""

    def __init__(self, proto: BlobProto, room: int) -> None:
        """`room` is the most elements that the data could hold: each takes a byte at least."""
        self.gpu: int | None = None
        self.size = 0
        self._ranges: list[tuple[int, int]] = []
        if proto.type != _TENSOR:
            self._value = _object_of(proto)
            return
        shape, flat, device = checked_shape(proto.tensor, room), flat_elements(proto.tensor), proto.tensor.device_detail
        self._value, self.size = allocate(shape, flat.dtype), math.prod(shape)
        self.gpu = device.device_id if device.device_type == caffe2_pb2.CUDA else None
        self._place(proto.tensor, flat)

    def add(self, proto: BlobProto) -> None:
        require(self._ranges and proto.type == _TENSOR, "appears twice")
        self._place(proto.tensor, flat_elements(proto.tensor))

    def _place(self, tensor: TensorProto, flat: Array) -> None:
        alike = tuple(tensor.dims) == self._value.shape and flat.dtype == self._value.dtype
        require(alike, "appears with two different shapes or types")
        begin, end = (tensor.segment.begin, tensor.segment.end) if tensor.HasField("segment") else (0, self.size)
        fits = 0 <= begin <= end <= self.size and flat.size == end - begin
        require(fits, f"has a chunk of {flat.size} elements for the range {begin} to {end}, of {self.size}")
        self._value.reshape(-1)[begin:end] = flat
        self._ranges.append((begin, end))

    def value(self) -> Any:
        reached = 0
        for begin, end in [*sorted(self._ranges), (self.size, self.size)]:
            require(begin >= reached, "appears twice")
            require(begin == reached, f"lacks its elements {reached} to {begin}: the data is truncated")
            reached = end
        return self._value
