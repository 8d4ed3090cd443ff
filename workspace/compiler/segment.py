"""A run of tuned steps, replayed in one native call.

Every check is made before the first write: shapes when a step is bound, ids and lengths by the guards in stage 0.
If one fails, the interpreter runs the segment instead, so an error leaves exactly the interpreter's state behind.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter, is_, is_not
from typing import Any

from operators.cpu.lowering import Declined
from operators.cpu.program import Launch, Program
from workspace.blob import Blob
from workspace.compiler.binding import Prospect, TunedStep
from workspace.compiler.following import Follower, find_followers, might_follow
from workspace.compiler.schedule import first_stages, stages_of
from workspace.interpreter import Step

Watch = Callable[[str, Sequence[Step], Callable[[], object]], None]  # is to call the action, and may time it

_value = attrgetter("value")


def _launches(step: TunedStep) -> list[Launch]:
    return [launch for phase in (step.guards, *step.phases) for launch in phase]


def _layout(step: TunedStep) -> list[int]:
    return [len(phase) for phase in (step.guards, *step.phases)]


def _all_hold(conditions: Sequence[Callable[[], bool]]) -> bool:
    for condition in conditions:  # noqa: SIM110  a generator costs a small net a few percent
        if not condition():
            return False
    return True


class Segment:
    def __init__(self, prospect: Prospect) -> None:
        self.steps: list[TunedStep] = []
        self.outdated = False  # a rule has declined inputs that it took before
        self.prospect = prospect

    def add(self, step: TunedStep) -> None:
        step.bind(self.prospect.inputs_of(step), self.prospect)
        self.prospect.advance(step)
        self.steps.append(step)

    def close(self) -> None:
        self.writes = list(dict.fromkeys(blob for step in self.steps for blob in step.writes))
        seen: set[Blob] = set()
        outside: dict[Blob, None] = {}
        for step in self.steps:
            outside.update((blob, None) for blob in step.reads if blob not in seen)
            seen.update(step.writes)
        self.reads = list(outside)
        self._only_written = [blob for blob in self.writes if blob not in outside]
        self._blobs = self.reads + self._only_written
        self._positions = {blob: position for position, blob in enumerate(self._blobs)}
        self._schedule()
        self._remember()

    def _schedule(self) -> None:
        self._firsts = first_stages(self.steps)
        self._program = Program(stages_of(self.steps, self._firsts), self.prospect.refused)
        position = {id(launch): i for i, launch in enumerate(self._program.launches)}
        self._rows = [[position[id(launch)] for launch in _launches(step)] for step in self.steps]

    def _remember(self) -> None:
        """Notes what the blobs hold when nothing has changed since the last run."""
        written = self.prospect.written
        self._expected: list[Any] = [blob.value for blob in self.reads] + [written[b] for b in self._only_written]
        self._conditions = [condition for step in self.steps for condition in step.conditions]
        self._outputs = dict(written)
        self._replaces_an_input = any(written.get(blob, blob.value) is not blob.value for blob in self.reads)
        self._uninstalled = dict(written)
        self._followers: dict[int, Follower] | None = None  # by position; found when they are first wanted
        self._followed: set[Blob] = set()  # of these, the table no longer says what the steps' own launches do
        # A blob with several versions may have outgrown the buffer of an earlier one, which is then kept for nothing.
        self._wasteful = any(not all(map(is_, (b.buffer for b in s.writes), s.buffers)) for s in self.steps)

    def _is_steady(self) -> bool:
        unchanged = all(map(is_, map(_value, self._blobs), self._expected))
        return unchanged and not self._wasteful and _all_hold(self._conditions)

    def _follow(self) -> bool:
        """Takes on changed inputs without applying any rule, if they have only moved or are lists of ids."""
        if self._wasteful or not _all_hold(self._conditions):
            return False
        blobs, expected = self._blobs, self._expected
        changed = list(itertools.compress(itertools.count(), map(is_not, map(_value, blobs), expected)))
        if self._followers is None:
            if not all(i < len(self.reads) and might_follow(expected[i], blobs[i].value) for i in changed):
                return False
            found = find_followers(self.steps, self.prospect.written, self._program)
            self._followers = {self._positions[blob]: follower for blob, follower in found.items()}
        followers = self._followers
        if not all(i in followers and followers[i].takes(blobs[i].value) for i in changed):
            return False
        for i in changed:
            self._followed.add(blobs[i])
            value = expected[i] = blobs[i].value
            followers[i].follow(value)
            for blob, gradient in followers[i].gradients:
                self._outputs[blob] = self._uninstalled[blob] = gradient.for_ids(value)
                expected[self._positions[blob]] = self._outputs[blob]
        return True

    def _rebind(self) -> None:
        """Applies the rules again for the steps whose arrays have changed, as when a batch has another size."""
        prospect, rescheduled = self.prospect, False
        taken = {blob for blob in self._only_written if blob.value is not self._outputs[blob]}
        prospect.written, prospect.constants, prospect.counts = {}, {}, {}
        for step, rows in zip(self.steps, self._rows):
            inputs = prospect.inputs_of(step)
            if (
                not all(map(is_, inputs, step.inputs))
                or not self._followed.isdisjoint(step.reads)
                or not taken.isdisjoint(step.writes)
                or any(blob.buffer is not buffer for blob, buffer in zip(step.writes, step.buffers))
                or not _all_hold(step.conditions)
            ):
                layout = _layout(step)
                step.bind(inputs, prospect)
                rescheduled |= layout != _layout(step)
                for row, launch in () if rescheduled else zip(rows, _launches(step)):
                    self._program.replace(row, launch)
            prospect.advance(step)
        if rescheduled:
            self._schedule()
        self._remember()

    def _prepare(self, may_follow: bool = True) -> bool:
        if not self.outdated and not (self._is_steady() and (may_follow or not self._followed)):
            self.outdated = True  # until it is whole again: Ctrl-C may come at any point
            try:
                if not (may_follow and self._follow()):
                    self._rebind()
            except Declined:
                return False
            self.outdated = False
        return not self.outdated

    def _install(self) -> None:
        if self._uninstalled or self._replaces_an_input:
            for blob, value in (self._outputs if self._replaces_an_input else self._uninstalled).items():
                blob.value = value
            self._uninstalled.clear()

    def interpreted(self) -> list[Step]:
        return [step for tuned in self.steps for step in tuned.steps]

    def replay(self) -> bool:
        """Runs if no Python has to: nothing has changed, and no guard refuses."""
        if self.outdated or not (self._is_steady() and self._program.run()):
            return False
        self._install()
        return True

    def run(self) -> None:
        if self._prepare() and self._program.run():
            return self._install()
        for step in self.interpreted():
            step.run()

    def run_apart(self, watch: Watch) -> None:
        """One step after another, for profiling."""
        guards = [launch for step in self.steps for launch in step.guards] if self._prepare(may_follow=False) else None
        if guards is None or not Program([guards], self.prospect.refused).run():
            for step in self.interpreted():
                watch(str(step), [step], step.run)
            return
        for tuned in self.steps:
            watch(str(tuned), tuned.steps, Program(tuned.phases).run)
        self._install()

    def lines(self) -> Iterator[str]:
        yield f"native, {max(self._firsts)} stages:"
        for first, step in sorted(zip(self._firsts, self.steps), key=lambda pair: pair[0]):
            yield f"  {first:4}  {step}"
