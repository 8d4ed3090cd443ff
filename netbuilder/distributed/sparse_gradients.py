"""The smallest form in which a sparse gradient can travel.

A pooled look-up's gradient has a row for each id, but follows from one row for each bag, with the ids and the
lengths. Those are sent, and the operators that make the gradient run again where they arrive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from operators.core.gradient import GradientSlice
from operators.core.nets import find_argument, writes_of
from operators.proto.caffe2_pb2 import OperatorDef

# For each operator that spreads bags' gradients over their ids, which input those gradients are.
_SPREADERS = {
    "SparseLengthsIndicesInGradientSumGradient": 0,
    "SparseLengthsIndicesInGradientMeanGradient": 0,
    "SparseLengthsIndicesInGradientWeightedSumGradient": 1,
}


@dataclass
class Recipe:
    """Run on every replica's rows of the `sources`, the operators at `positions` give the whole batch's gradient."""

    positions: list[int] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    factors: list[str] = field(default_factory=list)  # the sources that the gradient is proportional to


def _joins_pooled_look_ups(op: OperatorDef) -> bool:
    """Other look-ups' ids may be scalars, which cannot be gathered until they have been joined."""
    is_join = op.type == "Concat" and "_grad_values_concat" in op.output[0]
    return is_join and find_argument(op, "sparse_part") is None


def recipe_of(ops: Sequence[OperatorDef], gradient: GradientSlice) -> Recipe:
    """`ops` end with the backward pass."""
    last_write = {name: position for position, op in enumerate(ops) for name in writes_of(op)}
    recipe, end = Recipe(), last_write.get(str(gradient.values))
    joined = set(map(str, gradient)) if end is not None and _joins_pooled_look_ups(ops[end]) else ()

    def follow(name: str, is_factor: bool) -> None:
        position = last_write.get(name, -1)
        op = ops[position] if position >= 0 else OperatorDef()
        repeatable = all(last_write.get(input, -1) < position for input in op.input)
        if repeatable and name in joined:
            for part in op.input:
                follow(part, is_factor)
            recipe.positions.append(position)
        elif repeatable and op.type in _SPREADERS:
            recipe.positions.append(position)
            recipe.sources += op.input
            recipe.factors.append(op.input[_SPREADERS[op.type]])
        else:
            recipe.sources.append(name)
            recipe.factors += [name] * is_factor

    follow(str(gradient.indices), False)
    follow(str(gradient.values), True)
    return Recipe(sorted(set(recipe.positions)), *(list(dict.fromkeys(x)) for x in (recipe.sources, recipe.factors)))
