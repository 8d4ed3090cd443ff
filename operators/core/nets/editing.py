"""Making an OperatorDef, and reading and changing its fields. Names here are full names."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from operators.core.errors import BadInput
from operators.core.files.message_text import parse_text
from operators.proto.arguments import MakeArgument, nets_of, value_of
from operators.proto.caffe2_pb2 import Argument, DeviceOption, NetDef, OperatorDef


def make_op(
    kind: str, inputs: Iterable[Any], outputs: Iterable[Any], device: DeviceOption | None = None, **arguments: Any
) -> OperatorDef:
    """Unlike CreateOperator, it takes no name scope and no device scope. Arguments that are None are left out."""
    made = [MakeArgument(name, value) for name, value in arguments.items() if value is not None]
    return OperatorDef(
        type=kind, name="", input=map(str, inputs), output=map(str, outputs), arg=made, device_option=device
    )


def device_of(holder: OperatorDef | NetDef) -> DeviceOption | None:
    return holder.device_option if holder.HasField("device_option") else None


def find_argument(holder: OperatorDef | NetDef, name: str) -> Argument | None:
    return next((given for given in holder.arg if given.name == name), None)


def argument(op: OperatorDef, name: str, default: Any = None) -> Any:
    """An argument's value, as `value_of` gives it."""
    given = find_argument(op, name)
    return default if given is None else value_of(given)


def strings(op: OperatorDef, name: str) -> list[str]:
    given = find_argument(op, name)
    return [] if given is None else [text.decode(errors="replace") for text in given.strings]


def put_argument(holder: OperatorDef | NetDef, name: str, value: Any) -> None:
    """Adds or replaces an argument. None removes it."""
    given = find_argument(holder, name)
    if value is not None:
        (given or holder.arg.add()).CopyFrom(MakeArgument(name, value))
    elif given is not None:
        holder.arg.remove(given)


def as_net(value: Any) -> NetDef:
    """Early versions of Caffe2 stored step nets as text."""
    if isinstance(value, NetDef):
        return value
    try:
        return parse_text(NetDef, value.decode() if isinstance(value, bytes) else value)
    except (BadInput, UnicodeDecodeError, RecursionError, TypeError, AttributeError):
        raise BadInput("a step net must be a net, or a net in text form") from None


def body(op: OperatorDef, name: str) -> Sequence[OperatorDef]:
    """The operators of the net in an argument; none if there is no such argument."""
    return as_net(argument(op, name, NetDef())).op


def nets_within(net: NetDef) -> Iterator[NetDef]:
    """The net, and all that its operators hold at any depth."""
    yield net
    for op in net.op:
        for inner in nets_of(op):
            yield from nets_within(inner)


def nested(op: OperatorDef) -> Iterator[OperatorDef]:
    """The operator, and all those in its sub-nets."""
    yield op
    for net in nets_of(op):
        yield from (inner for each in nets_within(net) for inner in each.op)
