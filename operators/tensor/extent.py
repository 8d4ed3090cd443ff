"""How a fill is told the shape of its output."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import DTypeLike

from operators import Array, Ints
from operators.core.arrays import describe, placeholder, to_host
from operators.core.checks import require
from operators.core.gradient import no_gradient
from operators.core.types import Shape


def shape_input(keywords: Mapping[str, Any], count: int) -> tuple[int, ...]:
    """The `sized_by` rule of a fill."""
    return (0,) if keywords["extent"].input_as_shape else ()


# A fill reads only its input's shape, or a shape that the input holds, so the input may be on any device.
FILL: dict[str, Any] = {
    "in_place": [(0, 0)],
    "any_device": True,
    "sized_by": shape_input,
    "gradient_maker": no_gradient,
}


def integers(sizes: Array) -> Ints:
    """The values of an input that lists sizes or positions."""
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu":
        require(False, f"is {describe(sizes)}, but must be a vector of integers", sizes)
    return tuple(to_host(sizes).tolist())


@dataclass(frozen=True)
class Extent:
    """`shape`; or else the first input's shape (its values, with `input_as_shape`) followed by `extra_shape`."""

    shape: Ints = ()
    extra_shape: Ints = ()
    input_as_shape: bool = False

    def of(self, like: Array | None) -> Shape:
        if like is None:
            require(not self.extra_shape, "'extra_shape' extends an input's shape, but there is no input")
            require(not self.input_as_shape, "'input_as_shape' is set, but there is no input")
            return self.shape
        require(not self.shape, "the shape comes from an input or from the argument 'shape', but both are given")
        return (integers(like) if self.input_as_shape else like.shape) + self.extra_shape


@dataclass(frozen=True)
class Block(Extent):
    """With `row_range`, a first row and an end, a fill makes only that part of what it would have made."""

    row_range: Ints = ()

    def whole(self, like: Array | None) -> Shape:
        return super().of(like)

    def rows(self, like: Array | None) -> range:
        shape, given = self.whole(like), self.row_range
        fits = len(given) == 2 and shape and 0 <= given[0] <= given[1] <= shape[0]
        require(fits, f"'row_range' is {list(given)}, but must be a first row and an end within {list(shape)}")
        return range(*given)

    def of(self, like: Array | None) -> Shape:
        return (len(self.rows(like)), *self.whole(like)[1:]) if self.row_range else self.whole(like)


def filled_with(dtype: DTypeLike) -> Callable[..., Array]:
    """The shape rule of a fill that always makes one type."""

    def shape(like: Array | None = None, *_: Array, extent: Extent, **__: Any) -> Array:
        return placeholder(extent.of(like), dtype)

    return shape
