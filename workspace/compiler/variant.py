"""One plan of a segment. It serves every run whose inputs have its dtypes and ranks, and sizes that pass its guards."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter, is_, is_not
from typing import Any

import numpy as np

from operators.core.arrays import allocate, is_writable
from operators.core.deferred import Deferred
from operators.core.errors import BadInput
from operators.core.int8 import Grid, codes_and_grid, on_grid
from operators.core.types import Array
from workspace.blob import Blob, Sharing
from workspace.compiler.constants import Constants
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.loops import Buffer
from workspace.compiler.ir.sizes import Dims, Size, evaluator, same, shape_text
from workspace.compiler.plan.indexing import Layout
from workspace.compiler.plan.planning import planned
from workspace.compiler.program import Program, Table
from workspace.compiler.recipes import Leftovers, Recipe
from workspace.compiler.symbols import Symbols
from workspace.compiler.trace.counters import Unseen
from workspace.compiler.trace.steps import Trace

_value = attrgetter("value")
_UNKNOWN = object()
_ALIAS = Sharing.ALIAS  # looking up a member of an enum is slow


def _changes(shape: Dims) -> bool:
    return any(isinstance(size, Size) for size in shape)


class Input:
    def __init__(self, blob: Blob, node: Node, array: Array) -> None:
        self.blob, self.shape, self.array, self.changes = blob, node.shape, array, _changes(node.shape)
        is_frozen = not (is_writable(array) or self.changes)
        self.buffer = Buffer(node.size, node.dtype, blob, is_frozen)
        self.is_written = False
        self.grid: Grid | None = None

    def takes(self, value: Any) -> bool:
        array = value.compute() if isinstance(value, Deferred) else value
        if self.grid is not None:
            array, grid = codes_and_grid(array)
            if grid != self.grid:
                return False
        if type(array) is not np.ndarray or array.dtype != self.buffer.dtype or self.buffer.is_constant:
            return array is self.array
        if self.blob.sharing is _ALIAS or (self.is_written and not array.flags.writeable):
            return False
        self.array = array
        return array.ndim == len(self.shape) if self.changes else array.shape == self.shape


class Variant:
    def __init__(
        self,
        trace: Trace,
        symbols: Symbols,
        wanted: Collection[Blob],
        dropped: Collection[Blob],
        constants: Constants,
    ) -> None:
        """The `wanted` outputs are written to their blobs. Those that are not `dropped` get recipes."""
        xp, names = trace.xp, [*symbols.sources, *trace.xp.measures]
        tensors = {blob: node for blob, node in trace.inputs.items() if isinstance(node, Node)}
        inputs = {blob: self._input(blob, node, xp.actual[node]) for blob, node in tensors.items()}
        layouts = {node: Layout.in_order(inputs[blob].buffer, node.shape) for blob, node in tensors.items()}
        self._lists = {Buffer(x.size, x.dtype, x.detail, not x.detail.flags.writeable): x for x in xp.arrays}
        layouts |= {node: Layout.in_order(buffer, node.shape) for buffer, node in self._lists.items()}
        self._draws = {Buffer(x.size, x.dtype, x.detail): x for x in xp.draws}
        layouts |= {node: Layout.in_order(buffer, node.shape) for buffer, node in self._draws.items()}
        written = {
            self._home_of(blob, node, inputs.get(blob)): node for blob, node in trace.outputs.items() if blob in wanted
        }
        lazy = {blob: node for blob, node in trace.outputs.items() if blob not in wanted and blob not in dropped}
        self._constants = constants
        self._plan(trace, names, layouts, written, lazy)

        self._grids = trace.output_grids
        for blob, x in inputs.items():
            x.grid = trace.input_grids.get(blob)
        for blob, recipe in self.recipes.items():
            recipe.grid = self._grids.get(blob)

        self._inputs, self._changing = list(inputs.values()), [x for x in inputs.values() if x.changes]
        self._outputs = [(buffer, inputs.get(buffer.home), node.shape) for buffer, node in written.items()]
        self._sources = [(inputs[blob], axis, factor) for blob, axis, factor in symbols.sources.values()]
        self._measures = [(measure, inputs[node.detail]) for measure, node in xp.measures.values()]
        self._drawn_sizes = evaluator(names, [buffer.size for buffer in self._draws])
        self._guards = evaluator(names, ["(" + " and ".join(["True", *symbols.limits, *xp.facts.guards]) + ")"])
        self._input_shapes = evaluator(names, [shape_text(x.shape) for x in self._changing])
        self._output_shapes = evaluator(names, [shape_text(shape) for *_, shape in self._outputs])
        self._always_moved = [i for i, (*_, shape) in enumerate(self._outputs) if _changes(shape)]
        self._objects = [(blob, x.value) for blob, x in trace.inputs.items() if isinstance(x, Unseen)]
        self._fixed = [(inputs[node.detail], xp.actual[node].tobytes()) for node in xp.fixed]
        self.hooks = list(xp.hooks)
        self._blobs = [*inputs, *(buffer.home for buffer in written), *lazy]
        self._expected = self._nothing_known()
        self._symbols: Sequence[int] = ()
        self._pending: list[tuple[Blob, Any]] | None = None
        self._computed = {own: on_grid(x.array, x.grid) for own, x in inputs.items() if isinstance(own.value, Deferred)}
        for blob in dropped:
            blob.replace(None)

    def _input(self, blob: Blob, node: Node, array: Array) -> Input:
        return Input(blob, node, array)

    def _plan(
        self,
        trace: Trace,
        names: Sequence[str],
        layouts: Mapping[Node, Layout],
        written: Mapping[Buffer, Node],
        lazy: Mapping[Blob, Node],
    ) -> None:
        works, kept = planned(
            layouts,
            written,
            checks=trace.xp.checks,
            effects=trace.xp.effects,
            lazy=lazy.values(),
            versions=trace.versions,
        )
        self.program = Program(
            works, names, [layout.buffer.memory for layout in kept.values()], constants=self._constants
        )
        self.left = Leftovers(kept, names)
        self.recipes = {blob: Recipe(node, self.left) for blob, node in lazy.items()}

    @staticmethod
    def _home_of(blob: Blob, node: Node, before: Input | None) -> Buffer:
        old = before and before.buffer
        if before and old and old.dtype == node.dtype and same(old.size, node.size) and is_writable(before.array):
            before.is_written = True
            return old
        return Buffer(node.size, node.dtype, blob)

    def _nothing_known(self) -> list[Any]:
        return [_UNKNOWN] * len(self._blobs)

    def prepare(self) -> bool:
        """Whether it serves the blobs as they are. It is then ready to run."""
        if self._measures or not all(map(is_, map(_value, self._blobs), self._expected)):
            expected, self._expected = self._expected, self._nothing_known()  # until the run is over: Ctrl-C may come
            values = list(map(_value, self._blobs))
            changed = list(itertools.compress(itertools.count(), map(is_not, values, expected)))
            if not self._bind(values, changed):
                for i in changed:
                    expected[i] = _UNKNOWN
                self._expected = expected  # so that the weights are not bound again after another plan's run
                return False
        for blob, value in self._objects:
            if blob.value is not value:
                return False
        return not self._fixed or all(x.array.tobytes() == seen for x, seen in self._fixed)

    def _sizes_fit(self) -> bool:
        symbols = self._symbols = [x.array.shape[axis] // factor for x, axis, factor in self._sources]
        try:
            symbols += [measure(x.array) for measure, x in self._measures]
        except BadInput:
            return False
        return self._guards(*symbols)[0] and self._input_shapes(*symbols) == tuple(
            [x.array.shape for x in self._changing]
        )

    def _bind(self, values: Sequence[Any], changed: Sequence[int]) -> bool:
        first_output, first_recipe = len(self._inputs), len(self._inputs) + len(self._outputs)
        homes = {} if self.program.arrays else {buffer: node.detail for buffer, node in self._lists.items()}
        outputs, pending, unsteady = set(self._always_moved), list[tuple[Blob, Any]](), []
        for i in changed:
            if i < first_output:
                x = self._inputs[i]
                if not x.takes(self._computed.pop(x.blob, values[i])):
                    return False
                homes[x.buffer] = x.array
                if x.array is not codes_and_grid(values[i])[0]:
                    unsteady.append(i)
            elif self._blobs[i].sharing and (i >= first_recipe or self._blobs[i].sharing is _ALIAS):
                return False
            elif i < first_recipe:
                outputs.add(i - first_output)
            else:
                pending.append((self._blobs[i], self.recipes[self._blobs[i]]))
        if (self._sources or self._measures) and not self._sizes_fit():
            return False
        if self._draws:
            for buffer, size in zip(self._draws, self._drawn_sizes(*self._symbols)):
                if not self.program.arrays or buffer.home.array.size != size:
                    homes[buffer] = buffer.home.array = allocate((size,), buffer.dtype)
        shapes = self._output_shapes(*self._symbols) if outputs else ()
        for position in outputs:
            buffer, before, _ = self._outputs[position]
            homes[buffer] = array = self._memory_for(buffer, shapes[position], before)
            pending.append((buffer.home, value := on_grid(array, self._grids.get(buffer.home))))
            unsteady += [self._inputs.index(before)] if before and (before.grid or value is not before.array) else []
        self.program.bind(homes, self._symbols)
        self._pending, self._unsteady = pending, unsteady
        return True

    def run(self, table: Table) -> int:
        """Runs a table that begins with the checks, and returns its refusal."""
        for buffer in self._draws:
            buffer.home.make()
        if refusal := table.run():
            for buffer in reversed(self._draws):
                buffer.home.take_back()
        return refusal

    def install(self) -> None:
        """After a run that no check has refused."""
        if self._pending is not None:
            for blob, value in self._pending:
                if isinstance(value, Recipe):
                    blob.replace(value)
                else:
                    blob.value, blob.unplaced = value, False
            self.left.arrays, self.left.symbols = self.program.arrays, self._symbols
            expected = list(map(_value, self._blobs))
            for i in self._unsteady:
                expected[i] = _UNKNOWN
            self._expected, self._pending = expected, None

    def _memory_for(self, buffer: Buffer, shape: tuple[int, ...], before: Input | None) -> Array:
        blob: Blob = buffer.home
        if before and before.buffer is buffer:
            return before.array if before.array.shape == shape else before.array.reshape(shape)
        if before or (type(blob.value) is np.ndarray and not blob.value.flags.writeable):  # its memory is not free
            blob.buffer = blob.sharing = None
            return allocate(shape, buffer.dtype)
        return blob.reserve(shape, buffer.dtype)
