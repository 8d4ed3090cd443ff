"""Gives a record blobs in a net, and moves its values to and from a workspace."""

from typing import TYPE_CHECKING, Any

import numpy as np

import workspace
from netbuilder.graph.records.building import from_blob_list
from netbuilder.graph.records.fields import Field
from netbuilder.graph.references import BlobReference
from operators.core.errors import BadInput
from operators.core.tensor_protos import DATA_TYPES, dtype_of
from operators.proto.caffe2_pb2 import TensorProto

if TYPE_CHECKING:
    from netbuilder.graph.net import Net


def data_type_for_dtype(dtype: Any) -> int:
    """The `core.DataType` of a field's elements."""
    base = np.dtype(dtype).base
    if base.kind == "U":
        return TensorProto.STRING
    if base not in DATA_TYPES:
        raise TypeError(f"no tensor holds {base}")
    return DATA_TYPES[base]


def dtype_for_core_type(core_type: int) -> type:
    try:
        return {TensorProto.STRING: str, TensorProto.BOOL: bool}.get(core_type) or dtype_of(core_type).type
    except BadInput as problem:
        raise TypeError(str(problem)) from None


def NewRecord(net: "Net", schema: Field) -> Any:
    """A copy of `schema` with a new blob for each column, named after it. No operator is added."""
    return from_blob_list(schema, [net.NextScopedBlob(name or "unnamed_scalar") for name in schema.field_names()])


def ConstRecord(net: "Net", array_record: Field) -> Any:
    """A record of blobs that `net` fills with the arrays of `array_record`."""
    record = NewRecord(net, array_record)
    for blob, array in zip(record.field_blobs(), array_record.field_blobs()):
        net.Const(array, blob, array.dtype)
    return record


def InitEmptyRecord(net: "Net", schema_or_record: Field, enforce_types: bool = False) -> Any:
    """Fills each column with no rows. One whose type is open gets floats, or with `enforce_types` an error."""
    record = schema_or_record if schema_or_record.has_blobs() else NewRecord(net, schema_or_record)
    types = [
        data_type_for_dtype(each) if enforce_types or each.base.kind != "V" else None for each in record.field_types()
    ]
    for scalar, data_type in zip(record.all_scalars(), types):
        net.ConstantFill([], scalar.get(), shape=[0, *scalar.dtype.shape], dtype=data_type)
    return record


def _references(record: Field) -> list[BlobReference]:
    blobs = record.field_blobs()
    if not all(isinstance(blob, BlobReference) for blob in blobs):
        raise AssertionError("wanted a record of blobs, such as NewRecord gives, but found one of arrays")
    return blobs


def FeedRecord(blob_record: Field, arrays: Any, ws: workspace.Workspace | None = None) -> None:
    """Feeds the columns in order, from a list of arrays or from a record of them."""
    blobs, values = _references(blob_record), arrays.field_blobs() if isinstance(arrays, Field) else list(arrays)
    if len(blobs) != len(values):
        raise AssertionError(f"the record has {len(blobs)} columns, but {len(values)} arrays were given")
    for blob, value in zip(blobs, values):
        (workspace.FeedBlob if ws is None else ws.feed_blob)(blob, value)


def FetchRecord(blob_record: Field, ws: workspace.Workspace | None = None, throw_on_type_mismatch: bool = False) -> Any:
    """A record of arrays, each converted to the type of its field."""
    fetch = workspace.FetchBlob if ws is None else ws.fetch_blob
    return from_blob_list(blob_record, map(fetch, _references(blob_record)), throw_on_type_mismatch)
