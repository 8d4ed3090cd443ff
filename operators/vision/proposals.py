"""From a detector's predictions to boxes, and the boxes' routes through a feature pyramid (FPN)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, Context, Floats, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.core.primitives import segment_sum
from operators.core.registry import every_input
from operators.vision.boxes import Pixels, Regression
from operators.vision.suppression import best_first, suppress


def _check_columns(table: Array, *allowed: int) -> None:
    check_rank(table, 2)
    wanted = " or ".join(map(str, allowed))
    require(table.shape[1] in allowed, f"has {table.shape[1]} columns, but must have {wanted}", table)


@dataclass(frozen=True)
class Proposing(Regression):
    spatial_scale: float = 1 / 16
    pre_nms_topN: int = 6000
    post_nms_topN: int = 300
    nms_thresh: float = 0.7
    min_size: float = 16.0

    def propose(self, scores: Array, deltas: Array, info: Array, anchors: Array) -> tuple[Array, Array]:
        """One image's boxes and scores, from scores [height, width, anchors] and deltas with one more axis."""
        best = best_first(scores.ravel(), self.pre_nms_topN)
        row, column, anchor = places = np.unravel_index(best, scores.shape)
        shifts = np.stack([column, row], 1).astype(scores.dtype) * (1 / self.spatial_scale)
        boxes, image_size = anchors[anchor], info[1::-1]
        boxes[:, :2] += shifts
        if anchors.shape[1] == 4:
            boxes[:, 2:] += shifts
        boxes = self.clip(self.move(boxes, deltas[places]), np.trunc(image_size))
        usable = ((self.sizes(boxes) >= self.min_size * info[2]) & (self.centres(boxes) < image_size)).all(1)
        boxes, scores = boxes[usable], scores[places][usable]
        kept = suppress(boxes, self.nms_thresh, self.post_nms_topN, self)
        return boxes[kept], scores[kept]


@operator(
    "GenerateProposals",
    flat=True,
    outputs="boxes scores",
    sized_by=[0, 1, 2, 3],
    host_only=True,
    ignores=("correct_transform_coords",),
)
def generate_proposals(
    scores: Real, deltas: Real, im_info: Real, anchors: Real, *, proposing: Proposing
) -> tuple[Array, Array]:
    """Moves the best anchors by their deltas, clips them, and thins them by NMS. Gives (image, box) rows and scores."""
    check_rank(scores, 4)
    _check_columns(anchors, 4, 5)
    (batch, count, *size), width = scores.shape, anchors.shape[1]
    check_shape(deltas, (batch, count * width, *size))
    check_shape(im_info, (batch, 3))
    check_shape(anchors, (count, width))
    require(proposing.spatial_scale > 0, "the argument 'spatial_scale' must be above 0")
    scores, deltas = scores.transpose(0, 2, 3, 1), deltas.reshape(batch, count, width, *size).transpose(0, 3, 4, 1, 2)
    rois, chances = [np.empty((0, width + 1), scores.dtype)], [np.empty(0, scores.dtype)]
    for image in range(batch):
        boxes, values = proposing.propose(scores[image], deltas[image], im_info[image], anchors)
        rois.append(np.insert(boxes, 0, image, axis=1))
        chances.append(values)
    return np.concatenate(rois), np.concatenate(chances)


operator(
    "GenerateProposalsCPP",
    flat=True,
    outputs="boxes scores",
    sized_by=[0, 1, 2, 3],
    host_only=True,
    ignores=generate_proposals.ignores,
)(generate_proposals.kernel)


def _transformed_shape(rois: Array, deltas: Array, im_info: Array, **_: Any) -> tuple[Array, Array]:
    return deltas, placeholder(im_info.shape[:1], deltas.dtype)


@operator("BBoxTransform", outputs="boxes counts?", shape=_transformed_shape, ignores=("correct_transform_coords",))
def bbox_transform(
    rois: Real,
    deltas: Real,
    im_info: Real,
    *,
    regression: Regression,
    weights: Floats = (1.0, 1.0, 1.0, 1.0),
    apply_scale: bool = True,
    rotated: bool = False,
) -> tuple[Array, Array]:
    """Moves each box by each class's deltas and clips it to its image. Also counts each image's boxes."""
    width = 4 + rotated
    _check_columns(rois, width, width + 1)
    _check_columns(im_info, 3)
    check_rank(deltas, 2)
    check_shape(deltas, (rois.shape[0], deltas.shape[1] // width * width))
    require(len(weights) == 4, f"the argument 'weights' has {len(weights)} values, but must have 4")
    xp = namespace(rois)
    images = rois[:, 0] if rois.shape[1] > width else xp.zeros(rois.shape[0])
    require(
        ((images >= 0) & (images < im_info.shape[0])).all(),
        f"names an image outside a batch of {im_info.shape[0]}",
        rois,
    )
    images = images.astype(np.int64)
    info = im_info[images, None]
    scales = np.where(xp.arange(width) < 4, info[..., 2:], 1)  # angles have no scale
    steps = deltas.reshape(rois.shape[0], deltas.shape[1] // width, width) / xp.array(
        (*weights, 1)[:width], deltas.dtype
    )
    boxes = regression.move(rois[:, None, -width:] / scales, steps)
    boxes = regression.clip(boxes, np.floor(info[..., 1::-1] / info[..., 2:] + 0.5))
    boxes = boxes * scales if apply_scale else boxes
    return boxes.reshape(deltas.shape), segment_sum(xp.ones(images.shape[0], deltas.dtype), images, im_info.shape[0])


@dataclass(frozen=True)
class Collection:
    rpn_min_level: int = 2
    rpn_max_level: int = 6
    rpn_post_nms_topN: int = 2000

    def collect(self, inputs: tuple[Array, ...]) -> Array:
        levels = self.rpn_max_level - self.rpn_min_level + 1
        require(len(inputs) == 2 * levels, f"it has {len(inputs)} inputs, but {levels} levels take {2 * levels}")
        for rois, scores in zip(inputs[:levels], inputs[levels:]):
            _check_columns(rois, 5)
            check_shape(scores, rois.shape[:1])
        return np.concatenate(inputs[:levels])[best_first(np.concatenate(inputs[levels:]), self.rpn_post_nms_topN)]


@dataclass(frozen=True)
class Pyramid(Pixels):
    """A box of the canonical scale goes to the canonical level, and each doubling of its side one level up."""

    roi_min_level: int = 2
    roi_max_level: int = 5
    roi_canonical_level: int = 4
    roi_canonical_scale: int = 224

    def distribute(self, rois: Array, outputs: int) -> tuple[Array, ...]:
        levels = range(self.roi_min_level, self.roi_max_level + 1)
        require(outputs == len(levels) + 1, f"it has outputs for {outputs - 1} levels, but there are {len(levels)}")
        _check_columns(rois, 5)
        sides = np.sqrt(np.fmax(self.areas(rois[:, 1:]), 0))
        ideal = np.floor(self.roi_canonical_level + np.log2(sides / self.roi_canonical_scale + 1e-6))
        assigned = np.clip(ideal, self.roi_min_level, self.roi_max_level)
        restore = np.argsort(np.argsort(assigned, kind="stable")).astype(np.int32)
        return *(rois[assigned == level] for level in levels), restore


@operator("CollectRpnProposals")
def collect_rpn_proposals(rois: Real, second: Real, *others: Real, collection: Collection) -> Array:
    """The best proposals of all levels. The inputs are each level's boxes, then each level's scores."""
    return collection.collect((rois, second, *others))


@operator("DistributeFpnProposals", outputs="levels... order", sized_by=[0])
def distribute_fpn_proposals(rois: Real, *, pyramid: Pyramid, context: Context) -> tuple[Array, ...]:
    """Shares boxes among the levels by their size. The last output restores their order once they are joined."""
    return pyramid.distribute(rois, len(context.outputs))


@operator("CollectAndDistributeFpnRpnProposals", outputs="boxes levels... order", sized_by=every_input)
def collect_and_distribute(
    rois: Real, second: Real, *others: Real, collection: Collection, pyramid: Pyramid, context: Context
) -> tuple[Array, ...]:
    """The output of CollectRpnProposals, followed by those of DistributeFpnProposals."""
    best = collection.collect((rois, second, *others))
    return best, *pyramid.distribute(best, len(context.outputs) - 1)
