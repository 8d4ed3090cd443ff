"""The ways in which an operator can run its nets. Its declaration names one as its `wiring`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from operators.core.nets.editing import argument, as_net, body, find_argument, put_argument, strings
from operators.core.nets.flow import Flow, Wiring, flow_of, in_turn, listed_results, rename, written_by
from operators.core.nets.slices import backward_slice
from operators.proto.caffe2_pb2 import NetDef, OperatorDef

_FOR_GRADIENTS = ("param", "param_grads", "unlisted", "outputs_with_grads")


def _needs(ops: Sequence[OperatorDef], wanted: Iterable[str]) -> set[str]:
    return backward_slice(ops, wanted, into_sub_nets=True).needs


def _seen_from_outside(flow: Flow, outer: Mapping[str, str]) -> Flow:
    return Flow(*([outer[name] for name in names if name in outer] for names in flow))


class Branch(Wiring):
    """One of `then_net` and `else_net` runs in the operator's workspace, as the first input decides."""

    def flow(self, op: OperatorDef) -> Flow:
        then, otherwise = flow_of(body(op, "then_net")), flow_of(body(op, "else_net"))
        either, both = Flow(*([*a, *b] for a, b in zip(then, otherwise))), set(otherwise.replaces)
        return either._replace(replaces=[name for name in then.replaces if name in both])

    def needs(self, op: OperatorDef, wanted: Set[str]) -> Set[str]:
        return {*op.input[:1], *_needs(body(op, "then_net"), wanted), *_needs(body(op, "else_net"), wanted)}


class Loop(Wiring):
    """`cond_net` runs before each test of the first input, and `loop_net` after it, in the operator's workspace."""

    def flow(self, op: OperatorDef) -> Flow:
        return in_turn([flow_of(body(op, "cond_net")), flow_of(body(op, "loop_net")).perhaps()])

    @staticmethod
    def wanted_at_test(op: OperatorDef, wanted: Set[str]) -> set[str]:
        """The blobs that are read after the loop has tested its condition, whichever way it goes."""
        turn, live = [*body(op, "loop_net"), *body(op, "cond_net")], set(wanted)
        while not (more := _needs(turn, {*live, *op.input[:1]})) <= live:
            live |= more
        return live

    def needs(self, op: OperatorDef, wanted: Set[str]) -> Set[str]:
        return _needs(body(op, "cond_net"), {*self.wanted_at_test(op, wanted), *op.input[:1]})


class Bound(Wiring):
    """`net` runs among blobs of its own, and shares `inner_blobs` by position. Last on each side is a scope."""

    shares_workspace = False

    @staticmethod
    def bindings(op: OperatorDef) -> dict[str, str]:
        """The outer name of each shared blob."""
        outer = dict(enumerate([*op.input[:-1], *op.output[:-1]]))
        pairs = zip(strings(op, "inner_blobs"), getattr(find_argument(op, "outer_blobs_idx"), "ints", ()))
        return {inner: outer[index] for inner, index in pairs if index in outer}

    def flow(self, op: OperatorDef) -> Flow:
        return _seen_from_outside(flow_of(body(op, "net")), self.bindings(op))

    def needs(self, op: OperatorDef, wanted: Set[str]) -> Set[str]:
        outer = self.bindings(op)
        inner = _needs(body(op, "net"), (name for name in outer if outer[name] in wanted))
        return {outer[name] for name in inner if name in outer}

    def results(self, op: OperatorDef) -> Sequence[str]:
        return listed_results(op)

    def rename(self, op: OperatorDef, names: Mapping[str, str]) -> None:
        """No argument holds an outer name."""


@dataclass(frozen=True)
class Enclosed(Wiring):
    """The net in the argument `runs` keeps what it makes to itself, and the operator writes its own outputs.

    The net shares whatever it reads first, apart from the blobs that the operator has `given` it.
    """

    runs: str
    given: Callable[[OperatorDef], Collection[str]]
    shares_workspace = False

    def nets(self, op: OperatorDef) -> list[NetDef]:
        return [as_net(argument(op, self.runs, NetDef()))]

    def flow(self, op: OperatorDef) -> Flow:
        inner, given = flow_of(body(op, self.runs)), set(self.given(op))
        shared = {name: name for name in inner.requires if name not in given}
        return _seen_from_outside(inner, shared)._replace(replaces=list(op.output))

    def results(self, op: OperatorDef) -> Sequence[str]:
        return listed_results(op)


def _timestep(op: OperatorDef) -> str:
    return getattr(find_argument(op, "timestep"), "s", b"timestep").decode(errors="replace")


def _given_forward(op: OperatorDef) -> set[str]:
    return {*strings(op, "link_internal"), _timestep(op)}


def _given_backward(op: OperatorDef) -> set[str]:
    return {*_given_forward(op), *strings(op, "backward_link_internal"), *written_by(body(op, "step_net"))}


class _Recurrent(Enclosed):
    follows_values = False

    def list_inputs(self, op: OperatorDef, names: Sequence[str]) -> None:
        put_argument(op, "unlisted", list(range(len(op.input), len(op.input) + len(names))))
        op.input.extend(names)

    def drop_backward(self, op: OperatorDef) -> None:
        if self.runs == "step_net":
            for name in [given.name for given in op.arg if "backward" in given.name or given.name in _FOR_GRADIENTS]:
                put_argument(op, name, None)

    def rename(self, op: OperatorDef, names: Mapping[str, str]) -> None:
        gradients = {old + "_grad": new + "_grad" for old, new in names.items()}
        parse_step_nets(op)
        if _timestep(op) in names:
            put_argument(op, "timestep", names[_timestep(op)])
        for given in op.arg:
            if given.HasField("n"):
                rename(given.n, names)
            elif given.strings:  # links, aliases and states: all are blobs
                renames = gradients if given.name == "backward_link_external" else names
                given.strings[:] = [renames.get(name, name).encode() for name in map(bytes.decode, given.strings)]


RECURRENT = _Recurrent("step_net", _given_forward)
RECURRENT_BACKWARD = _Recurrent("backward_step_net", _given_backward)


def parse_step_nets(op: OperatorDef) -> None:
    """Turns step nets that are held as text into nets."""
    for given in op.arg:
        if given.name in (RECURRENT.runs, RECURRENT_BACKWARD.runs) and given.s:
            given.n.CopyFrom(as_net(given.s))
            given.ClearField("s")
