"""Activations and dropout."""

from typing import Any

from brew.helpers.common import Blob, constant, unless_default, with_engine
from brew.registry import helper
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.initializers import Fill, update_initializer
from netbuilder.modeling.model_helper import ModelHelper


@helper
def relu(
    model: ModelHelper, blob_in: Blob, blob_out: Blob, use_cudnn: bool = False, order: str = "NCHW", **kwargs: Any
) -> BlobReference:
    return model.net.Relu(blob_in, blob_out, order=order, **with_engine(kwargs, "CUDNN", use_cudnn))


@helper
def tanh(
    model: ModelHelper, blob_in: Blob, blob_out: Blob, use_cudnn: bool = False, order: str = "NCHW", **kwargs: Any
) -> BlobReference:
    return model.net.Tanh(blob_in, blob_out, order=order, **with_engine(kwargs, "CUDNN", use_cudnn))


@helper
def gelu(model: ModelHelper, blob_in: Blob, blob_out: Blob, fast_gelu: bool = False) -> BlobReference:
    """x Φ(x), or with `fast_gelu` its approximation by tanh."""
    return model.net.Gelu(blob_in, blob_out, fast_gelu=fast_gelu or None)


@helper
def prelu(
    model: ModelHelper,
    blob_in: Blob,
    blob_out: Blob,
    num_channels: int = 1,
    slope_init: Fill | None = None,
    **kwargs: Any,
) -> BlobReference:
    """A leaky ReLU with the learned slope `<out>_slope`: one in all, or one for each channel."""
    slope = model.create_param(
        blob_out + "_slope", [num_channels], update_initializer(None, slope_init, constant(0.25))
    )
    order = unless_default(kwargs.get("order", "NCHW"))
    return model.net.PRelu([blob_in, slope], blob_out, order=order, device_option=kwargs.get("device_option"))


@helper
def softmax(
    model: ModelHelper, blob_in: Blob, blob_out: Blob | None = None, use_cudnn: bool = False, **kwargs: Any
) -> BlobReference:
    return model.net.Softmax(blob_in, blob_out, **with_engine(kwargs, "CUDNN", use_cudnn))


@helper
def dropout(model: ModelHelper, blob_in: Blob, blob_out: Blob, use_cudnn: bool = False, **kwargs: Any) -> BlobReference:
    """Zeroes a `ratio` of the elements, unless `is_test` (which must be given) is true."""
    if "is_test" not in kwargs:
        raise AssertionError("brew.dropout needs is_test: false for training, true for prediction")
    kwargs["engine"] = "CUDNN" if use_cudnn else "DEFAULT"
    return model.net.Dropout(blob_in, [blob_out, "_" + blob_out + "_mask"], **kwargs)[0]
