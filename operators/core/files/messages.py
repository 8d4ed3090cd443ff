"""Parses binary messages that come from files, and says what is wrong with those that are not whole."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from operators.core.errors import BadInput
from operators.core.files.reading import impostor
from operators.proto.arguments import nets_of
from operators.proto.caffe2_pb2 import NetDef

MAX_NESTING = 24  # nets within nets; each costs three of the 100 levels that protobuf's own parser allows
MAX_MESSAGE = 2**31 - 1  # bytes: protobuf's limit


def parse(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        if "depth" in str(error).lower():
            raise too_deep() from None
        raise BadInput(f"it is truncated or damaged, or is not a {kind.__name__}") from None


def too_deep() -> BadInput:
    return BadInput(f"its nets are nested more than {MAX_NESTING} deep")


def _names_in(net: NetDef) -> Iterator[object]:
    yield from (net.name, net.type, *net.external_input, *net.external_output)
    for op in net.op:
        yield from (op.type, op.name, *op.input, *op.output, *(argument.name for argument in op.arg))


def check_net(net: NetDef, depth: int = 0) -> NetDef:
    """Refuses what protobuf lets through: another kind of message, names that are not text, deep nesting."""
    if depth > MAX_NESTING:
        raise too_deep()
    if not all(isinstance(name, str) for name in _names_in(net)):
        raise BadInput("it is damaged, or is not a NetDef: a name in it is not UTF-8 text")
    for position, op in enumerate(net.op):
        if not op.type:
            raise BadInput(f"it is damaged, or is not a NetDef: operator {position} has no type")
        for inner in nets_of(op):
            check_net(inner, depth + 1)
    return net


def parse_net(data: bytes) -> NetDef:
    if cause := impostor(data):
        raise BadInput(cause)
    return check_net(parse(NetDef, data))


def serialized(message: Any) -> bytes:
    try:
        data = message.SerializeToString()
    except Exception as error:  # each of protobuf's back ends has its own
        raise BadInput(f"protobuf cannot serialize it; a message holds at most 2 GB ({error})") from None
    if len(data) > MAX_MESSAGE:
        raise BadInput(f"it takes {len(data):,} bytes, but a protobuf message holds at most 2 GB")
    return data
