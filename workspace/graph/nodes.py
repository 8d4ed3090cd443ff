"""Decodes operators once, into frozen records. Nothing past this point sees an OperatorDef."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from operators.core.arrays import describe
from operators.core.errors import BadInput, NetError, NetWarning, OperatorError, nearest
from operators.core.int8 import codes_and_grid
from operators.core.nets import nets_within
from operators.core.nets.flow import NO_FLOW, Flow, wiring_of
from operators.core.registry import MANY, Operator, catalogue, unknown_operator
from operators.proto import caffe2_pb2
from operators.proto.arguments import value_of
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from workspace.graph import origins
from workspace.graph.engine_preferences import engines_for

# brew attaches these to operators that have no use for them, so saved nets are full of them.
HINTS = frozenset(
    {
        "cudnn_exhaustive_search",
        "enable_tensor_core",
        "exhaustive_search",
        "float16_compute",
        "order",
        "use_cudnn",
        "ws_nbytes_limit",
    }
)
_MOST_LISTED = 8
_warned_of: set[tuple[str, str]] = set()


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    operator: Operator
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    keywords: Mapping[str, Any]
    gpu: int | None
    seed: int | None
    origin: origins.Origin | None
    control_inputs: tuple[str, ...] = ()
    inner: Flow = NO_FLOW  # what its nets read and write, whether it lists that or not

    def __str__(self) -> str:
        return _title(self.operator.name, self.inputs, self.outputs)

    def error(self, cause: Exception | str, values: Sequence[Any] = ()) -> OperatorError:
        """Ties a complaint to this operator. `values` are its inputs."""
        subject = getattr(cause, "subject", None)
        problem = str(cause).strip() or type(cause).__name__
        if subject is not None:
            named = zip(self.inputs, values)
            name = next((name for name, x in named if subject is x or subject is codes_and_grid(x)[0]), None)
            problem = f"{'an input' if name is None else repr(name)} {problem}"
        found = _listing([f"{name} {describe(value)}" for name, value in zip(self.inputs, values)])
        return _error(str(self), problem + (found and f"\n  inputs: {found}"), self.origin)


def _listing(items: Sequence[str]) -> str:
    return ", ".join([*items[:_MOST_LISTED], "..."] if len(items) > _MOST_LISTED else items)


def _title(kind: str, inputs: Sequence[str], outputs: Sequence[str]) -> str:
    return f"{kind}({_listing(inputs)}) -> {_listing(outputs) or '()'}"


def _error(title: str, problem: str, origin: origins.Origin | None) -> OperatorError:
    place = f'\n  added at "{origin[0]}", line {origin[1]}' if origin else ""
    return OperatorError(f"{title}: {problem}{place}")


def gpu_of(option: DeviceOption | None) -> int | None:
    """The number of the GPU that an option names, or None for the host."""
    if option is None or option.device_type == caffe2_pb2.CPU:
        return None
    if option.device_type == caffe2_pb2.CUDA:
        return option.device_id
    raise BadInput(f"device type {option.device_type} is not supported: use CPU (0) or CUDA (1)")


def _check_count(what: str, found: int, least: int, most: float) -> None:
    if not least <= found <= most:
        wanted = least if least == most else f"at least {least}" if most == MANY else f"{least} to {most}"
        raise BadInput(f"it has {found} {what}, but takes {wanted}")


def _check_in_place(operator: Operator, inputs: Sequence[str], outputs: Sequence[str], is_gradient: bool) -> None:
    for i, o in operator.updates:
        if i < len(inputs) and o < len(outputs) and inputs[i] != outputs[o]:
            raise BadInput(f"it updates '{inputs[i]}' in place, so output {o} must be that blob, not '{outputs[o]}'")
    if is_gradient or set(inputs).isdisjoint(outputs):  # a gradient is in place only because its operator was
        return
    for o, name in enumerate(outputs):
        positions = [i for i, input in enumerate(inputs) if input == name]
        if positions and not any(operator.allows_in_place(i, o) for i in positions):
            raise BadInput(f"it cannot overwrite its input '{name}': give output {o} another name")


def _warn_of_unread(operator: Operator, arguments: Mapping[str, Any], origin: origins.Origin | None) -> None:
    for name in arguments:
        if operator.reads(name) or name in HINTS or name in operator.ignores or (operator.name, name) in _warned_of:
            continue
        _warned_of.add((operator.name, name))
        message = f"{operator.name} has no argument '{name}', so it is ignored."
        file, line = origin or origins.caller()
        warnings.warn_explicit(message + nearest(name, operator.schema.settings), NetWarning, file, line)


def decode_operator(op: OperatorDef, net: NetDef | None = None, repeat: int = -1) -> Node:
    """`repeat` counts the net's earlier operators that have the same type and blobs."""
    key = kind, inputs, outputs = origins.key_of(op)
    origin = origins.lookup(key, net.name if net is not None else "", repeat)
    option = op.device_option if net is None or op.HasField("device_option") else net.device_option
    try:
        if kind not in catalogue():
            raise BadInput(unknown_operator(kind))
        operator = catalogue()[kind]
        _check_count("inputs", len(inputs), operator.schema.min_inputs, operator.schema.max_inputs)
        _check_count("outputs", len(outputs), *operator.output_range)
        _check_in_place(operator, inputs, outputs, op.is_gradient_op)
        arguments = {argument.name: value_of(argument) for argument in op.arg}
        if "engine" in operator.schema.settings and (engines := engines_for(kind, op.engine, option.device_type)):
            arguments["engine"] = engines  # it chooses another algorithm, not just another kernel
        keywords, gpu = operator.keywords(arguments), gpu_of(option)
        inner = NO_FLOW if (wiring := wiring_of(op)) is None else wiring.flow(op)
    except BadInput as problem:
        raise _error(_title(kind, inputs, outputs), str(problem), origin) from None
    if not op.is_gradient_op:
        _warn_of_unread(operator, arguments, origin)
    seeded = option if net is None or option.HasField("random_seed") else net.device_option
    seed = seeded.random_seed if seeded.HasField("random_seed") else None
    return Node(operator, inputs, outputs, keywords, gpu, seed, origin, tuple(op.control_input), inner)


def decode_net(net: NetDef) -> list[Node]:
    missing = sorted({op.type for each in nets_within(net) for op in each.op} - catalogue().keys())
    if len(missing) > 1:
        listed = "\n  ".join(map(unknown_operator, missing))
        raise NetError(f"net '{net.name}' holds {len(missing)} kinds of operator that are not supported:\n  {listed}")
    repeats: defaultdict[origins.Key, Iterator[int]] = defaultdict(itertools.count)
    nodes = [decode_operator(op, net, next(repeats[origins.key_of(op)])) for op in net.op]
    if missing:  # in a sub-net, which is otherwise not read until it runs
        raise NetError(f"net '{net.name}': {unknown_operator(missing[0])}")
    return nodes
