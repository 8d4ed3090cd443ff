"""One blob to and from the bytes of a BlobProto."""

from typing import Any

from operators.core.errors import BadInput, NetError
from operators.core.files.messages import parse
from operators.proto.caffe2_pb2 import BlobProto
from workspace.devices import faults


def serialized(name: str, value: Any) -> bytes:
    from operators.storage.blob_records import records_of  # imports operator families

    faults.raise_any()
    ((_, data),) = records_of(name, value, chunk_size=0)
    return data


def deserialized(name: str, data: bytes) -> Any:
    from operators.storage.blob_records import SavedBlob

    try:
        proto = parse(BlobProto, data)
    except BadInput as problem:
        raise NetError(f"cannot deserialize '{name}': {problem}") from None
    try:
        return SavedBlob(proto, len(data)).value()
    except BadInput as problem:
        raise NetError(f"cannot deserialize '{name}': it {problem}") from None
