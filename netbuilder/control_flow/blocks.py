"""Adds If and While operators whose bodies keep their new blobs to themselves."""

from collections.abc import Collection, Iterable
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import CreateOperator, DataType
from netbuilder.graph.references import BlobLike, BlobReference, full_name
from operators.core.errors import NetError, nearest
from operators.core.nets import read_from_outside, written_by
from operators.proto.caffe2_pb2 import NetDef


def _references(names: Iterable[str]) -> list[BlobReference]:
    return [BlobReference(name) for name in dict.fromkeys(names)]


def _visible(names: Iterable[BlobLike]) -> set[str]:
    """Scripts list outer blobs both with the name scope and without it."""
    return {spelling for name in names for spelling in (str(BlobReference(name)), full_name(name))}


class _Block:
    """A body, and the outer blobs that it reads and writes."""

    def __init__(self, body: Net, outer: Collection[str]) -> None:
        self.net = body.Proto()
        self.reads = read_from_outside(self.net.op)
        self.writes = [name for name in written_by(self.net.op) if name in outer]
        for name in self.reads:
            if name not in outer:
                raise NetError(
                    f"net '{body}' reads '{name}', which it does not make and which is not among the outer blobs: "
                    f"list it in external_blobs or initial_scope.{nearest(name, outer)}"
                )

    def in_do(self, net: Net, role: str, **arguments: Any) -> tuple[NetDef, str]:
        """A net that runs the body in a Do; and its scope, which is made in `net`."""
        scope = str(net.CreateScope([], net.NextScopedBlob(f"{net}/workspace_{role}")))
        outer = [*self.reads, *self.writes]
        inner = list(dict.fromkeys(outer))
        do = CreateOperator(
            "Do",
            _references([*self.reads, scope]),
            _references([*self.writes, scope]),
            net=self.net,
            inner_blobs=inner,
            outer_blobs_idx=[outer.index(name) for name in inner],
            **arguments,
        )
        return NetDef(name=f"do_{role}", op=[do], external_input=do.input, external_output=do.output), scope


def add_if(net: Net, condition: BlobLike, outer: Iterable[BlobLike], then: Net, otherwise: Net | None = None) -> None:
    visible = _visible(outer)
    blocks = {name: _Block(body, visible) for name, body in (("then_net", then), ("else_net", otherwise)) if body}
    reads = [name for block in blocks.values() for name in block.reads]
    writes = [name for block in blocks.values() for name in block.writes]
    may_survive = [name for name in writes if writes.count(name) < 2]  # so the old value needs a gradient
    nets, scopes = zip(*(block.in_do(net, "if_" + name.removesuffix("_net")) for name, block in blocks.items()))
    inputs = _references([full_name(condition), *reads, *may_survive, *scopes])
    net.If(inputs, _references([*writes, *scopes]), **dict(zip(blocks, nets)))


def add_while(net: Net, condition: BlobLike, outer: Iterable[BlobLike], body: Net, test: Net | None = None) -> None:
    name = full_name(condition)
    visible = {*_visible(outer), name}
    blocks = {role: _Block(part, visible) for role, part in (("loop_net", body), ("cond_net", test)) if part}
    reads = [name for block in blocks.values() for name in block.reads]
    writes = [name for block in blocks.values() for name in block.writes]
    if name not in writes:
        raise NetError(f"the loop could never end, because neither its body nor its condition writes '{name}'")
    if test and name in blocks["cond_net"].writes and name not in blocks["cond_net"].reads:
        net.ConstantFill([], BlobReference(name), shape=[], value=False, dtype=DataType.BOOL)
    constant = [name for name in dict.fromkeys(reads) if name not in writes]
    nets, scopes = zip(
        *(
            block.in_do(net, "while_" + role.removesuffix("_net"), copy_external_blobs=True, constant_blobs=constant)
            for role, block in blocks.items()
        )
    )
    inputs = _references([name, *reads, *blocks["loop_net"].writes, *scopes])  # a body may not run at all
    net.While(inputs, _references([*writes, *scopes]), **dict(zip(blocks, nets)))
