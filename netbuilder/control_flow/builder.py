"""NetBuilder: collects the nets and steps of a `with` block."""

import threading
from collections.abc import Iterable
from typing import Any, TypeVar

from netbuilder.control_flow.steps import ExecutionStep, execution_step
from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobLike, BlobReference, full_name
from operators.core.errors import NetError
from operators.core.nets import written_by

Builder = TypeVar("Builder", bound="NetBuilder")


class _Open(threading.local):
    def __init__(self) -> None:
        self.builders: list[NetBuilder] = []


_open = _Open()


def constant_bool(net: Net, value: bool, blob: BlobReference | None = None) -> BlobReference:
    return net.ConstantFill([], blob, shape=[], value=value, dtype=DataType.BOOL)


class NetBuilder:
    """While its block is open, `ops` adds to it. With `_use_control_ops`, the result is one net."""

    def __init__(
        self,
        name: str | None = None,
        initial_scope: Iterable[BlobLike] | None = None,
        _stop_blob_required: bool = False,
        _stop_blob: BlobReference | None = None,
        _fullname: str | None = None,
        _use_control_ops: bool = False,
    ) -> None:
        parent = NetBuilder.current(required=False)
        self.name: str = _fullname or "/".join(filter(None, [parent and parent.name, name]))
        self._outer: set[str] = {*map(full_name, initial_scope or ()), *(parent.visible_blobs() if parent else ())}
        self._one_net: bool = _use_control_ops or (parent is not None and parent._one_net)
        self._stop_blob, self._stop_blob_required = _stop_blob, _stop_blob_required
        self._children: list[Any] = []
        self._net: Net | None = None
        self._frozen = False

    def __str__(self) -> str:
        return self.name or "unnamed NetBuilder"

    @staticmethod
    def current(required: bool = True) -> Any:
        if required and not _open.builders:
            raise AssertionError("`ops` can be used only inside `with NetBuilder():`")
        return _open.builders[-1] if _open.builders else None

    def __enter__(self: Builder) -> Builder:
        _open.builders.append(self)
        try:
            self._begin()
        except BaseException:
            _open.builders.pop()
            raise
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            if failure is None:
                self._end()
        finally:
            _open.builders.pop()
            self._frozen = True

    def _begin(self) -> None:
        """Adds what comes before the user's operators."""

    def _end(self) -> None:
        if self._stop_blob_required and self._stop_blob is None:
            raise AssertionError("this loop could never end: give it a count, or call ops.stop_if or ops.stop in it")
        if self._one_net:
            merged = self.merged()
            self._children = [merged]

    def add(self, child: Any) -> Any:
        """Appends a net, a step or a builder. Later operators go to it if it is a net, and otherwise to a new net."""
        if self._frozen:
            raise AssertionError(f"'{self}' is finished, so nothing can be added to it")
        if self._one_net and isinstance(child, ExecutionStep):
            raise NetError("a step cannot be part of a single net")
        self._children.append(child)
        self._net = child if isinstance(child, Net) else None
        return child

    def current_net(self, name: str | None = None) -> Net:
        if self._net is None or name is not None or self._frozen:
            return self.add(Net("/".join(filter(None, [self.name, name])) or "net"))
        return self._net

    def last_child(self) -> Any:
        return self._children[-1] if self._children else None

    def nets(self) -> list[Net]:
        """The nets in it, at any depth."""
        found: list[Net] = []
        for child in self._children:
            found += (
                [child] if isinstance(child, Net) else child.nets() if isinstance(child, NetBuilder) else child.Nets()
            )
        return found

    def visible_blobs(self) -> set[str]:
        """What a block opened now may use: the outer blobs, and those used so far."""
        protos = [net.Proto() for net in self.nets()]
        return self._outer.union(*([*written_by(proto.op), *proto.external_input] for proto in protos))

    def merged(self) -> Net:
        nets = self.nets()
        if len(nets) == 1:
            return nets[0]
        merged = Net(self.name or "net")
        for net in nets:
            merged.AppendNet(net)
        return merged

    def stop_blob(self) -> BlobReference:
        if self._one_net:
            raise NetError("a single net cannot stop early: use ops.IfNet and ops.WhileNet with _use_control_ops")
        if self._stop_blob is None:
            clear = Net("/".join(filter(None, [self.name, "clear_stop"])))
            self._stop_blob = constant_bool(clear, False, clear.NextScopedBlob(f"{clear}/stop_blob"))
            self._children.insert(0, clear)  # it is read after every part, and may be true from the last run
        return self._stop_blob

    def stop_if(self, blob: BlobLike) -> None:
        stop = self.stop_blob()
        self.current_net().Or([stop, blob], [stop])
        self._net = None

    def freeze(self) -> None:
        self._frozen = True

    def get(self) -> list[Any]:
        """Its nets, steps and inner builders, in order."""
        self.freeze()
        return self._children

    def as_step(self, name: str | None = None) -> ExecutionStep:
        """With a stop blob it repeats until that is true; without one it runs once."""
        return execution_step(name or self.name, self.get(), should_stop_blob=self._stop_blob)
