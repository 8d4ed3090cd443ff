"""GradientRegistry: differentiation as Caffe2's scripts call it."""

from collections.abc import Callable, MutableSequence, Sequence
from typing import Any

from netbuilder.graph.autodiff.backward import copy_needed, differentiate, gradient_of, seeds_of
from netbuilder.graph.autodiff.makers import ScriptMaker, script_makers
from netbuilder.graph.autodiff.naming import GradientNames
from netbuilder.graph.autodiff.results import Gradients
from operators.proto.caffe2_pb2 import OperatorDef


class GradientRegistry:
    @classmethod
    def RegisterGradient(cls, op_type: str) -> Callable[[ScriptMaker], ScriptMaker]:
        """Decorates `maker(op, output_gradients) -> (operators, input_gradients)`."""

        def register(maker: ScriptMaker) -> ScriptMaker:
            script_makers[op_type] = maker
            return maker

        return register

    @classmethod
    def GetGradientForOp(cls, op: OperatorDef, g_output: Sequence[Any]) -> tuple[list[OperatorDef], list[Any]]:
        """The operators that compute one operator's gradient, and the gradient of each of its inputs."""
        incoming = list(seeds_of(dict(enumerate(g_output))).values())
        g = gradient_of(op, incoming, GradientNames(()))
        for blob in g.copies:
            raise copy_needed(op, blob)
        return g.ops, g.of_inputs

    @classmethod
    def GetBackwardPass(
        cls, operators: Sequence[OperatorDef], ys: Any, ys_generate_gradient: bool = False
    ) -> tuple[list[OperatorDef], dict[Any, Any]]:
        """The backward operators, and each blob's gradient. `operators` gains a Copy before an in-place Mul."""
        backward = differentiate(list(operators), seeds_of(ys))
        if isinstance(operators, MutableSequence):
            backward.add_copies(operators)
        else:
            backward.refuse_copies()
        return backward.ops, Gradients(backward.gradients, backward.withheld)
