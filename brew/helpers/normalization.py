"""Normalization layers. A scale counts as a weight, so weight decay applies to it."""

from collections.abc import Sequence
from typing import Any

from brew.helpers.common import Blob, InitializerClass, bias, computed, constant, unless_default, weight
from brew.registry import helper
from netbuilder.graph.operator_defs import IsGPUDeviceType
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.model_helper import ModelHelper
from workspace.scope import CurrentDeviceScope


def _scale_and_shift(
    model: ModelHelper,
    out: Blob,
    channels: int,
    values: tuple[float, float] = (1, 0),
    kinds: tuple[InitializerClass, InitializerClass] = (None, None),
) -> list[BlobReference]:
    scale = weight(model, out + "_s", [channels], constant(values[0]), kinds[0])
    return [scale, bias(model, out + "_b", [channels], constant(values[1]), kinds[1])]


def _running_statistics(
    model: ModelHelper, out: Blob, channels: int, mean_kind: InitializerClass, variance_kind: InitializerClass
) -> list[BlobReference]:
    return [
        computed(model, out + "_rm", channels, 0, mean_kind),
        computed(model, out + "_riv", channels, 1, variance_kind),
    ]


@helper
def spatial_bn(
    model: ModelHelper,
    blob_in: Blob,
    blob_out: Blob | None,
    dim_in: int,
    init_scale: float = 1.0,
    init_bias: float = 0.0,
    ScaleInitializer: InitializerClass = None,
    BiasInitializer: InitializerClass = None,
    RunningMeanInitializer: InitializerClass = None,
    RunningVarianceInitializer: InitializerClass = None,
    order: str = "NCHW",
    **kwargs: Any,
) -> BlobReference:
    """Batch normalization, with the parameters `<out>_s` and `<out>_b`, and the running `<out>_rm` and `<out>_riv`."""
    out = blob_out or model.net.NextName()
    learned = _scale_and_shift(model, out, dim_in, (init_scale, init_bias), (ScaleInitializer, BiasInitializer))
    running = _running_statistics(model, out, dim_in, RunningMeanInitializer, RunningVarianceInitializer)
    inputs = [blob_in, *learned, *running]
    if kwargs.get("is_test"):
        return model.net.SpatialBN(inputs, out, order=order, **kwargs)
    return model.net.SpatialBN(inputs, [out, *running, out + "_sm", out + "_siv"], order=order, **kwargs)[0]


@helper
def spatial_gn(
    model: ModelHelper,
    blob_in: Blob,
    blob_out: Blob | None,
    dim_in: int,
    init_scale: float = 1.0,
    init_bias: float = 0.0,
    ScaleInitializer: InitializerClass = None,
    BiasInitializer: InitializerClass = None,
    RunningMeanInitializer: InitializerClass = None,
    RunningVarianceInitializer: InitializerClass = None,
    order: str = "NCHW",
    **kwargs: Any,
) -> BlobReference:
    """Group normalization over `group` groups of channels. It keeps no running statistics."""
    out = blob_out or model.net.NextName()
    learned = _scale_and_shift(model, out, dim_in, (init_scale, init_bias), (ScaleInitializer, BiasInitializer))
    outputs = [out, out + "_mean", out + "_std"]
    return model.net.GroupNorm([blob_in, *learned], outputs, order=unless_default(order), **kwargs)[0]


@helper
def instance_norm(
    model: ModelHelper, blob_in: Blob, blob_out: Blob | None, dim_in: int, order: str = "NCHW", **kwargs: Any
) -> BlobReference:
    """Normalizes each channel of each image on its own."""
    out = blob_out or model.net.NextName()
    inputs = [blob_in, *_scale_and_shift(model, out, dim_in)]
    if kwargs.get("is_test"):
        return model.net.InstanceNorm(inputs, out, order=order, **kwargs)
    return model.net.InstanceNorm(inputs, [out, out + "_sm", out + "_siv"], order=order, **kwargs)[0]


@helper
def layer_norm(
    model: ModelHelper,
    blob_in: Blob,
    blob_out: Blob,
    dim_in: int | Sequence[int],
    axis: int = 1,
    epsilon: float = 1e-4,
    initial_scale: float = 1.0,
    initial_bias: float = 0.0,
) -> tuple[BlobReference, BlobReference, BlobReference]:
    """Normalizes the dimensions from `axis` on, of shape `dim_in`. Returns the result, the mean and the deviation."""
    shape = dim_in if isinstance(dim_in, Sequence) else [dim_in]
    scale = weight(model, blob_out + "_scale", shape, constant(initial_scale))
    shift = bias(model, blob_out + "_bias", shape, constant(initial_bias))
    outputs = [blob_out, blob_out + "_mean", blob_out + "_std"]
    return model.net.LayerNorm([blob_in, scale, shift], outputs, axis=axis, epsilon=epsilon, elementwise_affine=True)


@helper
def moments_with_running_stats(
    model: ModelHelper,
    blob_in: Blob,
    blob_out: Blob | None,
    dim_in: int,
    RunningMeanInitializer: InitializerClass = None,
    RunningVarianceInitializer: InitializerClass = None,
    order: str = "NCHW",
    **kwargs: Any,
) -> tuple[BlobReference, BlobReference]:
    """Each channel's mean and variance. The running statistics are created, and left for the caller to update."""
    out = blob_out or model.net.NextName()
    _running_statistics(model, out, dim_in, RunningMeanInitializer, RunningVarianceInitializer)
    axes = [0, 2, 3] if order == "NCHW" else [0, 1, 2]
    return model.net.Moments(blob_in, [out + "_sm", out + "_sv"], axes=axes, order=order, keepdims=False, **kwargs)


@helper
def lrn(
    model: ModelHelper, blob_in: Blob, blob_out: Blob, order: str = "NCHW", use_cudnn: bool = False, **kwargs: Any
) -> BlobReference:
    """Local response normalization across `size` neighbouring channels."""
    device = kwargs.get("device_option", CurrentDeviceScope())
    if use_cudnn and device is not None and IsGPUDeviceType(device.device_type):
        kwargs["engine"] = "CUDNN"
        return model.net.LRN(blob_in, blob_out, order=order, **kwargs)
    return model.net.LRN(blob_in, [blob_out, "_" + blob_out + "_scale"], order=order, **kwargs)[0]
