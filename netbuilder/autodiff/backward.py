"""The backward pass: walks the operators in reverse, asks each for its gradient, and adds up shared ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from netbuilder.autodiff.makers import make_gradient
from netbuilder.autodiff.naming import GradientNames, blobs_of
from netbuilder.graph.references import BlobReference, as_list
from operators.core.nets import Version, backward_slice, device_of, make_op, versions_of, with_blobs_listed
from operators.errors import NetError, nearest
from operators.gradient import BlobGradient, Gradient, GradientSlice
from operators.proto.caffe2_pb2 import CPU, OperatorDef

Seeds = Mapping[str, BlobGradient | None]  # None stands for ones

_TRANSFERS = ("Copy", "CopyCPUToGPU", "CopyFromCPUInput", "CopyOnDeviceLike")


def seeds_of(ys: Any) -> dict[str, BlobGradient | None]:
    given = ys if isinstance(ys, Mapping) else dict.fromkeys(as_list(ys))
    return {str(BlobReference(y)): None if seed is None else _each_name(seed, str) for y, seed in given.items()}


def _each_name(gradient: Any, convert: Callable[[Any], Any]) -> Any:
    return GradientSlice(*map(convert, gradient)) if isinstance(gradient, GradientSlice) else convert(gradient)


def with_references(gradients: Mapping[str, BlobGradient], refer: Callable[[str], BlobReference]) -> dict[Any, Any]:
    return {refer(name): _each_name(gradient, refer) for name, gradient in gradients.items()}


class BackwardPass:
    """`ops` compute `gradients`; `sources[i]` is the forward operator on whose behalf `ops[i]` was added.

    A blob that is overwritten has a gradient for each of its versions, and `gradients` gives the earliest one's.
    """

    def __init__(self, forward: Sequence[OperatorDef], seeds: Seeds) -> None:
        self.ops: list[OperatorDef] = []
        self.sources: list[OperatorDef | None] = []
        self.gradients: dict[str, BlobGradient] = {}
        self._forward = forward = with_blobs_listed(forward, seeds)
        self._last: dict[str, int] = {}
        self._ssa = versions_of(forward, self._last)
        for name in seeds:
            if name not in self._last:
                raise NetError(f"cannot differentiate '{name}': no operator uses it.{nearest(name, self._last)}")
        self._path = backward_slice(forward, seeds).positions
        self._readers = Counter(version for position in self._path for version in self._ssa[position][0])
        self._readers_left = self._readers.copy()
        self._names = GradientNames(name for i in self._path for side in self._ssa[i] for name, _ in side)
        self._shares: defaultdict[Version, list[BlobGradient]] = defaultdict(list)
        self._ours: set[str] = set()  # blobs that this pass has written, and so may add to
        self._vectors: set[str] = set()  # ids that are known to have one axis
        self._residents = self._find_residents()
        self._seed(seeds)

    def run(self) -> "BackwardPass":
        for position in reversed(self._path):
            self._differentiate(self._forward[position], *self._ssa[position])
        return self

    def _find_residents(self) -> dict[Version, OperatorDef]:
        """For each version, an operator on its device: its first reader that is no transfer, or else its writer."""
        writers, readers = {}, {}
        for position in reversed(self._path):
            op, (reads, writes) = self._forward[position], self._ssa[position]
            if op.type == "CopyGPUToCPU":  # runs on the GPU, but writes to the host
                op = OperatorDef(device_option={"device_type": CPU})
            elif op.type not in _TRANSFERS:
                readers.update(dict.fromkeys(reads, op))
            writers.update(dict.fromkeys(writes, op))
        return writers | readers

    def _seed(self, seeds: Seeds) -> None:
        touched_by = {name: op for op in self._forward for name in op.input if name in seeds}
        touched_by |= {name: op for op in self._forward for name in op.output if name in seeds}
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

    def _differentiate(self, op: OperatorDef, reads: list[Version], writes: list[Version]) -> None:
        incoming = [self._take(version) for version in writes]
        if any(gradient is not None for gradient in incoming):
            self._names.read_twice = {version[0] for version in reads if self._readers[version] > 1}
            g = Gradient(op, incoming, self._names, sub_net_gradient)
            make_gradient(g)
            self._check_nothing_overwritten(g, dict(reads), dict(writes))
            self._vectors |= g.vectors
            for made in g.ops:
                self._emit(made, op)
            for version, gradient in zip(reads, g.of_inputs):
                if gradient is not None:
                    self._contribute(version, _each_name(gradient, str))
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

    def _check_nothing_overwritten(self, g: Gradient, reads: dict[str, int], writes: dict[str, int]) -> None:
        needed, local = reads | writes | {name: reads[name] for name in g.values_needed}, set()
        used = []
        for made in g.ops:
            used += [name for name in made.input if name not in local]
            local.update(made.output)
        used += [name for gradient in g.of_inputs if gradient for name in blobs_of(gradient) if name not in local]
        for name in used:
            if name in needed and needed[name] != self._last[name]:
                culprit = next(op for op, (_, w) in zip(self._forward, self._ssa) if (name, needed[name] + 1) in w)
                raise NetError(
                    f"the gradient of {g.op.type} -> '{g.outputs[0]}' needs the value of '{name}', which "
                    f"{culprit.type} overwrites. Give that operator's output another name."
                )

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


def sub_net_gradient(forward: Sequence[OperatorDef], seeds: Seeds) -> tuple[list[OperatorDef], dict[str, BlobGradient]]:
    backward = differentiate(forward, seeds)
    return backward.ops, backward.gradients
