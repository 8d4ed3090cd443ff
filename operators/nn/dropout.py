"""Dropout."""

import numpy as np

from operators import Array, BadInput, Context, Gradient, Mask, NetError, Real, operator
from operators.core.arrays import is_on_gpu, namespace, placeholder
from operators.core.checks import require
from operators.math.declare import IN_PLACE
from operators.math.functions import reshaped
from operators.tensor import twister

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIXING = (30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB))


def _check_ratio(ratio: float) -> None:
    require(0 <= ratio < 1, f"the argument 'ratio' is {ratio:g}, but must be at least 0 and less than 1")


def _thinned(x: Array, mask: Array, ratio: float) -> Array:
    return x * (1 / (1 - ratio)) * mask


def _hashed(x: Array, probability: float, context: Context) -> Array:
    """The twister is serial, so on a GPU it gives only a seed. Each element takes its own number of that SplitMix64."""
    seed = twister.drawn(context, (), np.int64, twister.whole, -(2**63), 2**63 - 1).astype(np.uint64)
    z = namespace(x).arange(x.size).astype(np.uint64) * _GOLDEN_GAMMA + seed
    for shift, factor in _MIXING:
        z = (z ^ z >> shift) * factor
    return ((z ^ z >> 31) >> 11 < np.uint64(probability * 2**53)).reshape(x.shape)


def _shape(x: Array, *, ratio: float, is_test: bool, context: Context) -> tuple[Array, Array]:
    return x, placeholder(x.shape, bool)


@operator("Dropout", outputs="thinned mask?", results=1, in_place=IN_PLACE, shape=_shape)
def dropout(x: Real, *, ratio: float = 0.5, is_test: bool, context: Context) -> tuple[Array, Array | None]:
    """Zeroes a random share `ratio` of X and scales up the rest; the mask says what stays. With `is_test`, Y = X."""
    _check_ratio(ratio)
    if is_test:
        return x, namespace(x).ones(x.shape, bool) if len(context.outputs) > 1 else None
    mask = (
        _hashed(x, 1 - ratio, context)
        if is_on_gpu(x)
        else twister.drawn(context, x.shape, bool, twister.chance, 1 - ratio)
    )
    return _thinned(x, mask, ratio), mask


@operator("DropoutGrad", in_place=IN_PLACE)
def dropout_gradient(dy: Real, mask: Mask | None = None, *, ratio: float = 0.5, is_test: bool = False) -> Array:
    """The gradient of Dropout."""
    _check_ratio(ratio)
    if is_test:
        return dy
    if mask is None:
        raise BadInput("it needs Dropout's mask as its second input, unless is_test=1")
    return _thinned(dy, reshaped(mask, dy.shape), ratio)


@dropout.gradient
def _(g: Gradient) -> None:
    masks = [] if g.settings["is_test"] else g.outputs[1:]
    if not (masks or g.settings["is_test"]):
        raise NetError(f"the gradient of Dropout -> '{g.outputs[0]}' needs its mask: give it a second output")
    g.emit(dropout_gradient, [g.of_output(), *masks], [g.of(g.inputs[0])])
