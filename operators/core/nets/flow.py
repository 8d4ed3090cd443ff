"""What operators read and write, sub-nets included."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from operators.core.nets.editing import nested
from operators.core.nets.versions import blob_of
from operators.core.registry import catalogue
from operators.proto.arguments import nets_of
from operators.proto.caffe2_pb2 import NetDef, OperatorDef


class Flow(NamedTuple):
    """The blobs that some operators use, by their names in the workspace around them, in the order of first use."""

    requires: Sequence[str] = ()  # read before anything there could have written them, so they must exist
    reads: Sequence[str] = ()  # all whose earlier value may be read: also what only a branch has written by then
    writes: Sequence[str] = ()  # all that may be written
    replaces: Sequence[str] = ()  # those that are written on every path

    def perhaps(self) -> "Flow":
        """The flow of the same operators, if they might not run."""
        return self._replace(replaces=())


NO_FLOW = Flow()


def in_turn(flows: Iterable[Flow]) -> Flow:
    requires, reads, writes, replaces = (dict[str, None]() for _ in Flow._fields)
    for flow in flows:
        requires.update((name, None) for name in flow.requires if name not in writes)
        reads.update((name, None) for name in flow.reads if name not in replaces)
        writes.update(dict.fromkeys(flow.writes))
        replaces.update(dict.fromkeys(flow.replaces))
    return Flow(list(requires), list(reads), list(writes), list(replaces))


class Wiring:
    """How an operator's nets meet the blobs around it: the `wiring` of its declaration.

    This one serves an operator that declares none. Any of its nets might run, in the operator's own workspace.
    """

    shares_workspace = True
    follows_values = True  # a blob's value decides whether its nets run, or how often

    def nets(self, op: OperatorDef) -> list[NetDef]:
        """The nets that the operator runs."""
        return nets_of(op)

    def flow(self, op: OperatorDef) -> Flow:
        """What those nets add to the inputs and outputs that the operator lists."""
        return in_turn(flow_of(net.op).perhaps() for net in self.nets(op))

    def needs(self, op: OperatorDef, wanted: Set[str]) -> Set[str]:
        """The earlier values that some of its results depend on, if its nets are cut down to those results."""
        flow = flow_of([op])
        return {*flow.requires, *(name for name in wanted if name not in flow.replaces)}

    def results(self, op: OperatorDef) -> Sequence[str]:
        return [name for inner in inner_ops(op) for name in results_of(inner)]

    def list_inputs(self, op: OperatorDef, names: Sequence[str]) -> None:
        """Adds blobs that its nets read to the inputs of a copy that is to be differentiated."""
        if self.shares_workspace:
            op.input.extend(names)

    def drop_backward(self, op: OperatorDef) -> None:
        """Removes the arguments that serve only the operator's gradient."""

    def rename(self, op: OperatorDef, names: Mapping[str, str]) -> None:
        """Follows a renaming of blobs into the operator's arguments."""
        for net in nets_of(op):
            rename(net, names)


def wiring_of(op: OperatorDef) -> Wiring | None:
    """None for an operator that holds no net."""
    declared = getattr(catalogue().get(op.type), "wiring", None)
    return declared or (Wiring() if nets_of(op) else None)


def has_sub_nets(op: OperatorDef) -> bool:
    return wiring_of(op) is not None


def inner_ops(op: OperatorDef) -> list[OperatorDef]:
    """The operators directly within this one that it runs."""
    wiring = wiring_of(op)
    return [] if wiring is None else [inner for net in wiring.nets(op) for inner in net.op]


def listed_results(op: OperatorDef) -> list[str]:
    return op.output[: getattr(catalogue().get(op.type), "results", None)]


def results_of(op: OperatorDef) -> list[str]:
    """What an operator writes, less the by-products that only its gradient reads."""
    wiring = wiring_of(op)
    return listed_results(op) if wiring is None else list(dict.fromkeys(wiring.results(op)))


def _as_listed(names: Iterable[str], listed: Sequence[str]) -> list[str]:
    """`Versions` renames what an operator lists, and leaves its nets alone."""
    versions = {blob_of(name): name for name in listed} | {name: name for name in listed}
    return [versions.get(name, name) for name in names]


def flow_through(op: OperatorDef) -> Flow:
    """A name may appear in it twice."""
    inputs, outputs = list(op.input), list(op.output)
    if (wiring := wiring_of(op)) is not None:
        inner = wiring.flow(op)
        requires, reads = _as_listed(inner.requires, inputs), _as_listed(inner.reads, inputs)
        writes, replaces = _as_listed(inner.writes, outputs), _as_listed(inner.replaces, outputs)
        return Flow(inputs + requires, inputs + reads, outputs + writes, replaces)
    remembers = getattr(catalogue().get(op.type), "remembers", False)
    return Flow(inputs, inputs + outputs if remembers else inputs, outputs, outputs)


def flow_of(ops: Iterable[OperatorDef]) -> Flow:
    return in_turn(map(flow_through, ops))


def read_from_outside(ops: Iterable[OperatorDef]) -> list[str]:
    """The blobs that must exist before the operators run."""
    return list(flow_of(ops).requires)


def written_by(ops: Iterable[OperatorDef]) -> list[str]:
    return list(dict.fromkeys(name for op in ops for name in flow_through(op).writes))


def reads_of(op: OperatorDef) -> set[str]:
    """What an operator may read, or waits for."""
    return {*flow_through(op).reads, *op.control_input}


def writes_of(op: OperatorDef) -> set[str]:
    return set(flow_through(op).writes)


def leaves_of(ops: Iterable[OperatorDef]) -> list[str]:
    """The listed outputs whose last value no operator reads, in the order in which they are last written."""
    unread: dict[str, None] = {}
    for op in ops:
        for name in flow_through(op).reads:
            unread.pop(name, None)
        unread.update(dict.fromkeys(op.output))
    return list(unread)


def outputs_of(net: NetDef) -> list[str]:
    """The outputs that a net lists, or else the results that it does not read, without by-products such as a mask."""
    results = {name for op in net.op for name in results_of(op)}
    return list(net.external_output) or [name for name in leaves_of(net.op) if name in results]


def is_backward(op: OperatorDef) -> bool:
    """Caffe2 does not mark the fill that starts a backward pass, so that goes by its output's name."""
    return op.is_gradient_op or any(name.endswith("_autogen_grad") for name in op.output)


def changes_nothing(op: OperatorDef) -> bool:
    """Such as a StopGradient that is run in place on a batch."""
    return getattr(catalogue().get(op.type), "keeps_value", False) and op.input[:1] == op.output[:1]


def has_effects(op: OperatorDef) -> bool:
    """Whether it reaches beyond its blobs. A branch does only if something in it does."""
    operators = (catalogue().get(each.type) for each in nested(op))
    return any(each is None or (each.effects and not each.only_chooses) for each in operators)


def _rename_all(fields: Iterable[Any], names: Mapping[str, str]) -> None:
    for field in fields:
        field[:] = [names.get(name, name) for name in field]


def rename(target: OperatorDef | NetDef, names: Mapping[str, str]) -> None:
    """Renames blobs in place, wherever an operator or a net mentions them."""
    if isinstance(target, NetDef):
        _rename_all((target.external_input, target.external_output), names)
        for op in target.op:
            rename(op, names)
        return
    _rename_all((target.input, target.output, target.control_input), names)
    if (wiring := wiring_of(target)) is not None:
        wiring.rename(target, names)
