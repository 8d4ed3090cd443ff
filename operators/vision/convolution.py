"""Convolution in any number of dimensions."""

from typing import Any

from operators import Array, Context, Gradient, Operator, Real, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.core.image_layout import all_but_channels, channels_first, image_shape, in_order, per_channel
from operators.core.registry import GradientMaker
from operators.vision.filtering import convolve, input_gradient, weight_gradient
from operators.vision.window import Geometry, Window

RANK_SUFFIXES = ("", "1D", "2D", "3D")
# Advice to cuDNN and NNPACK, and what only the gradient reads.
ENGINE_HINTS = (
    "algo",
    "convolution_transform_strategy",
    "cudnn_state",
    "deterministic",
    "force_algo",
    "force_algo_dgrad",
    "force_algo_fwd",
    "force_algo_wgrad",
    "no_bias",
    "no_gradient_to_input",
    "shared_buffer",
)


def check_groups(count: int, what: str, group: int, subject: Array) -> None:
    require(group > 0, f"the argument 'group' is {group}, but must be at least 1")
    require(count % group == 0, f"has {count} {what}, which do not divide into {group} groups", subject)


def check_ranks_agree(x: Array, w: Array, window: Window, *, per_position: bool = False) -> None:
    """The image is blamed, unless the weights suit no image or `kernels` has shown the image to be right."""
    copies = 1 + per_position  # such weights have the image's axes twice
    axes, spare = divmod(w.ndim - 2, copies)
    if axes > 0 and not spare and not window.kernels:
        require(x.ndim == axes + 2, f"has {x.ndim} dimensions, but the weights take {axes + 2}", x)
    check_rank(w, copies * len(window.size_of(x)) + 2)


def conv_geometry(x: Array, w: Array, b: Array | None, window: Window, group: int) -> Geometry:
    """Checks a convolution's operands, by their shapes alone."""
    check_ranks_agree(x, w, window)
    channels, (filters, depth, *kernel) = (
        channels_first(x, window.order).shape[1],
        channels_first(w, window.order).shape,
    )
    check_groups(filters, "filters", group, w)
    require(channels == depth * group, f"has {channels} channels, but the weights take {depth * group}", x)
    if b is not None:
        check_shape(b, (filters,))
    return window.resolve(x, tuple(kernel))


def gradient_outputs(dw: Array, db: Array, dx: Any, no_bias: bool) -> tuple[Any, ...]:
    return (dw, dx) if no_bias else (dw, db, dx)


def wants_input_gradient(context: Context, no_bias: bool) -> bool:
    return len(context.outputs) > (1 if no_bias else 2)


def filter_gradient(backward: Operator) -> GradientMaker:
    """The maker of an operator whose inputs are X, some parameters and an optional bias."""
    count = backward.schema.min_inputs - 1

    def maker(g: Gradient) -> None:
        x, *parameters = g.inputs
        to_input = not any(argument.name == "no_gradient_to_input" and argument.i for argument in g.op.arg)
        outputs = [g.of(blob) for blob in parameters + [x] * to_input]
        g.emit(backward, [*g.inputs[:count], g.of_output()], outputs, no_bias=1 if len(g.inputs) == count else None)

    return maker


def _conv_shape(x: Array, w: Array, b: Array | None = None, *, window: Window, group: int = 1) -> Array:
    size = conv_geometry(x, w, b, window, group).output
    return placeholder(image_shape(len(x), len(w), size, window.order), x.dtype)


def _conv(x: Real, w: Real, b: Real | None = None, *, window: Window, group: int = 1) -> Array:
    """Slides the filters W over X and adds the bias. With groups, each filter sees one group's channels."""
    geometry = conv_geometry(x, w, b, window, group)
    y = convolve(channels_first(x, window.order), channels_first(w, window.order), geometry, group)
    if b is not None:
        y += per_channel(b, y)
    return in_order(y, window.order)


def _conv_gradient_shape(x: Array, w: Array, dy: Array, *, no_bias: bool, **_: Any) -> tuple[Array, ...]:
    return gradient_outputs(w, placeholder((len(w),), w.dtype), x, no_bias)


def _conv_gradient(
    x: Real, w: Real, dy: Real, *, window: Window, group: int = 1, no_bias: bool = False, context: Context
) -> tuple[Array, ...]:
    """The gradients of W, of the bias unless `no_bias`, and of X."""
    geometry, order = conv_geometry(x, w, None, window, group), window.order
    check_shape(dy, image_shape(x.shape[0], w.shape[0], geometry.output, order))
    x, w, dy = (channels_first(operand, order) for operand in (x, w, dy))
    dw = in_order(weight_gradient(x, dy, geometry, group), order)
    dx = in_order(input_gradient(dy, w, geometry, group), order) if wants_input_gradient(context, no_bias) else None
    return gradient_outputs(dw, dy.sum(all_but_channels(dy)), dx, no_bias)


def _declare(name: str) -> Operator:
    forward = operator(name, shape=_conv_shape, ignores=ENGINE_HINTS)(_conv)
    backward = operator(name + "Gradient", outputs=(1, 3), shape=_conv_gradient_shape, ignores=ENGINE_HINTS)
    forward.gradient(filter_gradient(backward(_conv_gradient)))
    return forward


conv, conv_1d, conv_2d, conv_3d = (_declare("Conv" + suffix) for suffix in RANK_SUFFIXES)
