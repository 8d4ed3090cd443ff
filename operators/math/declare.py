"""Constructors for operators whose gradient is one operator, `<Name>Gradient`."""

import functools
import inspect
from collections.abc import Callable
from itertools import compress
from typing import Any

from operators import Array, Gradient, Operator, Real, operator
from operators.core.checks import check_shape
from operators.core.registry import Kernel

IN_PLACE = ((0, 0),)


def _input_names(kernel: Kernel) -> list[str]:
    return [name for name, p in inspect.signature(kernel).parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]


def gradient_of(forward: Operator, outputs: int = 1, **traits: Any) -> Callable[[Kernel], Operator]:
    """Declares the decorated kernel as `<Name>Gradient`, with the maker that emits it.

    The kernel's parameters say what it reads: an input by its name in the forward kernel, the output as `y`, and the
    output's gradient as `dy`. It returns the gradients of the first `outputs` inputs. Those of the other inputs
    that are floats are withheld.
    """

    def declare(kernel: Kernel) -> Operator:
        kernel.__doc__ = kernel.__doc__ or f"The gradient of {forward.name}."
        backward = operator(forward.name + "Gradient", outputs=outputs, ignores=forward.ignores, **traits)(kernel)
        input_names = functools.cache(_input_names)

        @forward.gradient
        def _(g: Gradient) -> None:
            blobs = dict(zip(input_names(forward.kernel), g.inputs), y=g.outputs[0], dy=g.of_output())
            reads = [blobs[name] for name in input_names(kernel) if name in blobs]
            g.emit(backward, reads, [g.of(input) for input in g.inputs[:outputs]])
            floats = [accepts is not None and accepts.kinds == "f" for accepts in forward.schema.inputs]
            g.withhold(*compress(g.inputs[outputs:], floats[outputs:]))

        return backward

    return declare


def elementwise_gradient_of(forward: Operator) -> Callable[[Kernel], Operator]:
    """`gradient_of` for a kernel whose inputs all have one shape. Its result may overwrite `dy`."""

    def declare(kernel: Kernel) -> Operator:
        @functools.wraps(kernel)
        def checked(*arrays: Array, **keywords: Any) -> Array:
            check_same_shape(*arrays)
            return kernel(*arrays, **keywords)

        return gradient_of(forward, in_place=[(_input_names(kernel).index("dy"), 0)])(checked)

    return declare


def unary(
    name: str,
    formula: str,
    function: Callable[[Array], Array],
    gradient: Kernel | None = None,
    *,
    takes: Any = Real,
    in_place: bool = False,
    flat: bool = False,
) -> Operator:
    """An elementwise operator without arguments. `gradient` names its parameters as `gradient_of` asks."""

    def kernel(x: takes) -> Array:
        return function(x)

    kernel.__doc__ = f"Y = {formula}, element by element."
    forward = operator(name, in_place=IN_PLACE if in_place else (), flat=flat)(kernel)
    if gradient is not None:
        gradient.__annotations__ = dict.fromkeys(_input_names(gradient), takes)
        elementwise_gradient_of(forward)(gradient)
    return forward


def check_same_shape(first: Array, *others: Array) -> None:
    for other in others:
        check_shape(other, first.shape)
