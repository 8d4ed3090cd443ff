"""Operators that report a shape, or change it and leave the elements in their order."""

import math

import numpy as np

from operators import Array, BadInput, Context, Gradient, Index, Ints, operator
from operators.core.arrays import as_matrix, canonical_axis, from_sizes
from operators.core.checks import check_rank, check_size, require
from operators.core.gradient import no_gradient
from operators.core.makers import applying
from operators.core.types import Shape
from operators.tensor.extent import integers

_IN_PLACE = [(0, 0)]


def _resolved(x: Array, wanted: Ints) -> Shape:
    require(
        wanted.count(-1) <= 1 and all(size >= -1 for size in wanted),
        f"the shape {list(wanted)} may hold one -1, and no other negative size",
    )
    if x.size:
        shape = [x.shape[axis] if size == 0 and axis < x.ndim else size for axis, size in enumerate(wanted)]
    else:  # here 0 means 0, as in Caffe2: the gradient could not restore an empty shape otherwise
        shape = list(wanted)
    if -1 in shape:
        shape[shape.index(-1)] = x.size // max(-math.prod(shape), 1)
    if math.prod(shape) != x.size:
        raise BadInput(f"has {x.size} elements, which do not fit the shape {list(wanted)}", x)
    return tuple(shape)


@operator(
    "Reshape",
    outputs="reshaped old_shape",
    results=1,
    in_place=_IN_PLACE,
    sized_by=(1,),
    host_inputs=(1,),
    from_shapes=(1,),
    host_outputs=(1,),
)
def reshape(x: Array, sizes: Index | None = None, *, shape: Ints | None = None) -> tuple[Array, Array]:
    """X in a new shape, and its old one. A size of 0 keeps X's, and -1 takes what is left."""
    if sizes is not None:
        require(shape is None, "the shape comes from an input or from the argument 'shape', but both are given")
        return x.reshape(_resolved(x, integers(sizes))), from_sizes(x.shape, sizes.dtype)
    if shape is None:
        raise BadInput("the new shape is missing: give the argument 'shape' or a second input")
    return x.reshape(_resolved(x, shape)), from_sizes(x.shape, np.int64)


@reshape.gradient
def _(g: Gradient) -> None:
    dy, dx = g.of_output(), g.of(g.inputs[0])
    g.emit(reshape, [dy, g.outputs[1]], [dx, g.temporary(f"_{dx}_dims")], inherit=False)


@operator("ResizeLike")
def resize_like(x: Array, like: Array) -> Array:
    """X in the shape of the second input."""
    check_size(x, like.size)
    return x.reshape(like.shape)


@operator("Flatten")
def flatten(x: Array, *, axis: int = 1) -> Array:
    """X as a matrix whose rows run over the axes before `axis`."""
    return as_matrix(x, axis)


@operator("FlattenToVec")
def flatten_to_vec(x: Array) -> Array:
    """X as a vector."""
    return x.reshape(-1)


@resize_like.gradient
@flatten.gradient
@flatten_to_vec.gradient
def _(g: Gradient) -> None:
    x = g.inputs[0]
    g.emit(resize_like, [g.of_output(), g.shape_of(x)], [g.of(x)])


@operator("ExpandDims", in_place=_IN_PLACE)
def expand_dims(x: Array, *, dims: Ints) -> Array:
    """X with axes of size 1 at the positions `dims` of the result."""
    shape = list(x.shape)
    for axis in sorted(set(dims)):
        require(0 <= axis <= len(shape), f"has {x.ndim} dimensions, so {list(dims)} cannot be its new axes", x)
        shape.insert(axis, 1)
    return x.reshape(shape)


@operator("Squeeze", in_place=_IN_PLACE)
def squeeze(x: Array, *, dims: Ints) -> Array:
    """X without the axes `dims`, which have size 1."""
    for axis in dims:
        require(0 <= axis < x.ndim, f"has {x.ndim} dimensions, so there is no axis {axis}", x)
        require(x.shape[axis] == 1, f"has size {x.shape[axis]} on axis {axis}, but only size 1 can be squeezed", x)
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in dims])


expand_dims.gradient(applying(squeeze))
squeeze.gradient(applying(expand_dims))


@operator("PrependDim", in_place=_IN_PLACE)
def prepend_dim(x: Array, *, dim_size: int) -> Array:
    """X with its first axis cut in two, of which the first has size `dim_size`."""
    check_rank(x, 1, or_more=True)
    require(
        dim_size > 0 and x.shape[0] % dim_size == 0, f"has {x.shape[0]} rows, which are not {dim_size} equal parts", x
    )
    return x.reshape(dim_size, x.shape[0] // dim_size, *x.shape[1:])


@operator("MergeDim", in_place=_IN_PLACE)
def merge_dim(x: Array) -> Array:
    """X with its first two axes made one."""
    check_rank(x, 2, or_more=True)
    return x.reshape(x.shape[0] * x.shape[1], *x.shape[2:])


prepend_dim.gradient(applying(merge_dim))


@operator("Shape", gradient_maker=no_gradient, from_shapes=(0,))
def shape_(x: Array, *, axes: Ints = (), context: Context) -> Array:
    """X's sizes as int64: all of them, or those of `axes`."""
    sizes = [x.shape[canonical_axis(axis, x)] for axis in axes] if axes else x.shape
    return context.xp.asarray(from_sizes(tuple(sizes), np.int64))


@operator("Size", gradient_maker=no_gradient, from_shapes=(0,))
def size_(x: Array, *, context: Context) -> Array:
    """The number of X's elements."""
    return context.xp.full((), x.size, np.int64)


@operator("IsEmpty", gradient_maker=no_gradient, from_shapes=(0,), host_outputs=(0,))
def is_empty(x: Array) -> Array:
    """Whether X has no elements."""
    return np.array(x.size == 0)


@operator("HasElements", gradient_maker=no_gradient, from_shapes=(0,), host_outputs=(0,))
def has_elements(first: Array, *others: Array) -> Array:
    """Whether any input has an element."""
    return np.array(any(x.size for x in (first, *others)))
