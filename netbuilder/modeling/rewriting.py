"""The edits that let gradients pass through a net that was made only to predict."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from netbuilder.graph.autodiff.backward import gradient_of
from netbuilder.graph.autodiff.naming import GradientNames
from operators import NetError
from operators.core.nets import (
    Version,
    argument,
    has_sub_nets,
    put_argument,
    read_from_outside,
    reads_of,
    switch_to_training,
    versions_of,
    with_modes,
    writes_of,
)
from operators.core.registry import find
from operators.proto.caffe2_pb2 import NetDef, OperatorDef

Fresh = Callable[[str], str]


def namer(taken: set[str]) -> Fresh:
    def fresh(hint: str) -> str:
        name = next(name for i in range(len(taken) + 1) if (name := f"{hint}_{i}" if i else hint) not in taken)
        taken.add(name)
        return name

    return fresh


def write_each_blob_once(ops: Sequence[OperatorDef], inputs: Collection[str], fresh: Fresh) -> dict[str, str]:
    """Renames overwritten values, which gradients may need. Gives the names of the blobs' last values."""
    fixed = {name for op in ops if has_sub_nets(op) for name in reads_of(op) | writes_of(op)}
    fixed |= set(read_from_outside(ops)) - set(inputs)  # state that the net updates
    last, names = dict[str, int](), dict[Version, str]()
    for op, (reads, writes) in zip(ops, versions_of(ops, last)):
        op.input[:] = [names.get(version, version[0]) for version in reads]
        updated = {output: input for input, output in find(op.type).updates if input < len(op.input)}
        for position, (name, number) in enumerate(writes):
            if position in updated:
                op.output[position] = op.input[updated[position]]
            elif name not in fixed and (number < last[name] or name in inputs):
                op.output[position] = fresh(f"{name}_{op.type.lower()}")
            names[name, number] = op.output[position]
    return {name: names.get((name, number), name) for name, number in last.items()}


def start_learning(init: NetDef, ops: Sequence[OperatorDef], frozen: Collection[str], fresh: Fresh) -> None:
    """Turns dropout on, and lets each batch norm whose scale is not frozen learn its statistics."""
    readers = Counter(name for op in ops for name in op.input)
    for op in ops:
        operator = with_modes(op)
        if operator is None or any(scale in frozen for scale in op.input[1:2]):
            continue
        for (position, output), suffix in zip(operator.updates, ("_rm", "_riv")):  # as brew names them
            shared = op.input[position]
            # Exporters merge equal tensors, but a layer that learns needs running statistics of its own.
            if output >= len(op.output) and readers[shared] > 1 and any(shared in fill.output for fill in init.op):
                readers[shared] -= 1
                op.input[position] = fresh(op.output[0] + suffix)
                init.op.add(type="Copy", input=[shared], output=[op.input[position]])
        switch_to_training([op], fresh)


def densify_shared_gathers(ops: Sequence[OperatorDef]) -> None:
    """A blob that is gathered from again and again is seldom a table. Dense gradients suit any optimizer."""
    gathers = [op for op in ops if op.type == "Gather" and argument(op, "axis", 0) == 0]
    readers = Counter(op.input[0] for op in gathers)
    for op in gathers:
        if readers[op.input[0]] > 1 and argument(op, "dense_gradient") is None:
            put_argument(op, "dense_gradient", 1)


def _differentiable_inputs(op: OperatorDef) -> list[int]:
    """The positions that a gradient would reach. If it cannot be made, all: the backward pass will say why."""
    if find(op.type).flat:
        return []
    seeds = [f"{name}_seed" for name in op.output]
    try:
        g = gradient_of(op, seeds, GradientNames([*op.input, *op.output]))
    except NetError:
        return list(range(len(op.input)))
    return [position for position, gradient in enumerate(g.of_inputs) if gradient is not None]


def stop_idle_gradients(
    ops: Sequence[OperatorDef], candidates: Collection[str], fresh: Fresh
) -> tuple[list[OperatorDef], set[str]]:
    """Keeps gradients out of all that no parameter affects, such as shapes and masks. Also gives what they reach."""
    varying, computed, stopped, reached, result = set(candidates), set[str](), dict[str, str](), set[str](), []
    for op in ops:
        positions = _differentiable_inputs(op) if varying.intersection(op.input) else []
        if sources := varying.intersection(op.input[position] for position in positions):
            reached |= sources
            for position in positions:
                if (name := op.input[position]) in computed and name not in varying and not has_sub_nets(op):
                    if name not in stopped:
                        stopped[name] = fresh(name + "_fixed")
                        result.append(OperatorDef(type="StopGradient", input=[name], output=[stopped[name]]))
                        if op.HasField("device_option"):
                            result[-1].device_option.CopyFrom(op.device_option)
                    op.input[position] = stopped[name]
            varying.update(name for name in op.output if name not in op.input or name in varying)
        computed.update(op.output)
        result.append(op)
    return result, reached
