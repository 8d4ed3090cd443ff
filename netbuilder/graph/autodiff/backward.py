"""The backward pass: walks the operators in reverse, asks each for its gradient, and adds up shared ones."""

from collections import Counter, defaultdict
from collections.abc import Mapping, MutableSequence, Sequence
from typing import Any, NamedTuple

from netbuilder.graph.autodiff.makers import make_gradient
from netbuilder.graph.autodiff.naming import GradientNames
from netbuilder.graph.autodiff.overwrites import Overwrites
from netbuilder.graph.autodiff.results import each_name
from netbuilder.graph.references import BlobReference, as_list
from operators.core.errors import NetError, nearest
from operators.core.gradient import BlobGradient, Gradient, GradientSlice, Refusal, Withheld
from operators.core.nets import (
    Version,
    backward_slice,
    blob_of,
    device_of,
    has_sub_nets,
    make_op,
    versions_of,
    with_blobs_listed,
)
from operators.core.registry import catalogue, find
from operators.proto.caffe2_pb2 import CPU, OperatorDef

Seeds = Mapping[str, BlobGradient | None]  # None stands for ones


def seeds_of(ys: Any) -> dict[str, BlobGradient | None]:
    given = ys if isinstance(ys, Mapping) else dict.fromkeys(as_list(ys))
    return {str(BlobReference(y)): None if seed is None else each_name(seed, str) for y, seed in given.items()}


class Kept(NamedTuple):
    """A Copy that must run just before the forward operator at `position`, which overwrites its input."""

    position: int
    copy: OperatorDef


class BackwardPass:
    """`ops` compute `gradients`; `sources[i]` is the forward operator on whose behalf `ops[i]` was added.

    A blob that is overwritten has a gradient for each of its versions, and `gradients` gives the earliest one's.
    `withheld` has the blobs whose gradients lack a share, and `kept` the copies that the forward pass must gain.
    """

    def __init__(self, forward: Sequence[OperatorDef], seeds: Seeds) -> None:
        self.ops: list[OperatorDef] = []
        self.sources: list[OperatorDef | None] = []
        self.gradients: dict[str, BlobGradient] = {}
        self.withheld: dict[str, Withheld] = {}
        self.kept: dict[Version, Kept] = {}
        self._forward = forward = with_blobs_listed(forward, seeds)
        self._last: dict[str, int] = {}
        self._ssa = versions_of(forward, self._last)
        for name in seeds:
            if name not in self._last:
                raise NetError(f"cannot differentiate '{name}': no operator uses it.{nearest(name, self._last)}")
        self._path = backward_slice(forward, seeds).positions
        self._readers = Counter(version for position in self._path for version in self._ssa[position][0])
        self._readers_left = self._readers.copy()
        self._names = GradientNames((name for i in self._path for side in self._ssa[i] for name, _ in side), self._last)
        self._overwrites = Overwrites(forward, self._ssa, self._last)
        self._lacking: dict[Version, Withheld] = {}
        self._shares: defaultdict[Version, list[BlobGradient]] = defaultdict(list)
        self._ours: set[str] = set()  # blobs that this pass has written, and so may add to
        self._vectors: set[str] = set()  # ids that are known to have one axis
        self._residents = self._find_residents()
        self._seed(seeds)

    def run(self) -> "BackwardPass":
        for position in reversed(self._path):
            try:
                self._differentiate(position)
            except NetError as error:
                if not any(op.is_gradient_op for op in self._forward):
                    raise
                raise NetError(
                    f"{error}\n  The net has a backward pass already. If the code that builds it ran twice, as a "
                    "notebook's cell may, start again from a new net."
                ) from None
        return self

    def add_copies(self, ops: MutableSequence[OperatorDef], offset: int = 0) -> None:
        """Inserts what is `kept` into the forward operators, which start at `offset`."""
        for position, made in sorted(self.kept.values(), key=lambda kept: -kept.position):
            ops.insert(offset + position, made)

    def refuse_copies(self) -> None:
        """For a caller who cannot change the forward operators."""
        for position, made in self.kept.values():
            raise copy_needed(self._forward[position], blob_of(made.input[0]))

    def _find_residents(self) -> dict[Version, OperatorDef]:
        """For each version, an operator on its device: its first reader that is no transfer, or else its writer."""
        writers, readers = {}, {}
        for position in reversed(self._path):
            op, (reads, writes) = self._forward[position], self._ssa[position]
            operator = catalogue().get(op.type)
            if operator is None or not operator.transfers:
                readers.update(dict.fromkeys(reads, op))
            elif operator.host_outputs:
                op = OperatorDef(device_option={"device_type": CPU})
            writers.update(dict.fromkeys(writes, op))
        return writers | readers

    def _seed(self, seeds: Seeds) -> None:
        touched_by = {name: op for op in self._forward for name in op.input if name in seeds}
        touched_by |= {name: op for op in self._forward for name in op.output if name in seeds}
        self._overwrites.check_reads([(name, self._last[name]) for name in seeds], len(self._forward))
        for name, seed in seeds.items():
            if seed is None:
                seed = self._names.temporary(name + "_autogen_grad")
                # Caffe2's seed is float32 whatever the loss is. It ignores the second argument, so files stay valid.
                self._add("ConstantFill", [name], [seed], touched_by[name], value=1.0, dtype_of_input=1)
            self._contribute((name, self._last[name]), seed)
            self.gradients[name] = seed
        self._names.settle()

    def _add(self, kind: str, inputs: list[str], outputs: list[str], source: OperatorDef, **arguments: Any) -> None:
        self._emit(make_op(kind, inputs, outputs, device_of(source), **arguments), source)

    def _emit(self, op: OperatorDef, source: OperatorDef) -> None:
        self.ops.append(op)
        self.sources.append(source)
        self._ours.update(op.output)

    def _contribute(self, version: Version, gradient: BlobGradient) -> None:
        self._shares[version].append(gradient)
        self._names.hold(gradient)

    def _differentiate(self, position: int) -> None:
        op, (reads, writes) = self._forward[position], self._ssa[position]
        self._pass_on_what_is_lacking(op, reads, writes)
        incoming = [self._take(version) for version in writes]
        if any(gradient is not None for gradient in incoming):
            self._names.read_twice = {version[0] for version in reads if self._readers[version] > 1}
            g = gradient_of(op, incoming, self._names)
            reached = [version for version, gradient in zip(reads, g.of_inputs) if gradient is not None]
            self._overwrites.check_reads(reached, position)
            self._keep_needed_values(g, position)
            for input, why in g.withheld.items():
                self._withhold(reads[input], why)
            self._vectors |= g.vectors
            for made in g.ops:
                self._emit(made, op)
            for version, gradient in zip(reads, g.of_inputs):
                if gradient is not None:
                    self._contribute(version, each_name(gradient, str))
            self._names.settle()
        self._readers_left.subtract(reads)
        for version in dict.fromkeys(reads):
            if self._readers_left[version] == 0 and self._shares.get(version):
                self._total(version, self._residents.get(version, op))

    def _take(self, version: Version) -> BlobGradient | None:
        """The finished gradient of an output. If an earlier version of the blob is to have one, its name is freed."""
        name, number = version
        shares = self._shares.pop(version, None)
        if not shares:
            return None
        if self._readers[name, number - 1]:
            self._names.release(shares[0])
            self.gradients.pop(name, None)
        return shares[0]

    def _keep_needed_values(self, g: Gradient, position: int) -> None:
        device = device_of(g.op)
        for name, target in g.copies.items():
            self.kept[target, 0] = Kept(position, make_op("Copy", [name], [target], device))
        renames = {}
        for version, overwriter in self._overwrites.to_keep(g, position).items():
            name = version[0]
            if version not in self.kept:
                made = make_op("Copy", [name], [self._names.lasting(name + "_kept")], device)
                self.kept[version] = Kept(overwriter, made)
            renames[name] = self.kept[version].copy.output[0]
        for made in g.ops:
            made.input[:] = [renames.get(name, name) for name in made.input]
        g.of_inputs = [
            gradient and each_name(gradient, lambda name: renames.get(name, name)) for gradient in g.of_inputs
        ]

    def _withhold(self, version: Version, why: Withheld) -> None:
        if version[1] or not why.frozen:
            self._lacking.setdefault(version, why if why.frozen == "sources" else Withheld(why.reason))
            self.withheld.setdefault(version[0], why)

    def _pass_on_what_is_lacking(self, op: OperatorDef, reads: list[Version], writes: list[Version]) -> None:
        """Follows a withheld gradient to the inputs that it would have reached."""
        reasons = [self._lacking.pop(version, None) for version in writes]
        if (why := next(filter(None, reasons), None)) is None:
            return
        operator = find(op.type)
        if operator.runs_user_code and not has_sub_nets(op):  # such as the choice of regions in a detector
            return
        try:
            g = gradient_of(op, [reason and "withheld" for reason in reasons], GradientNames(()))
        except NetError:
            if isinstance(operator.gradient_maker, Refusal):
                raise
            return
        for input, (version, gradient) in enumerate(zip(reads, g.of_inputs)):
            if gradient is not None or input in g.withheld:
                self._withhold(version, why)

    def _total(self, version: Version, source: OperatorDef) -> None:
        name, shares = version[0], self._shares[version]
        if len(shares) > 1:
            dense = [share for share in shares if isinstance(share, str)]
            slices = [share for share in shares if not isinstance(share, str)]
            total = self._sum(name, dense, slices, source) if dense else self._concatenate(name, slices, source)
            for share in shares:
                self._names.release(share)
            shares.clear()
            self._contribute(version, total)
            self._names.settle()
        self.gradients[name] = shares[0]

    def _sum(self, name: str, dense: list[str], slices: list[GradientSlice], source: OperatorDef) -> str:
        for indices, values in slices:
            dense.append(self._names.dense(name))
            self._add("SparseToDense", [indices, values, dense[0]], dense[-1:], source)
        own = (name + "_autogen_grad", name + "_grad")
        target = next((s for s in dense if s in own and s in self._ours and self._names.holders(s) == 1), None)
        if target is not None:
            dense.insert(0, dense.pop(dense.index(target)))
        target = target or self._names.dense(name)
        self._add("Sum", dense, [target], source)
        return target

    def _concatenate(self, name: str, slices: list[GradientSlice], source: OperatorDef) -> GradientSlice:
        joined = GradientSlice(*(self._names.temporary(f"{name}_grad_{part}_concat") for part in GradientSlice._fields))
        indices, values = map(list, zip(*slices))
        self._add("Concat", indices, [joined.indices, joined.indices + "_split"], source, axis=0, sparse_part="indices")
        outputs = [joined.values, joined.values + "_split"]
        if self._vectors.issuperset(indices):  # Caffe2 can run this form too
            self._add("Concat", values, outputs, source, axis=0)
        else:
            self._add("Concat", values + indices, outputs, source, axis=0, sparse_part="values")
        return joined


def differentiate(forward: Sequence[OperatorDef], seeds: Seeds) -> BackwardPass:
    return BackwardPass(forward, seeds).run()


def copy_needed(op: OperatorDef, blob: str) -> NetError:
    return NetError(
        f"a gradient needs the value of '{blob}', which {op.type} overwrites, and no copy of it can be added here. "
        "Give that operator's output another name."
    )


def gradient_of(op: OperatorDef, incoming: Sequence[BlobGradient | None], names: GradientNames) -> Gradient:
    """Runs one operator's gradient maker."""

    def within(forward: Sequence[OperatorDef], seeds: Seeds) -> tuple[list[OperatorDef], dict[str, BlobGradient]]:
        backward = differentiate(forward, seeds)
        backward.refuse_copies()
        g.withheld_inside |= {blob_of(name): why for name, why in backward.withheld.items()}
        return backward.ops, backward.gradients

    g = Gradient(op, incoming, names, within)
    make_gradient(g)
    return g
