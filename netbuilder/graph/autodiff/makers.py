"""Finds an operator's gradient maker, among them those that scripts register in Caffe2's style."""

from collections.abc import Callable, Sequence
from typing import Any

from operators.core.gradient import Gradient, GradientSlice, Refusal, maker_of
from operators.core.registry import find
from operators.proto.caffe2_pb2 import OperatorDef

# Given an operator and its outputs' gradients, returns new operators and the inputs' gradients.
ScriptMaker = Callable[[OperatorDef, list[Any]], tuple[OperatorDef | Sequence[OperatorDef] | None, Sequence[Any]]]

script_makers: dict[str, ScriptMaker] = {}


def _run_script_maker(maker: ScriptMaker, g: Gradient) -> None:
    made, gradients = maker(g.op, list(g.of_outputs))
    ops = [made] if isinstance(made, OperatorDef) else list(made or ())
    written = {name for op in ops for name in op.output}
    renames: dict[str, str] = {}
    for input, gradient in zip(g.inputs, gradients):
        if isinstance(gradient, GradientSlice):
            indices, values = map(str, gradient)
            if values in written and values not in renames:
                renames[values] = g.values_of(input, indices)
            g.assign(input, GradientSlice(indices, renames.get(values, values)))
        elif gradient is not None:
            name = str(gradient)
            if name in written and name not in renames:
                renames[name] = g.of(input)  # the script's name may belong to another consumer's share
            g.assign(input, renames.get(name, name))
    current: dict[str, str] = {}
    for op in ops:
        op.input[:] = [current.get(name, name) for name in op.input]
        current.update({name: renames[name] for name in op.output if name in renames})
        op.output[:] = [current.get(name, name) for name in op.output]
        op.is_gradient_op = True
    g.ops.extend(ops)


def make_gradient(g: Gradient) -> None:
    if g.op.type in script_makers:
        _run_script_maker(script_makers[g.op.type], g)
    elif g.inputs or find(g.op.type).gradient_maker:
        (maker_of(find(g.op.type)) or Refusal())(g)
