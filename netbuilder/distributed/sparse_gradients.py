"""The smallest form in which a sparse gradient can travel.

A pooled look-up's gradient has a row for each id, but follows from one row for each bag, with the ids and the
lengths. Those are sent, and the operators that make the gradient run again where they arrive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from operators.core.gradient import GradientSlice
from operators.core.nets import argument, device_of, make_op, put_argument, writes_of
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


def _is_join(op: OperatorDef) -> bool:
    """Whether the backward pass joins the gradients of a table's look-ups here."""
    return op.type == "Concat" and any(f"_grad_{part}_concat" in op.output[0] for part in GradientSlice._fields)


def _flattened(join: OperatorDef, position: int, inputs: Sequence[str], part: str) -> OperatorDef:
    """Makes a flat form of one of a join's inputs, and has the join read that."""
    name = join.input[position] = join.output[0].replace("_concat", f"_part_{position}")
    return make_op("Concat", inputs, [name, name + "_split"], device_of(join), axis=0, sparse_part=part)


def with_flat_parts(ops: Sequence[OperatorDef]) -> list[OperatorDef]:
    """Makes vectors of each look-up's ids before they are joined, so that each look-up can travel by itself.

    Its rows then arrive in the order of one whole batch, which matters to an optimizer that takes repeats in turn.
    """
    result: list[OperatorDef] = []
    flat: set[str] = set()
    for op in ops:
        if _is_join(op) and argument(op, "sparse_part") == b"values":
            of_ids, count = result.pop(), len(op.input) // 2
            for i, (values, ids) in enumerate(zip(op.input[:count], op.input[count:])):
                if values not in flat:
                    result += [_flattened(of_ids, i, [ids], "indices"), _flattened(op, i, [values, ids], "values")]
            del op.input[count:]
            put_argument(op, "sparse_part", None)
            result.append(of_ids)
        flat.difference_update(op.output)
        if op.type in _SPREADERS or _is_join(op):
            flat.update(op.output)
        result.append(op)
    return result


def recipe_of(ops: Sequence[OperatorDef], gradient: GradientSlice) -> Recipe:
    """`ops` end with the backward pass, and are from `with_flat_parts`."""
    last_write = {name: position for position, op in enumerate(ops) for name in writes_of(op)}
    recipe = Recipe()

    def follow(name: str, is_factor: bool) -> None:
        position = last_write.get(name, -1)
        op = ops[position] if position >= 0 else OperatorDef()
        repeatable = all(last_write.get(input, -1) < position for input in op.input)
        if repeatable and _is_join(op):
            for part in op.input:
                follow(part, is_factor)
            recipe.positions.append(position)
        elif repeatable and op.type in _SPREADERS:
            recipe.positions.append(position)
            recipe.sources += op.input
            recipe.factors.append(op.input[_SPREADERS[op.type]])
        else:
            recipe.sources.append(name)
            if is_factor:
                recipe.factors.append(name)

    follow(str(gradient.indices), False)
    follow(str(gradient.values), True)
    return Recipe(sorted(set(recipe.positions)), *(list(dict.fromkeys(x)) for x in (recipe.sources, recipe.factors)))
