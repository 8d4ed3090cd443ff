"""Accepts a net or an operator in any of the forms that scripts pass."""

from typing import Any, TypeVar

from google.protobuf.message import DecodeError

from operators.core.errors import NetError

Proto = TypeVar("Proto")


def as_proto(value: Any, kind: type[Proto]) -> Proto:
    """A message, something with a `Proto()`, or a serialized message."""
    if isinstance(value, bytes):
        try:
            return kind.FromString(value)  # type: ignore[attr-defined]
        except DecodeError:
            raise NetError(f"these {len(value)} bytes are not a serialized {kind.__name__}") from None
    proto = value.Proto() if hasattr(value, "Proto") else value
    if not isinstance(proto, kind):
        raise NetError(f"found {type(value).__name__}, but wanted a {kind.__name__}, its bytes, or its builder")
    return proto


def blob_name(name: Any) -> str:
    if isinstance(name, str):
        return name
    if isinstance(name, bytes):
        return name.decode()
    if hasattr(name, "GetUnscopedName"):
        return str(name)
    raise NetError(f"a blob's name is a str or a BlobReference, not {type(name).__name__}")


def StringifyProto(obj: Any) -> bytes:
    if isinstance(obj, bytes):
        return obj
    return (obj.Proto() if hasattr(obj, "Proto") else obj).SerializeToString()


def GetNetName(net: Any) -> str:
    if isinstance(net, str):
        return net
    if hasattr(net, "Name"):
        return net.Name()
    if hasattr(net, "external_input"):
        return net.name
    raise NetError(f"found {type(net).__name__}, but wanted a net or its name")
