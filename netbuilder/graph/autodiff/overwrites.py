"""Finds the values that a gradient needs and the forward pass overwrites, by their name or through an Alias."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from netbuilder.graph.autodiff.naming import blobs_of
from operators.core.errors import NetError
from operators.core.gradient import Gradient
from operators.core.nets import Ssa, Version, blob_of, changes_nothing, has_sub_nets, nested, views_among
from operators.proto.caffe2_pb2 import OperatorDef


class HiddenWrite(NamedTuple):
    """The operator at `position` changes a value by writing to another name for its memory."""

    position: int
    through: str


def _changed_by(op: OperatorDef) -> set[str]:
    """Also the blobs that are local to its nets, since one of them may share the memory of an outer one."""
    writers = (
        each for each in nested(op) if not (has_sub_nets(each) or changes_nothing(each) or any(views_among([each])))
    )
    return {blob_of(name) for each in writers for name in each.output}


class _Sharing:
    """Follows which blobs share memory, and notes what each write does to the others."""

    def __init__(self, forward: Sequence[OperatorDef], ssa: Ssa) -> None:
        self.hidden: dict[Version, HiddenWrite] = {}
        self.tangled: dict[int, tuple[str, str]] = {}  # operators whose nets write one such blob and use another
        self._groups: dict[str, set[str]] = {}
        views = [{blob_of(view): blob_of(source) for source, view in views_among(nested(op))} for op in forward]
        for _ in range(2 * any(views)):  # blobs stay tied from one run to the next
            self._current = {blob_of(name): (name, 0) for reads, _ in ssa for name, number in reads if number == 0}
            for position, op in enumerate(forward):
                for view, source in views[position].items():
                    self._tie(view, source)
                self._follow(position, op, ssa[position][1], views[position])

    def _tie(self, view: str, source: str) -> None:
        if view != source:
            self._groups.pop(view, set()).discard(view)
            self._groups[view] = self._groups.setdefault(source, {source})
            self._groups[view].add(view)

    def _follow(self, position: int, op: OperatorDef, writes: list[Version], views: Collection[str]) -> None:
        written = {blob_of(version[0]): version for version in writes}
        for name in sorted(_changed_by(op) | (written.keys() - views if has_sub_nets(op) else set())):
            for other in sorted(self._groups.get(name, set()).difference([name], views)):
                if other in written or (has_sub_nets(op) and other in map(blob_of, op.input)):
                    self.tangled.setdefault(position, (name, other))
                if other in self._current and other not in written:
                    self.hidden.setdefault(self._current[other], HiddenWrite(position, name))
        self._current |= written


def _blobs_read(g: Gradient) -> list[str]:
    """What an operator's gradient takes from the passes around it."""
    read, local = [], set[str]()
    for made in g.ops:
        read += [name for name in made.input if name not in local]
        local.update(made.output)
    return read + [name for gradient in g.of_inputs if gradient for name in blobs_of(gradient) if name not in local]


class Overwrites:
    def __init__(self, forward: Sequence[OperatorDef], ssa: Ssa, last: dict[str, int]) -> None:
        self._forward, self._ssa, self._last = forward, ssa, last
        sharing = _Sharing(forward, ssa)
        self._hidden, self._tangled = sharing.hidden, sharing.tangled

    def check_reads(self, versions: Iterable[Version], position: int) -> None:
        """A value that was changed under another name is not the one that its own writer made."""
        for version in versions:
            if (write := self._hidden.get(version)) and write.position < position:
                raise self._through_alias(blob_of(version[0]), *write)

    def _through_alias(self, name: str, position: int, through: str) -> NetError:
        return NetError(
            f"no gradient can pass through '{name}': {self._forward[position].type} overwrites it by writing to "
            f"'{through}', with which an Alias makes it share memory. Use Copy in place of the Alias, or give that "
            "operator's output another name."
        )

    def to_keep(self, g: Gradient, position: int) -> dict[Version, int]:
        """The needed values that an Alias exposes, and before which operator each must be copied.

        Raises if one is overwritten by name.
        """
        if position in self._tangled:
            through, name = self._tangled[position]
            raise self._through_alias(name, position, through)
        reads, writes = map(dict, self._ssa[position])
        needed, exposed = reads | writes | {name: reads[name] for name in g.values_needed}, {}
        only_shapes = g.shapes_needed - g.values_needed - writes.keys()
        for name in filter(needed.__contains__, _blobs_read(g)):
            version = name, needed[name]
            if needed[name] != self._last[name]:
                culprit = next(op for op, (_, w) in zip(self._forward, self._ssa) if (name, needed[name] + 1) in w)
                raise NetError(
                    f"the gradient of {g.op.type} -> '{g.outputs[0]}' needs the value of '{name}', which "
                    f"{culprit.type} overwrites. Give that operator's output another name."
                )
            if version in self._hidden and name not in only_shapes:
                self.check_reads([version], position)
                exposed[version] = self._hidden[version].position
        return exposed
