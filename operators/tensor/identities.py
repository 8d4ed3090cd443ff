"""Operators that leave values as they are, and differ in where they put them or in their gradients."""

from operators import Array, Context, Gradient, operator
from operators.core.arrays import to_host
from operators.core.gradient import no_gradient, pass_through
from operators.core.makers import applying
from operators.cuda.runtime import brought_to, current_gpu, gpu_holding

_IN_PLACE = [(0, 0)]


@operator("Copy", transfers=True, any_device=True)
def copy(x: Array, *, context: Context) -> Array:
    """A copy of X, which may be on any device, on the operator's device."""
    return brought_to(x, current_gpu(context.xp))


@operator("CopyOnDeviceLike", transfers=True, any_device=True)
def copy_on_device_like(x: Array, like: Array) -> Array:
    """A copy of X, on the device of the second input."""
    return brought_to(x, gpu_holding(like))


@operator("CopyFromCPUInput", transfers=True, host_inputs=(0,))
def copy_from_cpu_input(x: Array) -> Array:
    """A copy of the host tensor X, on the operator's device."""
    return x


@operator("EnsureCPUOutput", transfers=True, any_device=True, host_outputs=(0,))
def ensure_cpu_output(x: Array) -> Array:
    """A copy of X on the host."""
    return to_host(x)


@copy.gradient
@copy_on_device_like.gradient
@copy_from_cpu_input.gradient
@ensure_cpu_output.gradient
def _(g: Gradient) -> None:
    x = g.inputs[0]
    g.emit(copy_on_device_like, [g.of_output(), g.shape_of(x)], [g.of(x)])


@operator("Alias", views=[(0, 0)])
def alias(x: Array) -> Array:
    """A second name for X's memory: what is written in place through one name shows through the other."""
    return x


alias.gradient(pass_through)


@operator(
    "AliasWithName",
    gradient_maker=pass_through,
    keeps_value=True,
    views=[(0, 0)],
    in_place=_IN_PLACE,
    ignores=("name", "is_backward"),
)
def alias_with_name(x: Array) -> Array:
    """Alias, with a `name` for exporters to read."""
    return x


@operator("StopGradient", keeps_value=True, in_place=_IN_PLACE)
def stop_gradient(x: Array) -> Array:
    """X, with no gradient flowing back."""
    return x


stop_gradient.gradient(no_gradient)


@operator("NegateGradient", keeps_value=True, in_place=_IN_PLACE)
def negate_gradient(x: Array) -> Array:
    """X, with the sign of its gradient reversed."""
    return x


negate_gradient.gradient(applying("Negative"))


@operator("EnsureDense", keeps_value=True, in_place=_IN_PLACE)
def ensure_dense(x: Array) -> Array:
    """X, with a sparse gradient made dense."""
    return x


@ensure_dense.gradient
def _(g: Gradient) -> None:
    (x,), (gradient,) = g.inputs, g.of_outputs
    if gradient is None or isinstance(gradient, str):
        g.assign(x, gradient)
    else:
        g.emit("SparseToDense", [gradient.indices, gradient.values, g.shape_of(x)], [g.of(x)])


@operator("ZeroGradient", outputs=0)
def zero_gradient(x: Array) -> tuple[()]:
    """Does nothing, and gives X a gradient of zeros."""
    return ()


@zero_gradient.gradient
def _(g: Gradient) -> None:
    (x,) = g.inputs
    g.emit("ConstantFill", [g.shape_of(x)], [g.of(x)], value=0.0, dtype_of_input=1)
