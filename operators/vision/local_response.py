"""Local response normalisation, across neighbouring channels."""

from dataclasses import dataclass

import numpy as np

from operators import Array, Gradient, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import check_shape, require
from operators.core.image_layout import channels_first, in_order, shape_of_first


@dataclass(frozen=True)
class Response:
    size: int
    alpha: float
    beta: float
    bias: float = 1.0
    order: str = "NCHW"

    def neighbour_sums(self, x: Array, mirrored: bool = False) -> Array:
        """An even `size` reaches one channel further up than down, or the reverse if `mirrored`."""
        require(self.size > 0, f"the argument 'size' is {self.size}, but must be at least 1")
        down, up = sorted(((self.size - 1) // 2, self.size // 2), reverse=mirrored)
        x = channels_first(x, self.order)
        channels = x.shape[1]
        down, up = (min(reach, max(channels - 1, 0)) for reach in (down, up))
        padded = namespace(x).zeros((x.shape[0], down + channels + up, *x.shape[2:]), x.dtype)
        padded[:, down : down + channels] = x
        sums = padded[:, :channels].copy()
        for start in range(1, down + up + 1):
            sums += padded[:, start : start + channels]
        return in_order(sums, self.order)

    def scale(self, x: Array) -> Array:
        return self.neighbour_sums(np.square(x)) * (self.alpha / self.size) + self.bias


@operator("LRN", outputs="normalised scale?", results=1, shape=lambda x, **_: (x, x))
def lrn(x: Real, *, response: Response) -> tuple[Array, Array]:
    """X / scale^beta, where the scale is bias + alpha * the mean square over `size` channels. Also gives the scale."""
    scale = response.scale(x)
    return x * scale**-response.beta, scale


@operator("LRNGradient", shape=shape_of_first)
def lrn_gradient(x: Real, y: Real, dy: Real, *, response: Response) -> Array:
    """The gradient of X."""
    check_shape(y, x.shape)
    check_shape(dy, x.shape)
    scale, rate = response.scale(x), 2 * response.alpha * response.beta / response.size
    return dy * scale**-response.beta - rate * x * response.neighbour_sums(dy * y / scale, mirrored=True)


@lrn.gradient
def _(g: Gradient) -> None:
    g.refuse_by_products()
    g.emit(lrn_gradient, [g.inputs[0], g.outputs[0], g.of_output()], [g.of(g.inputs[0])])
