"""A run of traced operators, replayed in one native call.

Every check is made before the first write: shapes when a plan is chosen, and ids and lengths in its first stage. If one
fails, the interpreter runs the segment instead, so an error leaves exactly the interpreter's state behind.
"""

import itertools
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence

from operators.core.types import Shape
from workspace.blob import Blob
from workspace.compiler import draws  # noqa: F401  it declares its rule
from workspace.compiler.constants import Constants
from workspace.compiler.cpu.host import HAS_HALVES
from workspace.compiler.cpu.launch import Launch
from workspace.compiler.ir.declined import SIZED_BY_VALUES, Declined
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.sizes import Facts, same
from workspace.compiler.recipes import OFTEN
from workspace.compiler.remaking import with_repeats
from workspace.compiler.symbols import Symbols
from workspace.compiler.trace.steps import Trace
from workspace.compiler.variant import Variant
from workspace.interpreter import Step

Watch = Callable[[str, Sequence[Step], Callable[[], object]], None]  # is to call the action, and may time it

_MOST_STEPS = 2000  # Ctrl-C is noticed between segments
_MOST_VARIANTS = 4
_SERVED = 4  # times as many plans: a served net meets all sorts of batches, and its plans hold little memory
_MOST_SHAPES = 16
_PLANS_THAT_MAY_FIX = 5  # later ones decline an operator that would take a changing size as a constant
_FREE_PLANS, _RUNS_PER_PLAN = 12, 256  # beyond that, inputs that fit no plan are interpreted
_FREE_ALARMS, _RUNS_PER_ALARM = 2, 64  # so that a rare odd value, such as a NaN, does not slow the net for good


class Knowledge:
    """What is known of a whole net, and has been learnt from running it."""

    def __init__(self, steps: Sequence[Step], transient: Collection[Blob]) -> None:
        """Nobody will fetch the `transient` blobs."""
        (self.steps, self._remade), self.transient = with_repeats(steps), transient
        self.readers = Counter(blob for step in self.steps for blob in step.reads)
        self.read_often: set[Blob] = set()
        self.refusals: dict[Step, str] = {}
        self.shapes: dict[int, deque[dict[Blob, Shape]]] = {}  # by a segment's first step
        self.plans: Counter[int] = Counter()
        self.last_fixed: dict[Blob, bytes] = {}
        self.constants, self.leeway = Constants(), _SERVED if transient else 1

    def wanted(self, trace: Trace, start: int) -> set[Blob]:
        """The outputs that are written to their blobs: state, results, and what other parts of the net read."""
        inside, outputs = Counter(blob for step in trace.steps for blob in step.reads), trace.outputs
        read_later = {
            x for x in outputs if inside[x] < self.readers[x] and self._remade.get(x, -1) < start + len(trace.steps)
        }
        wanted = {x for x in outputs if x in trace.inputs or x.sharing or x in read_later}
        is_training = any(blob in trace.inputs and node.dtype.kind == "f" for blob, node in outputs.items())
        results = {blob for step in trace.steps for blob in step.writes[:1] if not (is_training or self.readers[blob])}
        for blob, node in outputs.items():
            is_read = blob in results or blob in self.read_often or (same(node.size, 1) and node.dtype.kind == "f")
            if is_read and node.op != "opaque" and blob not in self.transient:
                wanted.add(blob)
        return wanted


class Segment:
    _new_variant: Callable[..., Variant] = Variant

    def __init__(self, known: Knowledge, start: int) -> None:
        """Takes as many steps as can be traced. If that is none, `reason` says why."""
        self._known, self._start = known, start
        self.outdated = False  # the net must be cut into segments again
        self._runs = self._false_alarms = 0
        self._variants: list[Variant] = []
        self.steps, self.reason = self._plan(known.steps[start : start + _MOST_STEPS])
        self.writes = list(dict.fromkeys(blob for step in self.steps for blob in step.writes))
        self.reads = list(dict.fromkeys(blob for step in self.steps for blob in step.reads))

    def _new_trace(self, facts: Facts, symbols: Symbols) -> Trace:
        trace = Trace(facts, symbols.shape_of, HAS_HALVES, may_ask_host=True)
        trace.xp.multiplies_bytes = True
        return trace

    def _plan(self, steps: Sequence[Step], whole: bool = False) -> tuple[Sequence[Step], str]:
        known, reason = self._known, ""
        past = known.shapes.setdefault(self._start, deque(maxlen=_MOST_SHAPES))
        facts = Facts(known.plans[self._start] < _PLANS_THAT_MAY_FIX, known.last_fixed)
        symbols = Symbols(past, facts)
        trace = self._new_trace(facts, symbols)
        try:
            for step in steps:
                if step in known.refusals:
                    raise Declined(known.refusals[step])
                trace.add(step)
        except Declined as declined:
            reason = str(declined)
            if trace.steps and not whole and any(blob not in trace.inputs for blob, *_ in symbols.sources.values()):
                return self._plan(trace.steps)  # a symbol came from an input of the declined step
        wanted = known.wanted(trace, self._start)
        if opaque := [node.origin for blob, node in trace.outputs.items() if node.op == "opaque" and blob in wanted]:
            known.refusals[steps[min(opaque)]] = SIZED_BY_VALUES
            return self._plan(steps, whole)
        if trace.steps and not (whole and reason):
            dropped = [x for x in trace.outputs if x in known.transient and x not in wanted]
            variant = self._new_variant(trace, symbols, wanted, dropped, known.constants)
            self._variants = [variant, *self._variants[: _MOST_VARIANTS * known.leeway - 1]]
            past.append({x: trace.xp.actual[node].shape for x, node in trace.inputs.items() if isinstance(node, Node)})
            known.plans[self._start] += 1
            known.last_fixed.update((node.detail, trace.xp.actual[node].tobytes()) for node in trace.xp.fixed)
        trace.xp.actual.clear()  # the plan's sizes lead to the trace, which would keep these arrays alive
        return trace.steps, reason

    def _chosen(self) -> Variant | None:
        known, self._runs = self._known, self._runs + 1
        if any(variant.left.is_read_often for variant in self._variants):
            recipes = (item for variant in self._variants for item in variant.recipes.items())
            known.read_often.update(blob for blob, recipe in recipes if 2 * recipe.reads >= OFTEN)
            known.plans[self._start] -= 1
            self._variants.clear()
        for position, variant in enumerate(self._variants):
            if variant.prepare():
                self._variants.insert(0, self._variants.pop(position))
                return variant
        allowed = _FREE_PLANS * known.leeway + self._runs // _RUNS_PER_PLAN
        if self.outdated or (self._variants and known.plans[self._start] >= allowed):
            return None
        if len(self._plan(self.steps, whole=True)[0]) < len(self.steps):
            self.outdated = True
            return None
        return self._variants[0] if self._variants[0].prepare() else None

    def _interpret(self, refusal: int, run: Callable[[Step], None]) -> None:
        for step in self.steps:
            run(step)
        self._false_alarms += bool(refusal)  # the input was good after all
        if refusal and self._false_alarms > _FREE_ALARMS + self._runs // _RUNS_PER_ALARM:
            self._known.refusals[self.steps[refusal - 1]] = "it branches on the values of an input"
            self.outdated = True

    def replay(self) -> bool:
        """Runs if the last plan serves, and no check refuses. If it returns False, nothing has been done."""
        variant = self._variants[0] if self._variants else None
        if variant is None or self.outdated or variant.left.is_read_often or not variant.prepare():
            return False
        for hook in variant.hooks:
            if not hook():
                return False
        if variant.run(variant.program.table):
            return False
        variant.install()
        self._runs += 1
        return True

    def run(self) -> None:
        refusal = 0
        if (variant := self._chosen()) and all(hook() for hook in variant.hooks):
            refusal = variant.run(variant.program.table)
            if not refusal:
                return variant.install()
        self._interpret(refusal, Step.run)

    def _groups(self, variant: Variant) -> Iterator[tuple[str, Sequence[Step], list[Launch]]]:
        """Each operator that has launches, with those before it that were inlined."""
        launches = [launch for launch in variant.program.launches if not launch.work.checks]
        origins = itertools.accumulate((launch.work.origin for launch in launches), max)
        groups = {
            origin: [x for _, x in own] for origin, own in itertools.groupby(zip(origins, launches), lambda x: x[0])
        }
        ends = [origin + 1 for origin in groups][:-1]
        for start, end, own in zip([0, *ends], [*ends, len(self.steps)], list(groups.values()) or [[]]):
            steps, kinds = self.steps[start:end], ", ".join(dict.fromkeys(launch.name for launch in own))
            yield f"{' + '.join(map(str, steps))}  [{kinds or 'deferred'}]", steps, own

    def run_apart(self, watch: Watch) -> None:
        """One group after another, for profiling."""
        refusal = 0
        if (variant := self._chosen()) and all(hook() for hook in variant.hooks):
            groups = list(self._groups(variant))
            checks = [launch for launch in variant.program.launches if launch.work.checks]
            first, *tables = variant.program.apart([checks, *(launches for *_, launches in groups)])
            if not (refusal := variant.run(first)):
                for (text, steps, _), table in zip(groups, tables):
                    watch(text, steps, table.run)
                return variant.install()
        self._interpret(refusal, lambda step: watch(str(step), [step], step.run))

    def lines(self) -> Iterator[str]:
        for variant in self._variants[:1]:
            stages = variant.program.table.stages
            stage_of = {x: number for number, stage in enumerate(stages) for chain in stage for x in chain.launches}
            yield f"native, {len(stages)} stages:"
            for text, _, launches in self._groups(variant):
                yield f"  {max(map(stage_of.__getitem__, launches), default=0):4}  {text}"
