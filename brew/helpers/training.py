"""The iteration counter, accuracy and weight decay."""

from typing import Any

from brew.helpers.common import Blob, Blobs
from brew.registry import helper
from netbuilder.graph.operator_defs import DataType, DeviceOption
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.gradient import GradientSlice
from operators.proto.caffe2_pb2 import CPU
from workspace.scope import CurrentNameScope


@helper
def iter(model: ModelHelper, blob_out: Blob, **kwargs: Any) -> BlobReference:
    """A counter on the host, which starts at 0 and grows by one with each run."""
    kwargs.pop("device_option", None)
    on_host = DeviceOption(CPU)
    model.param_init_net.ConstantFill(
        [], blob_out, shape=[1], value=0, dtype=DataType.INT64, device_option=on_host, **kwargs
    )
    return model.net.Iter(blob_out, blob_out, **kwargs)


@helper
def accuracy(model: ModelHelper, blob_in: Blobs, blob_out: Blob, **kwargs: Any) -> BlobReference:
    """The share of [scores, labels] in which the label is among the `top_k` best."""
    top_k = kwargs.get("top_k", 1)
    return model.net.Accuracy(
        blob_in, blob_out, top_k=None if top_k == 1 else top_k, device_option=kwargs.get("device_option")
    )


@helper
def add_weight_decay(model: ModelHelper, weight_decay: float) -> None:
    """Adds `weight_decay * w` to the gradient of each weight in the current name scope. Biases do not decay."""
    if weight_decay <= 0:
        return
    gradients = model.get_param_to_grad(w for w in model.weights if str(w).startswith(CurrentNameScope()))
    if sparse := [str(w) for w, gradient in gradients.items() if isinstance(gradient, GradientSlice)]:
        raise ValueError(f"weight decay is not supported for '{sparse[0]}', whose gradient is sparse")
    decay = model.param_init_net.ConstantFill([], "wd", shape=[1], value=float(weight_decay))
    one = model.param_init_net.ConstantFill([], "ONE", shape=[1], value=1.0)
    for w, gradient in gradients.items():
        model.net.WeightedSum([gradient, one, w, decay], gradient)
