"""The arguments of RecurrentNetwork, which say how a step net is wired to whole sequences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from operators import Array, BadInput, Ints, Strings
from operators.core.checks import require
from operators.core.loops import Rows


class Link(NamedTuple):
    """At step t, the step net's blob `internal` is `external[t + offset : t + offset + window]`."""

    internal: str
    external: str
    offset: int
    window: int

    def sequence(self, sequences: Mapping[str, Array]) -> Array:
        if self.external not in sequences:
            raise BadInput(f"a link names '{self.external}', which is neither an input nor a state")
        return sequences[self.external]

    def moving(self, sequences: Mapping[str, Array]) -> Rows:
        return Rows(self.sequence(sequences), self.offset, self.window)

    def rows(self, sequences: Mapping[str, Array], t: int) -> Array:
        rows = self.sequence(sequences)[t + self.offset : t + self.offset + self.window]
        if len(rows) != self.window:
            raise BadInput(f"'{self.external}' has too few rows for step {t}")
        return rows

    def overlaps(self, other: "Link") -> bool:
        """Whether another blob of the step net stands for some of the same rows."""
        meet = self.offset < other.offset + other.window and other.offset < self.offset + self.window
        return meet and self.external == other.external and self.internal != other.internal


def _links(internal: Strings, external: Strings, offsets: Ints, windows: Ints) -> list[Link]:
    windows = windows or (1,) * len(internal)
    require(len({*map(len, (internal, external, offsets, windows))}) == 1, "the lists of links differ in length")
    return [Link(*fields) for fields in zip(internal, external, offsets, windows)]


@dataclass(frozen=True)
class Layout:
    step_net: Any
    recurrent_states: Strings = ()  # each holds its initial value, and then one row for each step
    initial_recurrent_state_ids: Ints = ()
    link_internal: Strings = ()
    link_external: Strings = ()
    link_offset: Ints = ()
    link_window: Ints = ()
    alias_src: Strings = ()  # alias_dst[i] is the rows of the state alias_src[i] from alias_offset[i] on
    alias_dst: Strings = ()
    alias_offset: Ints = ()
    timestep: str = "timestep"
    backward_step_net: Any = None
    backward_link_internal: Strings = ()
    backward_link_external: Strings = ()
    backward_link_offset: Ints = ()
    backward_link_window: Ints = ()
    param: Ints = ()  # the inputs that every step reads, and whose gradients add up over the steps
    param_grads: Strings = ()  # what the backward step net calls those gradients
    withheld: Ints = ()  # the inputs of whose gradients an operator in the step net withholds some
    unlisted: Ints = ()  # the inputs that were added for the gradient, because the step net reads them
    outputs_with_grads: Ints = (0,)
    recompute_blobs_on_backward: Strings = ()

    def links(self) -> list[Link]:
        return _links(self.link_internal, self.link_external, self.link_offset, self.link_window)

    def backward_links(self) -> list[Link]:
        return _links(
            self.backward_link_internal,
            self.backward_link_external,
            self.backward_link_offset,
            self.backward_link_window,
        )

    def sources(self, outputs: Sequence[str]) -> list[tuple[str, int]]:
        """For each output but the last: the state whose rows it holds, and the first of those rows."""
        count = len(self.alias_src)
        require(count == len(self.alias_offset), "alias_src and alias_offset differ in length")
        for name in self.alias_src:
            require(name in self.recurrent_states, f"alias_src names '{name}', which is not a recurrent state")
        aliases = list(zip(self.alias_src, self.alias_offset))
        named = {name: (name, 0) for name in self.recurrent_states} | dict(zip(self.alias_dst, aliases))
        if named.keys() >= set(outputs[:-1]):
            return [named[name] for name in outputs[:-1]]
        require(len(outputs) == count + 1, "it must have an output for each alias, and then one more")
        return aliases

    def initial_states(self, inputs: tuple[Any, ...]) -> dict[str, Array]:
        ids = self.initial_recurrent_state_ids
        require(len(ids) == len(self.recurrent_states), "every recurrent state needs one initial_recurrent_state_id")
        require(all(0 <= i < len(inputs) for i in (*ids, *self.param)), "an argument names an input past the last")
        return {name: inputs[i] for name, i in zip(self.recurrent_states, ids)}
