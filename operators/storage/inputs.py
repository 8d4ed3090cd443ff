"""Opening a database, and reading batches of tensors from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import MANY, Array, BadInput, Context, operator
from operators.core.arrays import describe, is_array, to_host
from operators.core.checks import require
from operators.core.files.messages import parse
from operators.core.gradient import no_gradient
from operators.core.tensor_protos import DTYPES, OWN_FIELDS
from operators.proto.caffe2_pb2 import TensorProto, TensorProtos
from operators.runtime.handles import ON_HOST, expect
from operators.runtime.queues import BlobsQueue
from operators.storage.blob_records import whole_tensor
from operators.storage.reader import DBReader, Decoder
from operators.storage.records import Record, shown

_SMALL, _SMALL_RANK = 64, 4


@dataclass(frozen=True)
class QueueReader:
    """Takes its records from a queue, in which each is a string."""

    queue: BlobsQueue
    key_at: int
    value_at: int
    seconds: float

    def batch(self, count: int, decode: Decoder) -> Any:
        taken = self.queue.take(count, self.seconds)
        require(len(taken) == count, f"its queue {'is closed' if self.queue.closed else 'stayed empty'}")
        keys = [_string(row[self.key_at]) if self.key_at >= 0 else b"" for row in taken]
        return decode([Record(key, _string(row[self.value_at]), b"") for key, row in zip(keys, taken)])


def _string(value: Any) -> bytes:
    text = to_host(value).flat[0] if is_array(value) and value.size else value
    require(isinstance(text, bytes), f"its queue holds {describe(value)}, but must hold strings")
    return text


def next_batch(reader: object, count: int, decode: Decoder) -> Any:
    return (reader if isinstance(reader, QueueReader) else expect(reader, DBReader, "CreateDB")).batch(count, decode)


@operator("CreateDB", **ON_HOST)
def create_db(*, db: str, db_type: str, num_shards: int = 1, shard_id: int = 0) -> DBReader:
    """Opens a database for the operators that read batches, and for Load."""
    return DBReader(db_type, db, shard_id, num_shards)


@operator("CreateBlobsQueueDB", **ON_HOST)
def create_blobs_queue_db(
    handle: object, *, key_blob_index: int = -1, value_blob_index: int = 0, timeout_secs: float = 0.0
) -> QueueReader:
    """Makes a queue of serialized records readable as a database."""
    queue = expect(handle, BlobsQueue, "CreateBlobsQueue")
    within = key_blob_index < queue.width and 0 <= value_blob_index < queue.width
    require(within, f"has {queue.width} blobs in a record, too few for key_blob_index and value_blob_index", queue)
    return QueueReader(queue, key_blob_index, value_blob_index, timeout_secs if timeout_secs > 0 else MANY)


def tensors_in(record: Record) -> Sequence[TensorProto]:
    try:
        return parse(TensorProtos, record.value).protos
    except BadInput:
        raise BadInput("is damaged, or is not a TensorProtos") from None


def in_record(record: Record, problem: BadInput) -> BadInput:
    return BadInput(f"the record {shown(record.key)} {problem}")


def stacked(column: Sequence[Array], records: Sequence[Record]) -> Array:
    first = column[0]
    for array, record in zip(column, records):
        if array.shape != first.shape or array.dtype != first.dtype:
            raise in_record(record, BadInput(f"has {describe(array)}, but one in its batch has {describe(first)}"))
    return np.array(column, first.dtype) if first.dtype != object else np.stack(column)


def _small_alike(column: Sequence[TensorProto]) -> Array | None:
    """Stacks small tensors of one form without making an array of each, which would take most of the time."""
    first = column[0]
    field, shape = OWN_FIELDS.get(first.data_type), first.dims[:]
    if field is None or not all(0 < size <= _SMALL for size in [*shape, math.prod(shape)]) or len(shape) > _SMALL_RANK:
        return None
    rows = [getattr(tensor, field)[:] for tensor in column]
    forms = {
        (len(row), each.data_type, each.storage_type, each.raw_data, *each.dims[:]) for row, each in zip(rows, column)
    }
    if forms != {(math.prod(shape), first.data_type, TensorProto.TYPED, b"", *shape)}:
        return None
    return np.array(rows, DTYPES[first.data_type]).reshape(len(rows), *shape)


def _tensor(proto: TensorProto, record: Record) -> Array:
    try:
        return whole_tensor(proto)
    except BadInput as problem:
        raise in_record(record, problem) from None


def _column(protos: Sequence[TensorProto], records: Sequence[Record]) -> Array:
    batch = _small_alike(protos)
    return stacked(list(map(_tensor, protos, records)), records) if batch is None else batch


@dataclass(frozen=True)
class _Columns:
    count: int

    def __call__(self, records: list[Record]) -> list[Array]:
        return [_column(protos, records) for protos in zip(*map(self._row, records))]

    def _row(self, record: Record) -> Sequence[TensorProto]:
        try:
            tensors = tensors_in(record)
            require(len(tensors) == self.count, f"holds {len(tensors)} tensors, but there are {self.count} outputs")
            return tensors[:]
        except BadInput as problem:
            raise in_record(record, problem) from None


@operator("TensorProtosDBInput", outputs="fields...", ignores=("no_prefetch",), **ON_HOST)
def tensor_protos_db_input(reader: object, *, batch_size: int = 0, context: Context) -> tuple[Array, ...]:
    """Stacks the next `batch_size` records, going round at the end. With 0, gives one record as it is."""
    require(batch_size >= 0, f"batch_size is {batch_size}, but cannot be negative")
    columns = next_batch(reader, batch_size or 1, _Columns(len(context.outputs)))
    return tuple(column if batch_size else column.reshape(column.shape[1:]) for column in columns)


tensor_protos_db_input.gradient(no_gradient)
