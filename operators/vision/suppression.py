"""Non-maximum suppression (NMS): of boxes that overlap, the best one stays."""

from dataclasses import dataclass

import numpy as np

from operators import Array, Real, operator
from operators.core.checks import check_lengths, check_rank, check_shape, require
from operators.vision.boxes import Pixels

_SOFT_METHODS = ("linear", "gaussian")


def best_first(scores: Array, limit: int = 0) -> Array:
    """Positions by falling score; all of them unless `limit` is positive."""
    return np.argsort(-scores, kind="stable")[: limit if limit > 0 else None]


def suppress(boxes: Array, threshold: float, limit: int, pixels: Pixels) -> Array:
    """The positions that stay among boxes sorted best first: at most `limit`, if that is positive."""
    kept: list[int] = []
    waiting = np.arange(len(boxes))
    while len(waiting) and not 0 < limit <= len(kept):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        waiting = waiting[pixels.overlaps(boxes[best], boxes[waiting]) <= threshold]
    return np.array(kept, np.int64)


@dataclass(frozen=True)
class Selection(Pixels):
    """How the detections of one class in one image are chosen."""

    score_thresh: float = 0.05
    nms: float = 0.3
    detections_per_im: int = 100
    soft_nms_enabled: bool = False
    soft_nms_method: str = "linear"
    soft_nms_sigma: float = 0.5
    soft_nms_min_score_thres: float = 0.001

    def choose(self, scores: Array, boxes: Array) -> tuple[Array, Array]:
        """The positions that stay, and their scores."""
        candidates = np.flatnonzero(scores > self.score_thresh)
        if self.soft_nms_enabled:
            return self._soften(scores.copy(), boxes, candidates)
        candidates = candidates[best_first(scores[candidates])]
        kept = candidates[suppress(boxes[candidates], self.nms, self.detections_per_im, self)]
        return kept, scores[kept]

    def _soften(self, scores: Array, boxes: Array, waiting: Array) -> tuple[Array, Array]:
        """Soft NMS (Bodla et al., 2017) lowers the scores of overlapping boxes instead of dropping them."""
        kept = []
        while len(waiting):
            best = waiting[scores[waiting].argmax()]
            kept.append(best)
            waiting = waiting[waiting != best]
            overlaps = self.overlaps(boxes[best], boxes[waiting])
            if self.soft_nms_method == "linear":
                scores[waiting] *= np.where(overlaps > self.nms, 1 - overlaps, 1)
            else:
                scores[waiting] *= np.exp(-np.square(overlaps) / self.soft_nms_sigma)
            waiting = waiting[scores[waiting] >= self.soft_nms_min_score_thres]
        return np.array(kept, np.int64), scores[kept]


@dataclass(frozen=True)
class Classes:
    """Where each class stands in the inputs. Class 0 is the background: the scores' first column, or their last."""

    rotated: bool = False
    cls_agnostic_bbox_reg: bool = False
    input_boxes_include_bg_cls: bool = True
    output_classes_include_bg_cls: bool = True

    def foreground(self, scores: Array, boxes: Array) -> tuple[Array, Array]:
        """Scores as [rows, classes] and boxes as [rows, classes, coordinates], without the background."""
        for tensor in scores, boxes:
            check_rank(tensor, 2, or_more=True)
            check_shape(tensor, tensor.shape[:2] + (1,) * (tensor.ndim - 2))
        (rows, count), width, first = scores.shape[:2], 4 + self.rotated, int(self.input_boxes_include_bg_cls)
        require(count > 0, "has no classes", scores)
        given = 1 if self.cls_agnostic_bbox_reg else count - 1 + first
        check_shape(boxes, (rows, given * width, *boxes.shape[2:]))
        boxes = boxes.reshape(rows, given, width)[:, 0 if self.cls_agnostic_bbox_reg else first :]
        return scores.reshape(rows, count)[:, first:][:, : count - 1], np.broadcast_to(boxes, (rows, count - 1, width))


def _detect(scores: Array, boxes: Array, selection: Selection) -> tuple[Array, Array, Array]:
    """One image's detections as (rows, classes, scores), by class and then best first."""
    chosen = [selection.choose(scores[:, column], boxes[:, column]) for column in range(scores.shape[1])]
    rows = np.concatenate([np.empty(0, np.int64), *(kept for kept, _ in chosen)])
    values = np.concatenate([np.empty(0, scores.dtype), *(values for _, values in chosen)])
    classes = np.repeat(np.arange(len(chosen)), [len(kept) for kept, _ in chosen])
    best = np.sort(best_first(values, selection.detections_per_im))
    return rows[best], classes[best], values[best]


@operator(
    "BoxWithNMSLimit", outputs="scores boxes classes counts? rows? counts_by_class?", sized_by=[0, 1, 2], host_only=True
)
def box_with_nms_limit(
    scores: Real, boxes: Real, batch_splits: Array | None = None, *, selection: Selection, classes: Classes
) -> tuple[Array, ...]:
    """NMS within each class, then each image's best: scores, boxes, classes, counts, rows and counts by class."""
    method = selection.soft_nms_method
    require(method in _SOFT_METHODS, f"the argument 'soft_nms_method' is '{method}', but must be linear or gaussian")
    scores, boxes = classes.foreground(scores, boxes)
    if batch_splits is not None:
        check_lengths(batch_splits, len(scores), "boxes")
    counts = np.array([len(scores)]) if batch_splits is None else batch_splits.astype(np.int64)
    starts = np.cumsum(counts) - counts
    found = [_detect(scores[i : i + n], boxes[i : i + n], selection) for i, n in zip(starts, counts)]
    nothing = _detect(scores[:0], boxes[:0], selection)  # keeps the types when there is no image
    rows, labels, values = (np.concatenate(part) for part in zip(nothing, *found))
    images = np.repeat(np.arange(len(found)), [len(kept) for kept, _, _ in found])
    by_class = np.zeros((len(found), scores.shape[1] + 1), np.int32)
    np.add.at(by_class, (images, labels + 1), 1)
    return (
        values,
        boxes[starts[images] + rows, labels],
        (labels + classes.output_classes_include_bg_cls).astype(scores.dtype),
        by_class.sum(1).astype(scores.dtype),
        rows.astype(np.int32),
        by_class,
    )
