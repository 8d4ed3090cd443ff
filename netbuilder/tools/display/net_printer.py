"""Shows operators, nets, steps and plans in the form of the Python that builds them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from operators.core.registry import catalogue
from operators.proto.arguments import value_of
from operators.proto.caffe2_pb2 import ExecutionStep, NetDef, OperatorDef, PlanDef

__all__ = ["analyze", "to_string"]

_MOST_ITEMS = 16
_INDENT = "  "


def _literal(value: Any) -> str:
    if isinstance(value, bytes):
        return repr(value.decode(errors="backslashreplace"))
    if isinstance(value, (float, np.floating)):
        return str(np.float32(value))
    if isinstance(value, (tuple, np.ndarray)):
        more = [f"... {len(value) - _MOST_ITEMS} more"] if len(value) > _MOST_ITEMS else []
        return f"[{', '.join([*map(_literal, value[:_MOST_ITEMS]), *more])}]"
    return f"<{type(value).__name__}>" if hasattr(value, "DESCRIPTOR") else str(value)


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (_INDENT + line for line in lines)


def _operator_lines(op: OperatorDef, net: str | None) -> Iterator[str]:
    arguments = [f"{arg.name}={_literal(value_of(arg))}" for arg in op.arg if not arg.HasField("n")]
    if op.HasField("device_option"):
        arguments.append(f"device_option=DeviceOption({op.device_option.device_type}, {op.device_option.device_id})")
    if net is not None:
        yield f"{net}.{op.type}({', '.join([str(list(op.input)), str(list(op.output)), *arguments])})"
    else:
        results = ", ".join(op.output) + " = " if op.output else ""
        yield f"{results}{op.type}({', '.join([*op.input, *arguments])})"
    for argument in op.arg:
        if argument.HasField("n"):
            yield f"{_INDENT}{argument.name}:"
            yield from _indented(_indented(_net_lines(argument.n, net is not None)))


def _net_lines(net: NetDef, as_calls: bool) -> Iterator[str]:
    variable = "".join(letter if letter.isalnum() else "_" for letter in net.name) or "net"
    yield f"{variable} = core.Net({net.name!r})" if as_calls else f"# net: {net.name}"
    for op in net.op:
        yield from _operator_lines(op, variable if as_calls else None)


def _step_lines(step: ExecutionStep, nets: Mapping[str, NetDef], as_calls: bool) -> Iterator[str]:
    options = [f"{key.name}={value!r}" for key, value in step.ListFields() if key.name not in ("network", "substep")]
    yield f"with step({', '.join(options)}):"
    for name in step.network:
        yield from _indented(_net_lines(nets[name], as_calls) if name in nets else [f"# net: {name}"])
    for substep in step.substep:
        yield from _indented(_step_lines(substep, nets, as_calls))


def _unwrap(obj: Any) -> tuple[Any, dict[str, NetDef]]:
    """The object's message, and the nets that its steps name."""
    proto = obj.Proto() if hasattr(obj, "Proto") else obj
    if not isinstance(proto, (OperatorDef, NetDef, ExecutionStep, PlanDef)):
        raise TypeError(f"wanted an operator, a net, a step or a plan, but found {type(obj).__name__}")
    if isinstance(proto, PlanDef):
        return proto, {net.name: net for net in proto.network}
    if isinstance(proto, ExecutionStep) and proto is not obj:
        protos = [net.Proto() if hasattr(net, "Proto") else net for net in obj.Nets()]
        return proto, {net.name: net for net in protos}
    return proto, {}


def to_string(obj: Any, c2_syntax: bool = True, factor_prefixes: bool = False) -> str:
    """A line for each operator: `net.Op([inputs], [outputs])`, or without `c2_syntax`, `outputs = Op(inputs)`.

    Long lists of values are cut short. Names are always given in full.
    """
    proto, nets = _unwrap(obj)
    if isinstance(proto, OperatorDef):
        return "\n".join(_operator_lines(proto, None))
    if isinstance(proto, NetDef):
        return "\n".join(_net_lines(proto, c2_syntax))
    steps = proto.execution_step if isinstance(proto, PlanDef) else [proto]
    return "\n".join(line for step in steps for line in _step_lines(step, nets, c2_syntax))


def _in_order(proto: Any, nets: Mapping[str, NetDef]) -> Iterator[OperatorDef]:
    if isinstance(proto, OperatorDef):
        yield proto
    elif isinstance(proto, NetDef):
        yield from proto.op
    elif isinstance(proto, PlanDef):
        yield from (op for step in proto.execution_step for op in _in_order(step, nets))
    else:
        for part in (*(nets[name] for name in proto.network if name in nets), *proto.substep):
            yield from _in_order(part, nets)


def analyze(obj: Any) -> None:
    """Raises AssertionError at the first operator that is unknown, or reads a blob that none has written."""
    written: set[str] = set()
    for op in _in_order(*_unwrap(obj)):
        if op.type not in catalogue():
            raise AssertionError(f"the operator is unknown in: {to_string(op)}")
        if missing := [name for name in op.input if name not in written]:
            raise AssertionError(f"'{missing[0]}' is undefined in: {to_string(op)}")
        written.update(op.output)
