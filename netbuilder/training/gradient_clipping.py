"""Clips each dense gradient of a net in place, before an optimizer is added."""

from collections.abc import Collection, Mapping
from typing import Any

from netbuilder.graph.analysis import InferBlobDevices
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.modeling.net_modifier import NetModifier
from netbuilder.training.stages import norm_of
from netbuilder.training.state import placed_on
from operators.core.errors import NetError, nearest
from operators.core.gradient import GradientSlice
from operators.proto.caffe2_pb2 import DeviceOption

__all__ = ["GradientClipping"]


class GradientClipping(NetModifier):
    """Clips "by_value" to [clip_min, clip_max], or "by_norm" to `clip_threshold`. Sparse gradients are left alone.

    With `use_parameter_norm` the threshold is relative to the parameter's norm; `compute_norm_ratio` then also
    writes the ratio of the two norms to `<param>_norm_ratio`.
    """

    L1_NORM, L2_NORM = "l1_norm", "l2_norm"
    BY_NORM, BY_VALUE = "by_norm", "by_value"

    def __init__(
        self,
        grad_clip_method: str,
        clip_norm_type: str = L2_NORM,
        clip_threshold: float = 0.1,
        use_parameter_norm: bool = False,
        compute_norm_ratio: bool = False,
        clip_max: float = 1,
        clip_min: float = -1,
        blobs_to_include: Collection[BlobLike] | None = None,
        blobs_to_exclude: Collection[BlobLike] | None = None,
    ) -> None:
        demand(
            grad_clip_method in (self.BY_NORM, self.BY_VALUE), f"clip 'by_norm' or 'by_value', not {grad_clip_method!r}"
        )
        demand(
            clip_norm_type in (self.L1_NORM, self.L2_NORM),
            f"the norm is 'l1_norm' or 'l2_norm', not {clip_norm_type!r}",
        )
        self.grad_clip_method, self.clip_norm_type = grad_clip_method, clip_norm_type
        self.clip_threshold, self.clip_min, self.clip_max = float(clip_threshold), float(clip_min), float(clip_max)
        self.use_parameter_norm, self.compute_norm_ratio = use_parameter_norm, compute_norm_ratio
        self.blobs_to_include, self.blobs_to_exclude = blobs_to_include, blobs_to_exclude

    def modify_net(
        self,
        net: Net,
        init_net: Net | None = None,
        grad_map: Mapping[Any, Any] | None = None,
        blob_to_device: Mapping[str, DeviceOption] | None = None,
        modify_output_record: bool = False,
    ) -> None:
        if grad_map is None:
            raise NetError("GradientClipping needs `grad_map`, such as model.param_to_grad")
        devices = {**InferBlobDevices(net), **(blob_to_device or {})}
        for param, grad in self._chosen(grad_map).items():
            with placed_on(devices.get(str(grad))):
                self._clip(net, param, BlobReference(grad))

    def _chosen(self, grad_map: Mapping[Any, Any]) -> dict[BlobReference, Any]:
        gradients = {BlobReference(param): grad for param, grad in grad_map.items()}
        included = list(gradients if self.blobs_to_include is None else map(BlobReference, self.blobs_to_include))
        for param in included:
            if param not in gradients:
                raise NetError(f"cannot clip '{param}': it has no gradient.{nearest(str(param), map(str, gradients))}")
        excluded = set(map(BlobReference, self.blobs_to_exclude or ()))
        return {p: gradients[p] for p in included if p not in excluded and not isinstance(gradients[p], GradientSlice)}

    def _clip(self, net: Net, param: BlobReference, grad: BlobReference) -> None:
        if self.grad_clip_method == self.BY_VALUE:
            net.Clip(grad, grad, max=self.clip_max, min=self.clip_min)
            return
        p = 2 if self.clip_norm_type == self.L2_NORM else 1
        norms = [norm_of(net, blob, p) for blob in ([grad, param] if self.use_parameter_norm else [grad])]
        if self.use_parameter_norm and self.compute_norm_ratio:
            net.Div(norms, net.NextBlob(f"{param}_norm_ratio"))
        net.ClipTensorByScaling([grad, *norms], grad, threshold=self.clip_threshold)
