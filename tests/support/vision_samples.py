"""Differentiable operators with awkward arguments, for the tests that need no recorded result."""

from typing import NamedTuple

import numpy as np

from netbuilder import core

UPRIGHT = np.array([[0, 0.3, 0.6, 4.2, 3.1], [1, -2.5, 1.2, 9.4, 7.7], [1, 2.1, 2.2, 2.4, 2.9], [0, 20, 20, 30, 30]])
ROTATED = np.array([[1, 2.3, 2.1, 4.2, 3.1, 33], [0, 1.2, 3.3, 7.4, 1.7, -80]])


class Sample(NamedTuple):
    kind: str
    inputs: list  # a shape stands for random values, and an array for an input that has no gradient
    arguments: dict
    outputs: int = 1
    batched: tuple = ("x0",)  # the inputs that are empty in an empty batch

    def operator(self, device=None):
        inputs, outputs = [f"x{i}" for i in range(len(self.inputs))], [f"y{i}" for i in range(self.outputs)]
        return core.CreateOperator(self.kind, inputs, outputs, device_option=device, **self.arguments)

    def feeds(self, dtype=np.float64):
        rng = np.random.default_rng(0)
        values = (rng.standard_normal(given) if isinstance(given, tuple) else given for given in self.inputs)
        return {f"x{i}": value.astype(dtype) if value.dtype.kind == "f" else value for i, value in enumerate(values)}

    def differentiable(self):
        return [f"x{i}" for i, given in enumerate(self.inputs) if isinstance(given, tuple)]


NHWC = {"order": "NHWC"}
BINS = {"pooled_h": 2, "pooled_w": 3}
SAMPLES = [
    Sample("Conv", [(2, 6, 5, 4), (6, 2, 3, 2), (6,)], dict(NHWC, kernels=[2, 3], group=2, dilation=2, pad=1)),
    Sample(
        "Conv3D", [(2, 2, 4, 3, 4), (2, 1, 2, 2, 2)], {"kernels": [2, 2, 2], "group": 2, "stride": 2, "legacy_pad": 2}
    ),
    Sample(
        "ConvTranspose", [(2, 4, 3, 2), (4, 3, 3, 3), (6,)], {"kernel": 3, "stride": 2, "adj": 1, "pad": 1, "group": 2}
    ),
    Sample("ConvTranspose", [(2, 3, 2), (2, 2, 3)], dict(NHWC, kernels=[2], strides=[3], dilations=[2])),
    Sample("LC", [(2, 4, 3, 4), (3, 2, 6, 2, 2, 2), (3, 2, 6)], dict(NHWC, kernel=2, stride=2, pad=1, group=2)),
    Sample("DeformConv", [(2, 2, 4, 5), (2, 8, 3, 4), (3, 2, 2, 2)], {"kernel": 2}),
    Sample(
        "DeformConv",
        [(2, 6, 5, 4), (2, 36, 2, 2), (4, 3, 3, 2), (4,)],
        {"kernels": [3, 2], "stride": 2, "pad": 1, "dilation": 2, "group": 2, "deformable_group": 3},
    ),
    Sample("Im2Col", [(2, 4, 5, 3)], dict(NHWC, kernel=2, kernel_w=3, stride_h=2, pad=1)),
    Sample("MaxPool", [(2, 2, 6, 5)], {"kernel": 3, "stride": 2, "legacy_pad": 3}),
    Sample("MaxPool", [(2, 2, 3, 2)], dict(NHWC, global_pooling=1)),
    Sample("AveragePool", [(2, 2, 6, 5)], {"kernel": 3, "stride": 2, "pad": 1, "legacy_pad": 3}),
    Sample("LpPool", [(2, 5, 4, 2)], dict(NHWC, kernel=3, stride=2, pad=1, p=1.5)),
    Sample("MaxPoolWithIndex", [(2, 2, 5, 4)], {"kernel": 3, "stride": 2, "pad": 1}, 2),
    Sample("MaxPoolWithIndex", [(2, 3, 3, 2)], dict(NHWC, global_pooling=1), 2),
    Sample("SpatialBN", [(2, 3, 2), (3,), (3,), np.arange(3.0), np.arange(1.0, 4)], {"is_test": 1}),
    Sample("GroupNorm", [(2, 3, 2, 4), (4,), (4,)], dict(NHWC, group=2)),
    Sample("InstanceNorm", [(2, 3, 2, 4), (3,), (3,)], {}, 2),
    Sample("LayerNorm", [(2, 3, 4), (4,), (4,)], {"axis": -1, "elementwise_affine": 1}, 3),
    Sample("RMSNorm", [(2, 3, 4), (4,), (4,)], {"axis": 2}, 2),
    Sample("LRN", [(2, 5, 2, 2)], {"size": 4, "alpha": 0.5, "beta": 0.75}),
    Sample("ResizeNearest", [(2, 3, 4, 2)], dict(NHWC, height_scale=1.7, width_scale=0.6)),
    Sample("UpsampleBilinear", [(2, 2, 3, 4), np.array([2.5, 0.8])], {}),
    Sample("PadImage", [(2, 2, 3, 2)], {"mode": "reflect", "pads": [-1, 3, 2, 4]}),
    Sample("PadImage", [(2, 2, 3, 2)], dict(NHWC, pads=[1, -1, 2, 0], value=2.0)),
    Sample("IntegralImage", [(2, 2, 3, 4)], {}),
    Sample("RoIAlign", [(2, 5, 6, 3), UPRIGHT], dict(NHWC, **BINS, aligned=1)),
    Sample("RoIAlignRotated", [(2, 3, 5, 6), ROTATED], BINS),
    Sample("RoIAlignRotated", [(2, 5, 6, 3), ROTATED], dict(NHWC, **BINS, sampling_ratio=2, aligned=1)),
    Sample("RoIPool", [(2, 3, 5, 6), UPRIGHT], BINS, 2),
    Sample("RoIPool", [(2, 5, 6, 3), UPRIGHT], dict(NHWC, **BINS, is_test=1)),
]

_rng = np.random.default_rng(1)
_WEIGHTS, _ANCHOR_LABELS = _rng.uniform(0, 2, (3, 4, 8)), _rng.integers(-1, 3, (2, 2, 3, 4), np.int32)
_LOCATIONS = np.array([[0, 4, 2, 3], [1, 0, 0, 1], [1, 2, 0, 1], [0, 4, 2, 3]], float)
_FOCUS = {"alpha": 0.3, "scale": 1.5}
_TWO, _THREE = ("x0", "x1"), ("x0", "x1", "x2")
DETECTRON = [
    Sample("UpsampleNearest", [(2, 3, 2, 3)], {"scale": 3}),
    Sample("UpsampleNearest", [(2, 2, 3)], {}),
    Sample("SpatialNarrowAs", [(2, 3, 5, 4), np.zeros((2, 3, 2, 3))], {}, 1, _TWO),
    Sample("SpatialNarrowAs", [(2, 5, 4), np.zeros((2, 6, 5, 1), np.int32)], {}, 1, _TWO),
    Sample("SampleAs", [(4, 3, 2), np.int32([1, 0, -1, 5])], {}, 1, _TWO),
    Sample("RoIPoolF", [(2, 3, 5, 6), UPRIGHT], dict(BINS, sampling_ratio=2), 2, _TWO),
    Sample("PSRoIPool", [(2, 12, 5, 6), UPRIGHT], {"group_size": 2, "output_dim": 3, "spatial_scale": 0.7}, 2, _TWO),
    Sample("PSRoIPool", [(2, 9, 5, 6), UPRIGHT], {"group_size": 3}, 1, _TWO),
    Sample("GroupSpatialSoftmax", [(2, 6, 3, 4)], {"num_classes": 3}),
    Sample("SmoothL1Loss", [(4, 8, 1, 1), *_WEIGHTS], {"beta": 0.6, "scale": 1.5}, 1, (*_THREE, "x3")),
    Sample(
        "SelectSmoothL1Loss", [(2, 8, 3, 4), _WEIGHTS[0, :, :4], _LOCATIONS, np.array(2.5)], {"beta": 0.6}, 1, _THREE
    ),
    Sample("SigmoidCrossEntropyLoss", [(2, 2, 3, 4), _ANCHOR_LABELS.clip(max=1).reshape(2, 24)], {}, 1, _TWO),
    Sample("SigmoidCrossEntropyLoss", [(3,), np.int32([1, -1, 0])], {"normalize": 0, "scale": 0.3}, 1, _TWO),
    *(
        Sample(kind, [(2, 2 * classes, 3, 4), _ANCHOR_LABELS, np.array([3.0])], settings, outputs, _TWO)
        for kind, classes, outputs in (("SigmoidFocalLoss", 2, 1), ("SoftmaxFocalLoss", 3, 2))
        for settings in (dict(_FOCUS, num_classes=classes, gamma=gamma) for gamma in (0.5, 2.0))
    ),
]
SAMPLES += DETECTRON
