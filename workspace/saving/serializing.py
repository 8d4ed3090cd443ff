"""One blob to and from the bytes of a BlobProto."""

from typing import Any

from operators.core.errors import BadInput, NetError
from operators.core.files.messages import parse
from operators.proto.caffe2_pb2 import BlobProto
from workspace.current import current
from workspace.devices import faults
from workspace.graph.protos import blob_name


def SerializeBlob(name: Any) -> bytes:
    from operators.storage.blob_records import records_of  # imports operator families

    faults.raise_any()
    ((_, data),) = records_of(blob_name(name), current().read(name), chunk_size=0)
    return data


def DeserializeBlob(name: Any, data: bytes) -> None:
    """A tensor goes to the device of its first reader."""
    from operators.storage.blob_records import SavedBlob

    try:
        proto = parse(BlobProto, data)
    except BadInput as problem:
        raise NetError(f"cannot deserialize '{name}': {problem}") from None
    try:
        value = SavedBlob(proto, len(data)).value()
    except BadInput as problem:
        raise NetError(f"cannot deserialize '{name}': it {problem}") from None
    current().store(name, value)
