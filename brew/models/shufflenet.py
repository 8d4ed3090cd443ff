"""ShuffleNet V2 (Ma et al., 2018), with Caffe2's blob names so that its checkpoints load."""

from typing import Any

import brew
from brew.helpers.common import Blob
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.model_helper import ModelHelper

__all__ = ["OUTPUT_CHANNELS", "ShuffleNetV2Builder", "create_shufflenet"]

# Of the stem, the three stages and the last convolution, by width.
OUTPUT_CHANNELS = {
    "0.5x": [24, 48, 96, 192, 1024],
    "1.0x": [24, 116, 232, 464, 1024],
    "1.5x": [24, 176, 352, 704, 1024],
    "2.0x": [24, 244, 488, 976, 2048],
}
_BASIC_UNITS = (3, 7, 3)


class ShuffleNetV2Builder:
    """Appends units to `prev_blob`. With `detection`, each branch begins with a further depthwise convolution."""

    def __init__(
        self,
        model: ModelHelper,
        data: Blob,
        num_input_channels: int,
        num_labels: int,
        num_groups: int = 2,
        width: str = "1.0x",
        is_test: bool = False,
        detection: bool = False,
        bn_epsilon: float = 1e-5,
    ) -> None:
        if width not in OUTPUT_CHANNELS:
            raise ValueError(f"the width is one of {', '.join(OUTPUT_CHANNELS)}, not {width!r}")
        self.model, self.prev_blob = model, data
        self.num_input_channels, self.num_labels, self.num_groups = num_input_channels, num_labels, num_groups
        self.output_channels = OUTPUT_CHANNELS[width]
        self.is_test, self.detection, self.bn_epsilon = is_test, detection, bn_epsilon

    def create(self) -> None:
        """The whole net, for images of 224 by 224. It leaves the logits in `prev_blob`."""
        model, (channels, *stages, features) = self.model, self.output_channels
        stem = self._conv(self.prev_blob, "stage1_conv", self.num_input_channels, channels, kernel=3, stride=2)
        self.prev_blob = brew.max_pool(model, stem, "stage1_pool", kernel=3, stride=2)
        for stage, (wider, units) in enumerate(zip(stages, _BASIC_UNITS), 2):
            self.add_spatial_ds_unit(f"stage{stage}_stride2", channels, wider)
            channels = wider
            for unit in range(1, units + 1):
                self.add_basic_unit(f"stage{stage}_stride1_repeat{unit}", channels)
        last = brew.conv(model, self.prev_blob, "conv5", channels, features, kernel=1)
        pooled = model.net.AveragePool(last, "avg_pool", kernel=7)
        self.prev_blob = brew.fc(model, pooled, f"last_out_L{self.num_labels}", features, self.num_labels)

    def add_spatial_ds_unit(self, prefix: str, in_channels: int, out_channels: int, stride: int = 2) -> None:
        left = self._entered(self.prev_blob, prefix + "_left", in_channels)
        left = self.add_dwconv3x3_bn(left, prefix + "left_dwconv", in_channels, stride)
        left = self.add_conv1x1_bn(left, prefix + "_left_conv1", in_channels, out_channels // 2)
        self._join(prefix, self._right(self.prev_blob, prefix, in_channels, out_channels // 2, stride), left)

    def add_basic_unit(self, prefix: str, in_channels: int, stride: int = 1) -> None:
        left, right = self.model.net.Split(self.prev_blob, [prefix + "_left", prefix + "_right"])
        self._join(prefix, self._right(right, prefix, in_channels // 2, in_channels // 2, stride), left)

    def _entered(self, blob: Blob, branch: str, channels: int) -> Blob:
        return self.add_detection_unit(blob, branch + "_detection", channels, channels) if self.detection else blob

    def _right(self, blob: Blob, prefix: str, in_channels: int, channels: int, stride: int) -> BlobReference:
        blob = self._entered(blob, prefix + "_right", in_channels)
        blob = self.add_conv1x1_bn(blob, prefix + "_right_conv1", in_channels, channels)
        blob = self.add_dwconv3x3_bn(blob, prefix + "_right_dwconv", channels, stride)
        return self.add_conv1x1_bn(blob, prefix + "_right_conv2", channels, channels)

    def _join(self, prefix: str, right: Blob, left: Blob) -> None:
        joined = brew.concat(self.model, [right, left], prefix + "_concat")
        self.prev_blob = self.model.net.ChannelShuffle(joined, prefix + "_ch_shuffle", group=self.num_groups, kernel=1)

    def _conv(self, blob: Blob, name: str, in_channels: int, out_channels: int, **arguments: Any) -> BlobReference:
        return brew.conv(self.model, blob, name, in_channels, out_channels, weight_init=("MSRAFill", {}), **arguments)

    def _normalised(self, blob: Blob, name: str, channels: int) -> BlobReference:
        return brew.spatial_bn(self.model, blob, name + "_bn", channels, epsilon=self.bn_epsilon, is_test=self.is_test)

    def add_detection_unit(
        self, prev_blob: Blob, prefix: str, in_channels: int, out_channels: int, kernel: int = 3, pad: int = 1
    ) -> BlobReference:
        window = {"kernel": kernel, "pad": pad, "group": in_channels}
        return self._normalised(
            self._conv(prev_blob, prefix + "_conv", in_channels, out_channels, **window), prefix, out_channels
        )

    def add_conv1x1_bn(self, prev_blob: Blob, blob: str, in_channels: int, out_channels: int) -> BlobReference:
        result = self._normalised(self._conv(prev_blob, blob, in_channels, out_channels, kernel=1), blob, out_channels)
        return brew.relu(self.model, result, result)

    def add_dwconv3x3_bn(self, prev_blob: Blob, blob: str, channels: int, stride: int) -> BlobReference:
        window = {"kernel": 3, "stride": stride, "pad": 1, "group": channels}
        return self._normalised(self._conv(prev_blob, blob, channels, channels, **window), blob, channels)


def create_shufflenet(
    model: ModelHelper,
    data: Blob,
    num_input_channels: int,
    num_labels: int,
    label: Blob | None = None,
    is_test: bool = False,
    no_loss: bool = False,
) -> Any:
    """The softmax and the loss if there is a `label`, and otherwise the logits."""
    builder = ShuffleNetV2Builder(model, data, num_input_channels, num_labels, is_test=is_test)
    builder.create()
    if no_loss or label is None:
        return builder.prev_blob
    return model.net.SoftmaxWithLoss([builder.prev_blob, label], ["softmax", "loss"])
