"""Edits that reach into sub-nets, or that need an operator's declaration."""

import copy
from collections.abc import Callable, Iterable, Sequence

from operators.core.nets.editing import nested, nets_within, put_argument
from operators.core.nets.flow import flow_through, inner_ops, wiring_of
from operators.core.registry import Operator, catalogue
from operators.proto.arguments import nets_of
from operators.proto.caffe2_pb2 import DeviceOption, OperatorDef


def move_option(option: DeviceOption, device: DeviceOption) -> None:
    """Keeps the rest, such as a seed."""
    option.device_type = device.device_type
    option.ClearField("device_id")
    if device.HasField("device_id"):
        option.device_id = device.device_id


def move_to(op: OperatorDef, device: DeviceOption) -> None:
    """Puts an operator, and all that it holds, on a device."""
    for each in nested(op):
        move_option(each.device_option, device)
    for net in (net for held in nets_of(op) for net in nets_within(held) if net.HasField("device_option")):
        move_option(net.device_option, device)


def with_modes(op: OperatorDef) -> Operator | None:
    """The declaration of a layer that trains in another way than it is tested."""
    operator = catalogue().get(op.type)
    return operator if operator is not None and operator.results and operator.reads("is_test") else None


def switch_to_test(ops: Iterable[OperatorDef]) -> None:
    """Sets `is_test`, and drops what only training reads or writes."""
    for op in ops:
        if operator := with_modes(op):
            del op.input[operator.schema.min_inputs :], op.output[operator.results :]
            put_argument(op, "is_test", 1)
        switch_to_test(inner_ops(op))


def switch_to_training(ops: Iterable[OperatorDef], fresh: Callable[[str], str]) -> None:
    """Clears `is_test`, and adds the outputs that training needs. `fresh` makes a name unique."""
    for op in ops:
        if operator := with_modes(op):
            updated = {output: op.input[input] for input, output in operator.updates}
            for position, name in list(enumerate(operator.output_names))[len(op.output) :]:
                op.output.append(updated.get(position) or fresh(f"{op.output[0]}_{name}"))
            put_argument(op, "is_test", 0)


def with_blobs_listed(ops: Sequence[OperatorDef], wanted: Iterable[str]) -> list[OperatorDef]:
    """The operators, with a copy in place of each branch or loop that does not list all that its nets use.

    The copy lists what they read, what they write that is `wanted` or read later, and the earlier values that may
    survive them. So a gradient can find all these by position.
    """
    flows = list(map(flow_through, ops))
    last_read = {name: position for position, flow in enumerate(flows) for name in flow.requires}
    last_read |= dict.fromkeys(wanted, len(ops))
    listed, defined = list(ops), set[str]()
    for position, (op, flow) in enumerate(zip(ops, flows)):
        defined.update(flow.requires)
        if (wiring := wiring_of(op)) is not None:
            results = [name for name in flow.writes if last_read.get(name, -1) > position and wiring.shares_workspace]
            surviving = defined.intersection(results).difference(flow.replaces)
            reads = sorted({*flow.requires, *surviving}.difference(op.input))
            writes = sorted(set(results).difference(op.output))
            if reads or writes:
                listed[position] = copy.deepcopy(op)
                wiring.list_inputs(listed[position], reads)
                listed[position].output.extend(writes)
        defined.update(flow.writes)
    return listed
