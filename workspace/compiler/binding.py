"""Applies a lowering rule to an operator and the arrays that it will find."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from operators.arrays import allocate
from operators.cpu.images import ChannelsLast, as_array
from operators.cpu.lookups import PooledGradient
from operators.cpu.lowering import Declined, Length, Links, Lowering, need
from operators.cpu.moves import launch_copy
from operators.cpu.native.kernel import Kernel
from operators.cpu.postponed import Postponed
from operators.cpu.program import Launch, make_launch, parts_for
from operators.cpu.rules import LOWERINGS
from operators.deferred import Deferred
from operators.errors import BadInput
from operators.types import Array, Shape
from workspace.blob import Blob, Sharing
from workspace.interpreter import Step, as_results

_LONGEST_PATTERN = max(map(len, LOWERINGS))


class NotYetComputed(Declined):
    """The rule needs the values of an input that an earlier step of the same segment writes."""


class Prospect:
    """What the blobs will hold at some point of a segment that has not run yet."""

    def __init__(self, threads: int, unread: Mapping[Blob, Array]) -> None:
        """`unread` has a flag for each blob that no operator of the net reads. It is set when someone else does."""
        self.threads, self.unread = threads, unread
        self.refused = np.zeros(1, np.int64)
        self.written: dict[Blob, Any] = {}
        self.constants: dict[Blob, Array] = {}
        self.counts: dict[Blob, int] = {}  # of the written blobs that have only been counted in

    def afresh(self) -> "Prospect":
        return Prospect(self.threads, self.unread)

    def inputs_of(self, step: "TunedStep") -> list[Any]:
        for blob in step.reads:
            if type(blob.value) is Postponed and blob not in self.written:  # another net's, which will now write it
                blob.replace(blob.read())
        return [self.written.get(blob, blob.value) for blob in step.reads]

    def advance(self, step: "TunedStep") -> None:
        for position, blob in enumerate(step.writes):
            if step.lowering.counts and (blob in self.counts or blob not in self.written):
                self.counts[blob] = self.counts.get(blob, 0) + 1
            elif self.counts:
                self.counts.pop(blob, None)
            self.written[blob] = step.results[position]
            if position in step.constants:
                self.constants[blob] = step.constants[position]
            elif self.constants:
                self.constants.pop(blob, None)


class TunedStep:
    """One operator, or several that are fused, as kernel launches. It is the `Builder` that its rule receives."""

    def __init__(self, steps: Sequence[Step], lowering: Lowering) -> None:
        self.steps, self.lowering = steps, lowering
        self.reads = [
            blob for n, step in enumerate(steps) for i, blob in enumerate(step.reads) if (n, i) not in lowering.links
        ]
        self.writes = [blob for step in steps for blob in step.writes]
        self.output_count = len(self.writes)
        self._mentions = Counter([*self.reads, *self.writes])
        self.inputs: list[Any] = []
        self._private: list[Array] = []
        self._derived: dict[str, tuple[Array, Array]] = {}

    def __str__(self) -> str:
        kernels = dict.fromkeys(launch.kernel.name for phase in self.phases for launch in phase)
        deferred = ["deferred"] * any(
            isinstance(result, Deferred) and type(result) is not ChannelsLast for result in self.results
        )
        return f"{' + '.join(map(str, self.steps))}  [{', '.join([*kernels, *deferred])}]"

    def renamed(self, blobs: Mapping[Blob, Blob]) -> "TunedStep":
        """The same step over other blobs, not yet bound."""
        other = TunedStep(self.steps, self.lowering)
        other.reads, other.writes = ([blobs.get(blob, blob) for blob in own] for own in (self.reads, self.writes))
        other._derived = self._derived
        return other

    def bind(self, inputs: list[Any], prospect: Prospect) -> None:
        """Raises Declined, after which the step must not run."""
        for value in inputs:
            plain = type(value) is np.ndarray and value.dtype.kind != "O"
            pooled = self.lowering.takes_deferred and isinstance(value, PooledGradient)
            need(plain or pooled or isinstance(value, ChannelsLast) or self.lowering.takes_objects)
        need(all(blob.sharing is not Sharing.ALIAS for blob in (*self.reads, *self.writes)))  # hazards go by blob
        self.inputs, self._prospect, self.threads = inputs, prospect, prospect.threads
        self.results: list[Any] = [None] * self.output_count
        self.constants: dict[int, Array] = {}
        self.conditions: list[Callable[[], bool]] = []
        self.watches_values = False
        self.stretchable: dict[Blob, Array] = {}
        self.guards: list[Launch] = []
        self.phases: list[list[Launch]] = [[]]
        self._private_used = 0
        keywords = {name: value for step in self.steps[::-1] for name, value in step.node.keywords.items()}
        try:
            given = inputs if self.lowering.takes_images else [as_array(self, value) for value in inputs]
            wanted = keywords if self.lowering.keywords is None else self.lowering.keywords
            self.lowering.rule(self, *given, **{name: keywords[name] for name in wanted})
        except BadInput:
            raise Declined from None
        need(all(result is not None for result in self.results))
        self.buffers = [blob.buffer for blob in self.writes]

    def held(self, position: int) -> Any:
        if self._mentions[self.writes[position]] == 1:  # spares a Split of thousands a search for each output
            return None
        earlier = [*zip(self.writes[:position], self.results), *zip(self.reads, self.inputs)]
        return next((value for blob, value in earlier if blob is self.writes[position] and value is not None), None)

    def output(self, position: int, shape: Shape, dtype: DTypeLike, over: tuple[Array, ...] = ()) -> Array:
        blob, shape, dtype = self.writes[position], tuple(shape), np.dtype(dtype)
        held = self.held(position)
        if held is None:
            array = blob.reserve(shape, dtype)
        else:
            need(type(held) is np.ndarray and any(held is allowed for allowed in over))
            need(held.dtype == dtype and held.size == math.prod(shape))
            array = held if held.shape == shape else held.reshape(shape)
        self.results[position] = array
        return array

    def constant(self, position: int, values: Array) -> None:
        # A new view, so that the steps that depend on these values see a changed input.
        self.results[position] = target = self.output(position, values.shape, values.dtype)[...]
        self.constants[position] = values
        launch_copy(self, target, values)

    def defer(self, position: int, value: Deferred) -> None:
        self.results[position] = value

    def unread(self, position: int) -> Array | None:
        flag = self._prospect.unread.get(self.writes[position])
        if flag is None or flag[0]:
            return None
        self.conditions.append(lambda: not flag.item())
        return flag

    def private(self, shape: Shape, dtype: DTypeLike) -> Array:
        size, slot = math.prod(shape) * np.dtype(dtype).itemsize, self._private_used
        self._private_used += 1
        if slot == len(self._private) or self._private[slot].size < size:
            self._private[slot : slot + 1] = [allocate((size,), np.uint8)]
        return np.ndarray(shape, dtype, self._private[slot])

    def derived(self, frozen: Array, make: Callable[[], Array], form: str = "") -> Array:
        if form not in self._derived or self._derived[form][0] is not frozen:
            self._derived[form] = frozen, make()
        return self._derived[form][1]

    def _blob_of(self, input: Array) -> Blob:
        return next(blob for blob, value in zip(self.reads, self.inputs) if value is input)

    def values(self, input: Array) -> Array:
        blob = self._blob_of(input)
        if blob in self._prospect.constants:
            return self._prospect.constants[blob]
        if blob in self._prospect.written:
            raise NotYetComputed
        seen = input.tobytes()
        self.holds_while(lambda: input.tobytes() == seen)
        return input

    def length(self, input: Array) -> int:
        if input.ndim != 1 or self.conditions:  # they would go on watching the old array
            return input.size
        length = Length(input.size)
        length.of = self.stretchable[self._blob_of(input)] = input
        return length

    def is_fresh(self, input: Any) -> bool:
        return self._blob_of(input) in self._prospect.written

    def holds_while(self, condition: Callable[[], bool]) -> None:
        self.conditions.append(condition)
        self.watches_values = True

    def counts_on(self, counter: Array) -> int:
        blob = self._blob_of(counter)
        if blob in self._prospect.written and blob not in self._prospect.counts:
            raise NotYetComputed
        return self._prospect.counts.get(blob, 0)

    def reference(self, *inputs: Any) -> tuple[Any, ...]:
        step = self.steps[0]
        operator = step.node.operator
        try:
            operator.schema.check_inputs(inputs)
            context = {"context": step} if operator.schema.takes_context else {}
            return as_results((operator.shape or operator.kernel)(*inputs, **step.node.keywords, **context))
        except (ValueError, IndexError, TypeError):
            raise Declined from None

    def guard(self, kernel: Kernel, checked: Array, *arguments: Any, work: float) -> None:
        if self._blob_of(checked) in self._prospect.written:
            raise NotYetComputed
        self.guards.append(make_launch(kernel, (self._prospect.refused, checked, *arguments), work, 1))

    def launch(
        self, kernel: Kernel, *arguments: Any, work: float, parts: int | None = None, table: Array | None = None
    ) -> None:
        self.phases[-1].append(make_launch(kernel, arguments, work, parts or parts_for(work, self.threads), table))

    def then(self) -> None:
        self.phases.append([])


def _other_arguments_are_defaults(step: Step, understood: frozenset[str] | None) -> bool:
    defaults = step.node.operator.default_keywords
    return understood is None or all(
        name in understood or (name in defaults and np.array_equal(value, defaults[name]))
        for name, value in step.node.keywords.items()
    )


def _is_wired(group: Sequence[Step], links: Links) -> bool:
    """Whether the operators read each other's outputs at the `links`, and nowhere else."""
    found: dict[tuple[int, int], int] = {}
    latest: dict[Blob, int] = {}
    count = 0
    for number, step in enumerate(group):
        found |= {(number, i): latest[blob] for i, blob in enumerate(step.reads) if blob in latest}
        latest |= {blob: position for position, blob in enumerate(step.writes, count)}
        count += len(step.writes)
    return found == links


def candidates(steps: Sequence[Step], position: int) -> Iterator[TunedStep]:
    """The ways to lower the operator at `position`: fused with those that follow, and then alone."""
    for end in range(min(position + _LONGEST_PATTERN, len(steps)), position, -1):
        group = steps[position:end]
        lowering = LOWERINGS.get(tuple(step.node.operator.name for step in group))
        if lowering is None or not _is_wired(group, lowering.links):
            continue
        later = lowering.keywords or frozenset()
        if all(_other_arguments_are_defaults(step, later if n else lowering.keywords) for n, step in enumerate(group)):
            yield TunedStep(group, lowering)
