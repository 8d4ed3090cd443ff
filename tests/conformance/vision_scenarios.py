"""Seeded cases for what the conformance cases leave out: rotated boxes, soft NMS, odd geometry and the like.

Run as a script by the original Caffe2 (torch 1.8.1), this file records `vision_scenarios.npz`.
"""

from pathlib import Path

import numpy as np
from caffe2.python import core, workspace

RESULTS = Path(__file__).with_suffix(".npz")
SEEDS = range(4)


def run(kind, inputs, outputs=1, **arguments):
    """The outputs of one operator. float64 inputs are fed as float32."""
    names, results = [f"x{i}" for i in range(len(inputs))], [f"y{i}" for i in range(outputs)]
    for name, value in zip(names, map(np.asarray, inputs)):
        workspace.FeedBlob(name, value.astype(np.float32) if value.dtype == np.float64 else value)
    workspace.RunOperatorOnce(core.CreateOperator(kind, names, results, **arguments))
    return [workspace.FetchBlob(name) for name in results]


def boxes(rng, shape, rotated=False, span=60):
    places, sizes = rng.uniform(-span / 10, span, (*shape, 2)), rng.uniform(span / 10, span * 0.7, (*shape, 2))
    if rotated:
        angles = rng.uniform(-90, 90, (*shape, 1)) * rng.choice([0, 0.01, 1, 1], (*shape, 1))
        return np.concatenate([places, sizes, angles], -1)
    return np.concatenate([places, places + sizes], -1)


def regions(rng, count, rotated=False, span=60):
    return np.column_stack([np.sort(rng.randint(0, 2, count)), boxes(rng, (count,), rotated, span)])


def flags(rng, *names):
    return {name: int(rng.randint(2)) for name in names}


def proposals(rng, rotated=False):
    deltas = rng.randn(2, 3 * (4 + rotated), 4, 5) * 0.3
    inputs = [rng.rand(2, 3, 4, 5), deltas, [[60.0, 70, 1], [45.5, 62.5, 0.6]], boxes(rng, (3,), rotated, 40)]
    arguments = flags(rng, "legacy_plus_one", "angle_bound_on")
    return run("GenerateProposals", inputs, 2, pre_nms_topN=50, nms_thresh=0.3, min_size=9.0, **arguments)


def box_transform(rng, rotated=False):
    inputs = [regions(rng, 6, rotated), rng.randn(6, 2 * (4 + rotated)), [[60.0, 70, 1], [45, 62, 0.6]]]
    inputs[1][::2, 4::5] = 0
    arguments = flags(rng, "legacy_plus_one", "angle_bound_on", "apply_scale")
    return run("BBoxTransform", inputs, 2, weights=[10.0, 8.0, 5.0, 0.4], rotated=int(rotated), **arguments)


def detections(rng, rotated=False, **arguments):
    arguments.update(flags(rng, "legacy_plus_one", "input_boxes_include_bg_cls", "output_classes_include_bg_cls"))
    agnostic = int(rng.randint(2))
    found = boxes(rng, (24, 1 if agnostic else 2 + arguments["input_boxes_include_bg_cls"]), rotated, 40)
    inputs = [rng.rand(24, 3), found.reshape(24, -1), [10.0, 0, 14]]
    arguments.update(rotated=int(rotated), cls_agnostic_bbox_reg=agnostic, detections_per_im=int(rng.choice([-1, 7])))
    return run("BoxWithNMSLimit", inputs, 6, nms=0.2, score_thresh=0.2, **arguments)


def pyramid(rng):
    inputs = [regions(rng, 9, span=900), regions(rng, 7, span=200), rng.rand(9), rng.rand(7)]
    arguments = flags(rng, "legacy_plus_one")
    return run("CollectAndDistributeFpnRpnProposals", inputs, 6, rpn_max_level=3, rpn_post_nms_topN=12, **arguments)


def keypoints(rng):
    inputs = [rng.randn(3, 4, 5, 5), boxes(rng, (3,), span=4)]
    return run("HeatmapMaxKeypoint", inputs, **flags(rng, "should_output_softmax"))


def pooled_regions(rng, kind, outputs=1, **arguments):
    inputs = [rng.randn(2, 2, 9, 11), regions(rng, 5, rotated=kind == "RoIAlignRotated", span=24)]
    return run(kind, inputs, outputs, pooled_h=2, pooled_w=3, spatial_scale=0.5, **arguments)


def caffe_pooling(rng, kind, **arguments):
    image = rng.randn(1, 2, *rng.randint(3, 9, 2))
    return run(
        kind, [image], kernel=3, stride=int(rng.randint(1, 4)), pad=int(rng.randint(2)), legacy_pad=3, **arguments
    )


def same_convolution(rng):
    inputs = [rng.randn(1, *rng.randint(3, 8, 2), 4), rng.randn(2, 2, 3, 2)]
    return run("Conv", inputs, kernels=[2, 3], stride=int(rng.randint(1, 4)), group=2, legacy_pad=2, order="NHWC")


def grouped_transpose(rng):
    inputs = [rng.randn(1, 2, 3, 4), rng.randn(4, 3, 3, 1), rng.randn(2)]
    return run("ConvTranspose", inputs, kernel=3, stride=2, group=2, order="NHWC", **flags(rng, "adj", "pad"))


def resized(rng, kind):
    return run(kind, [rng.randn(1, 1, 5, 10), rng.randint(3, 25, 2) / 10])


def padded(rng, mode):
    return run(
        "PadImage", [rng.randn(1, 4, 5, 2)], pads=rng.randint(-1, 4, 4).tolist(), mode=mode, value=2.5, order="NHWC"
    )


def packed_bytes(rng):
    pixels, mean = rng.randint(0, 256, (2, 2, 3, 4)).astype(np.uint8), rng.uniform(90, 130, 3)
    planes = run("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", [pixels, mean], noise_std=0.0)
    return planes + run("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", [rng.randn(2, 3, 2, 3) * 100, mean])


SCENARIOS = {
    "proposals": proposals,
    "rotated_proposals": lambda rng: proposals(rng, rotated=True),
    "box_transform": box_transform,
    "rotated_box_transform": lambda rng: box_transform(rng, rotated=True),
    "detections": detections,
    "rotated_detections": lambda rng: detections(rng, rotated=True),
    "linear_soft_nms": lambda rng: detections(rng, soft_nms_enabled=1, soft_nms_min_score_thres=0.15),
    "gaussian_soft_nms": lambda rng: detections(rng, rotated=True, soft_nms_enabled=1, soft_nms_method="gaussian"),
    "pyramid": pyramid,
    "keypoints": keypoints,
    "roi_align": lambda rng: pooled_regions(rng, "RoIAlign", **flags(rng, "aligned", "sampling_ratio")),
    "rotated_roi_align": lambda rng: pooled_regions(rng, "RoIAlignRotated", **flags(rng, "aligned", "sampling_ratio")),
    "roi_pool": lambda rng: pooled_regions(rng, "RoIPool", 2, is_test=0),
    "caffe_max_pool": lambda rng: caffe_pooling(rng, "MaxPool"),
    "caffe_average_pool": lambda rng: caffe_pooling(rng, "AveragePool", **flags(rng, "count_include_pad")),
    "lp_pool": lambda rng: run("LpPool", [rng.randn(1, 2, 5, 4)], kernel=3, pad=1, stride=2, p=rng.uniform(1, 4)),
    "same_convolution": same_convolution,
    "grouped_transpose": grouped_transpose,
    "strided_lc": lambda rng: run(
        "LC", [rng.randn(2, 2, 4, 3), rng.randn(3, 2, 2, 2, 2, 2)], kernel=2, stride=2, pad=1
    ),
    "nearest": lambda rng: resized(rng, "ResizeNearest"),
    "bilinear": lambda rng: resized(rng, "UpsampleBilinear"),
    "constant_padding": lambda rng: padded(rng, "constant"),
    "edge_padding": lambda rng: padded(rng, "edge"),
    "even_lrn": lambda rng: run("LRN", [rng.randn(1, 6, 1, 2)], 2, size=4, alpha=0.5, beta=0.75),
    "packed_bytes": packed_bytes,
}


def results(name, seeds=SEEDS):
    """All outputs of a scenario, as their shapes followed by their values."""
    outputs = [output for seed in seeds for output in SCENARIOS[name](np.random.RandomState(seed))]
    return np.concatenate([np.append(output.shape, output) for output in outputs]).astype(np.float32)


if __name__ == "__main__":
    np.savez_compressed(RESULTS, **{name: results(name) for name in SCENARIOS})
