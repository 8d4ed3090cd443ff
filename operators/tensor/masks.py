"""Choosing rows by a mask."""

import numpy as np

from operators import Alike, Array, BadInput, Gradient, Mask, operator
from operators.core.arrays import along_rows, describe, namespace, placeholder, to_host
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.makers import choosing, moving


def _check_row_mask(mask: Array, data: Array) -> None:
    check_rank(data, 1, or_more=True)
    check_shape(mask, data.shape[:1])


@operator("BooleanMask", outputs="rows positions?", sized_by=(1,))
def boolean_mask(data: Array, mask: Mask) -> tuple[Array, Array]:
    """The rows where the mask is true, and their positions."""
    _check_row_mask(mask, data)
    positions = np.flatnonzero(mask)
    return data[positions], positions


def _unmasked_shape(mask: Array, dy: Array) -> Array:
    return placeholder(mask.shape + dy.shape[1:], dy.dtype)


@operator("BooleanMaskGradient", shape=_unmasked_shape)
def boolean_mask_gradient(mask: Mask, dy: Array) -> Array:
    """The given rows where the mask is true, and zeros elsewhere."""
    check_rank(mask, 1)
    positions = np.flatnonzero(mask)
    check_shape(dy, positions.shape + dy.shape[1:])
    dx = namespace(dy).zeros(mask.shape + dy.shape[1:], dy.dtype)
    dx[positions] = dy
    return dx


@boolean_mask.gradient
def _(g: Gradient) -> None:
    data, mask = g.inputs
    g.emit(boolean_mask_gradient, [mask, g.of_output()], [g.of(data)])


@operator("BooleanUnmask", shape=lambda mask, values, *_: placeholder(mask.shape, values.dtype))
def boolean_unmask(first_mask: Mask, first_values: Array, *more: Array) -> Array:
    """Merges (mask, values) pairs: each position takes the next value of the first mask that is true there."""
    require(len(more) % 2 == 0, "each mask must be followed by its values")
    xp = namespace(first_mask)
    y, unfilled = xp.empty(first_mask.size, first_values.dtype), xp.ones(first_mask.size, bool)
    for mask, values in zip((first_mask, *more[::2]), (first_values, *more[1::2])):
        require(mask.dtype == bool, f"is {describe(mask)}, but must be a bool tensor", mask)
        require(values.dtype == y.dtype, f"is {values.dtype}, but must be {y.dtype} like the first values", values)
        check_shape(mask, y.shape)
        positions = np.flatnonzero(mask & unfilled)
        check_shape(values, positions.shape)
        y[positions] = values
        unfilled &= ~mask
    if unfilled.any():
        raise BadInput(f"no mask is true at position {to_host(unfilled).argmax()}")
    return y


@boolean_unmask.gradient
def _(g: Gradient) -> None:
    masks, filled, own = g.inputs[::2], g.temporary(g.outputs[0] + "_filled"), g.temporary(g.outputs[0] + "_own")
    g.emit(boolean_mask, [g.of_output(), masks[0]], [g.of(g.inputs[1])])
    for number, (mask, values) in enumerate(zip(masks[1:], g.inputs[3::2])):
        earlier = filled if number else masks[0]
        g.emit("Not", [earlier], [own])
        g.emit("And", [own, mask], [own])
        g.emit(boolean_mask, [g.of_output(), own], [g.of(values)])
        if number < len(masks) - 2:
            g.emit("Or", [earlier, mask], [filled])


@operator("Conditional", gradient_maker=choosing)
def conditional(condition: Mask, if_true: Alike, if_false: Alike) -> Array:
    """Each row from the second input where the condition holds, and from the third where it does not."""
    _check_row_mask(condition, if_true)
    check_shape(if_false, if_true.shape)
    return np.where(along_rows(condition, if_true), if_true, if_false)


@operator("RemoveDataBlocks", gradient_maker=moving(), sized_by=(1,))
def remove_data_blocks(data: Array, indices: Array) -> Array:
    """The data without the rows at `indices`, which may repeat."""
    check_rank(data, 1, or_more=True)
    check_rank(indices, 1)
    if not indices.size:  # of any type, because numpy makes floats of an empty list
        return data
    require(indices.dtype.kind in "iu", f"is {describe(indices)}, but must be an integer tensor", indices)
    check_indices(indices, data.shape[0])
    kept = namespace(data).ones(data.shape[0], bool)
    kept[indices] = False
    return data[kept]
