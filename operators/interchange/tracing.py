"""The gradient that all operators which only move elements share: number the elements, and move the numbers."""

import numpy as np

from operators import Array, Index, Operator, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_indices, check_shape
from operators.core.makers import moving
from operators.core.primitives import segment_sum


@operator("ONNXNumberElements")
def number_elements(x: Array) -> Array:
    """1, 2, 3, ... in the shape of X. That leaves 0 for padding."""
    return namespace(x).arange(1, x.size + 1, dtype=np.int64).reshape(x.shape)


@operator("ONNXReturnElements", shape=lambda dy, numbers, x: placeholder(x.shape, dy.dtype))
def return_elements(dy: Real, numbers: Index, x: Array) -> Array:
    """Adds each gradient to the element of X that has its number."""
    check_shape(numbers, dy.shape)
    check_indices(numbers, x.size + 1, "numbers")
    return segment_sum(dy.ravel(), numbers.ravel(), x.size + 1)[1:].reshape(x.shape)


def moves_elements(forward: Operator, inputs: int | None = None) -> Operator:
    """Gives its first input a gradient. Only the first `inputs` inputs decide where elements go."""
    forward.gradient(moving(inputs=inputs))
    return forward
