"""Runs one operator with its reference kernel. This defines every result; faster paths are tested against it."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from operators.core.arrays import allocate, as_results, is_array, is_writable, on_device
from operators.core.context import Runnable
from operators.core.errors import BadInput, OperatorError
from operators.core.interruptions import freed_at_fork
from operators.core.loops import LoopEngine
from operators.core.types import Array, Shape
from operators.cuda.runtime import copy_to, gpu_holding
from workspace.blob import Blob, Sharing
from workspace.devices import placement
from workspace.diagnostics import nan_check
from workspace.graph.nodes import Node

if TYPE_CHECKING:
    from workspace.store import Workspace


def _owner(array: Any) -> int:
    while getattr(array, "base", None) is not None:
        array = array.base
    return id(array)


def _note_sources(step: "Step") -> None:
    """Lets an exporter tell constants from batches. A blob that is updated in place, or loaded, stays what it was."""
    if step.node.operator.effects and not step.reads:
        return
    from_no_data = not step.node.operator.effects and all(blob.initialized for blob in step.reads)
    for blob in set(step.writes).difference(step.reads):
        blob.initialized = from_no_data


class Step:
    """An operator bound to its blobs. It is also the `Context` that its kernel receives."""

    loops: LoopEngine | None = None  # set while a compiled net runs it

    # Set by resuming.py, once the net has been saved or restored.
    entropy: list[int] | None = None
    awaited: Sequence[Any] = ()  # the progress of its sub-nets, which it binds at its first run
    prepare_sub_net: Callable[[int], None] | None = None

    def __init__(self, node: Node, workspace: "Workspace") -> None:
        self.xp: Any = np if node.gpu is None else placement.find_cupy(node)
        self.node = node
        self.workspace = workspace
        self.inputs, self.outputs = node.inputs, node.outputs
        self.reads: list[Blob] = [workspace.blob(name) for name in node.inputs]
        self.writes: list[Blob] = [workspace.create_blob(name) for name in node.outputs]
        self.sub_nets: list[Any] = []
        self.state: dict[str, Any] = {}
        self.stream: np.random.Generator | None = None  # made at the first draw
        _note_sources(self)

    def __str__(self) -> str:
        return str(self.node)

    # Not a cached_property: before Python 3.12 that takes a lock, which a forked child may find taken.
    @property
    def random(self) -> np.random.Generator:
        if self.stream is None:
            self.stream = self._new_stream()
        return self.stream

    @property
    def is_seeded(self) -> bool:
        return self.node.seed is not None

    def _new_stream(self) -> np.random.Generator:
        # RandomState seeds the twister as C++ does; Generator's own seeding would give another stream.
        twister = np.random.MT19937(self.entropy)
        freed_at_fork(twister.lock)
        if self.node.seed is not None:
            twister.state = np.random.RandomState(self.node.seed).get_state(legacy=False)  # type: ignore[assignment]
        return np.random.Generator(twister)

    def adopt(self, net: Runnable) -> Runnable:
        self.sub_nets.append(net)
        if self.prepare_sub_net is not None:
            self.prepare_sub_net(len(self.sub_nets) - 1)
        return net

    def previous(self, output: int) -> Any:
        return self.writes[output].read()

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return allocate(shape, dtype) if self.xp is np else placement.allocate_on_device(self.xp, shape, dtype)

    def run(self, reuse_below: int = 0) -> None:
        """The caller silences numpy's floating-point warnings. See `Blob.write` for `reuse_below`."""
        if not nan_check.is_on:
            return self._run(reuse_below)
        nan_check.check(self.node, self.reads, self.reads, "its input '{name}' already holds {found}")
        self._run(reuse_below)
        nan_check.check(self.node, self.writes, self.reads, "it made '{name}' hold {found}")

    def _run(self, reuse_below: int) -> None:
        if self.node.gpu is not None:
            with self.xp.cuda.Device(self.node.gpu):
                return self._run_placed(reuse_below)
        values = [blob.read() for blob in self.reads]
        if "cupy" in sys.modules and any(map(on_device, values)):
            self._run_placed(reuse_below)
        else:
            self._store(self._call(values), values, reuse_below)

    def repeat(self, values: Sequence[Any], reuse_below: int) -> None:
        """A quicker `run`, for a host operator with one output whose inputs are objects that it has accepted before."""
        results, blob = self._call(values, are_checked=True), self.writes[0]
        result = results[0]
        if result is blob.value:
            return
        if type(result) is np.ndarray and result.nbytes < reuse_below and blob.fits(result.shape, result.dtype):
            blob.value[...] = result
        else:
            self._store(results, values, reuse_below)

    def gather_inputs(self) -> None:
        """Brings the blobs that were fed with no device to this operator's."""
        for position, blob in enumerate(self.reads):
            if blob.unplaced and placement.must_be_local(self.node, position):
                blob.move_if_unplaced(self.node.gpu)

    def _run_placed(self, reuse_below: int) -> None:
        self.gather_inputs()
        values = [blob.read() for blob in self.reads]
        self._store(placement.run_placed(self.node, self.xp, values, self.call_with), values, reuse_below)

    def call_with(self, values: Sequence[Any], xp: Any) -> tuple[Any, ...]:
        usual, self.xp = self.xp, xp
        try:
            return self._call(values)
        finally:
            self.xp = usual

    def _call(self, values: Sequence[Any], are_checked: bool = False) -> tuple[Any, ...]:
        node, operator = self.node, self.node.operator
        if not (are_checked or operator.effects):
            for name, value in zip(node.inputs, values):
                if value is None:
                    raise node.error(f"'{name}' is empty: feed it, or run the net that makes it", values)
        keywords = {**node.keywords, "context": self} if operator.schema.takes_context else node.keywords
        try:
            if not are_checked:
                operator.schema.check_inputs(values)
            results = as_results(operator.kernel(*values, **keywords))
        except BadInput as problem:
            raise node.error(problem, values) from None
        except Exception as problem:
            if operator.runs_user_code or isinstance(problem, OperatorError):
                raise
            raise node.error(problem, values) from problem
        if len(results) < len(node.outputs):
            raise node.error(f"it has {len(node.outputs)} outputs, but makes {len(results)} here", values)
        return results

    def _store(self, results: Sequence[Any], values: Sequence[Any], reuse_below: int) -> None:
        holders = {_owner(value): blob for blob, value in zip(self.reads, values) if is_array(value)}
        viewed = {output: input for input, output in self.node.operator.views}
        pending = []
        for position, (blob, result) in enumerate(zip(self.writes, results)):
            if position in viewed:
                source = self.reads[viewed[position]]
                source.replace(values[viewed[position]], source.sharing or Sharing.ALIAS)
                blob.replace(result, Sharing.ALIAS)
            elif result is not None:
                pending.append((blob, self._owned(result, blob, holders) if is_array(result) else result))
        for blob, result in pending:  # only now, since a result may be a view of a blob that is overwritten
            blob.write(result, reuse_below)

    @staticmethod
    def _owned(result: Any, blob: Blob, holders: dict[int, Blob]) -> Any:
        """The result itself if it can be this blob's alone, or else a copy."""
        if result is blob.value:
            return result
        alone = holders.setdefault(_owner(result), blob) is blob and not blob.sharing
        if alone and result.flags.c_contiguous and is_writable(result):
            return result
        return copy_to(result, gpu_holding(result))
