"""Copies between the host and a GPU. Copy itself, which crosses between any two devices, is a tensor operator."""

from operators import Array, Context, Gradient, GradientSlice, Operator, operator
from operators.core.checks import require
from operators.cuda.runtime import copy_to, current_gpu


def _without_moving(x: Array, **_: Context) -> Array:
    return x


@operator("CopyCPUToGPU", transfers=True, any_device=True, shape=_without_moving)
def copy_cpu_to_gpu(x: Array, *, context: Context) -> Array:
    """A copy of a host tensor on the operator's GPU."""
    gpu = current_gpu(context.xp)
    require(gpu is not None, "it has no GPU to copy to: add it under a GPU's DeviceScope")
    return copy_to(x, gpu)


@operator("CopyGPUToCPU", transfers=True, any_device=True, host_outputs=(0,), shape=_without_moving)
def copy_gpu_to_cpu(x: Array) -> Array:
    """A copy of a GPU's tensor on the host."""
    return copy_to(x, None)


def _copy_back(g: Gradient, back: Operator) -> None:
    (x,), (gradient,) = g.inputs, g.of_outputs
    if isinstance(gradient, GradientSlice):
        indices = g.temporary(f"{x}_grad_indices")
        g.emit(back, [gradient.indices], [indices])
        g.emit(back, [gradient.values], [g.values_of(x, indices)])
    else:
        g.emit(back, [g.of_output()], [g.of(x)])


copy_cpu_to_gpu.gradient(lambda g: _copy_back(g, copy_gpu_to_cpu))
copy_gpu_to_cpu.gradient(lambda g: _copy_back(g, copy_cpu_to_gpu))
