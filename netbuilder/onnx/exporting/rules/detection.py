"""Choosing among boxes: proposals and suppression."""

import math
from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import loops, ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.rules.boxes import box_centres, box_sizes, clipped_to, columns, is_rotated, moved
from netbuilder.onnx.exporting.tracing import Size, Unsupported, Value, constant, emit
from operators.vision.boxes import Pixels
from operators.vision.proposals import Proposing
from operators.vision.suppression import Classes, Selection


def _best_first(scores: Value, limit: int = 0) -> Value:
    """Positions on the last axis by falling score, the earlier of equals first; all unless `limit` is positive."""
    count = t.at_most(scores.dim(-1), limit) if limit > 0 else scores.dim(-1)
    return t.top(scores, count, scores.ndim - 1)[1]


def _suppressed(boxes: Value, scores: Value, usable: Value, overlap: float, limit: int, pixels: Pixels) -> list[Value]:
    """For [groups, boxes]: the group and the position of each box that stays, by group and then best first."""
    corners = columns(boxes, 0, 2)
    boxes = t.concat([corners, np.maximum(columns(boxes, 2) + int(pixels.legacy_plus_one), corners)], -1)
    scores = t.unsqueeze(where(usable, cast(scores, np.float32), -math.inf), 1)
    most, floor = t.vector([limit if limit > 0 else boxes.dim(1)]), [np.finfo(np.float32).min]
    thresholds = constant([min(max(overlap, 0), 1)], np.float32), constant(floor)
    kept = emit("NonMaxSuppression", cast(boxes, np.float32), scores, most, *thresholds, shape=[None, 3])
    return [t.take(kept, np.int64(column), 1) for column in (0, 2)]


def _picked(x: Value, groups: Value, positions: Value) -> Value:
    return emit("GatherND", x, t.stack([groups, positions], 1))


@rule("GenerateProposals", "GenerateProposalsCPP", weights=(3,))
def generate_proposals(
    scores: Value, deltas: Value, im_info: Value, anchors: Value, *, proposing: Proposing
) -> Sequence[Value]:
    if is_rotated(anchors):
        raise Unsupported("ONNX suppresses only upright boxes")
    batch, count, _, width = scores.dims
    scores = t.matrix(t.move_axis(scores, 1, -1))
    best = _best_first(scores, proposing.pre_nms_topN)
    column, row = best // count % width, best // count // width
    shifts = cast(t.stack([column, row, column, row], 2), scores.dtype) * (1 / proposing.spatial_scale)
    rows = t.reshape(t.move_axis(deltas, 1, -1), [batch * scores.dim(1), 4])
    steps = t.take(rows, best + t.unsqueeze(t.arange(batch) * scores.dim(1), 1))
    info = t.unsqueeze(im_info, 1)
    size = t.take(info, [1, 0], -1)
    boxes = clipped_to(moved(t.take(anchors, best % count) + shifts, steps, proposing), np.floor(size), proposing)
    fits = (box_sizes(boxes, proposing) >= proposing.min_size * columns(info, 2)) & (
        box_centres(boxes, proposing) < size
    )
    scores = emit("GatherElements", scores, best, axis=1)
    kept = _suppressed(boxes, scores, t.total(fits, 2) == 2, proposing.nms_thresh, proposing.post_nms_topN, proposing)
    return t.concat([t.unsqueeze(cast(kept[0], boxes.dtype), 1), _picked(boxes, *kept)], 1), _picked(scores, *kept)


def _overlaps(best: Value, boxes: Value, pixels: Pixels) -> Value:
    """The intersection over the union of each group's best box with each of its boxes."""

    def area(sides: Value) -> Value:
        return t.reduce("ReduceProd", sides, -1)

    common = t.concat(
        [np.maximum(columns(best, 0, 2), columns(boxes, 0, 2)), np.minimum(columns(best, 2), columns(boxes, 2))], -1
    )
    shared = area(np.maximum(box_sizes(common, pixels), 0))
    return where(shared > 0, shared / (area(box_sizes(best, pixels)) + area(box_sizes(boxes, pixels)) - shared), 0)


def _softened(boxes: Value, scores: Value, how: Selection) -> list[Value]:
    """Like `_suppressed`, with the lowered scores too. Each turn of a loop takes the best box of every group."""
    groups, own = scores.dim(0), t.arange(scores.dim(1))

    def turn(number: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
        (waiting,) = carried  # the scores, and -inf for the boxes that have been taken or dropped
        best = emit("ArgMax", waiting, axis=1, keepdims=0)
        overlaps = _overlaps(t.unsqueeze(_picked(boxes, t.arange(groups), best), 1), boxes, how)
        linear = how.soft_nms_method == "linear"
        factors = (
            where(overlaps > how.nms, 1 - overlaps, 1) if linear else np.exp(-overlaps * overlaps / how.soft_nms_sigma)
        )
        stays = (waiting * factors >= how.soft_nms_min_score_thres) & (own != t.unsqueeze(best, 1))
        return (
            t.total(stays) > 0,
            [where(stays, waiting * factors, -math.inf)],
            [best, t.reduce("ReduceMax", waiting, 1)],
        )

    _, *by_turn = loops.loop(turn, [where(scores > how.score_thresh, scores, -math.inf)])
    positions, values = (t.flat(t.transpose(x, 1, 0)) for x in by_turn)
    owners = t.arange(values.dim(0)) // by_turn[0].dim(0)
    return [t.compress(x, values > -math.inf) for x in (owners, positions, values)]


def _chosen(boxes: Value, scores: Value, how: Selection) -> list[Value]:
    if how.soft_nms_enabled:
        return _softened(boxes, scores, how)
    kept = _suppressed(boxes, scores, scores > how.score_thresh, how.nms, how.detections_per_im, how)
    return [*kept, _picked(scores, *kept)]


def _among_best_of_image(values: Value, images: Value, batch: Size, limit: int) -> Value:
    """`images` is sorted."""
    by_score = _best_first(values)
    order = t.take(by_score, _best_first(-t.take(images, by_score)))
    ranks = ragged.places(ragged.occurrences(images, batch), values.dim(0))[1]
    return ragged.scatter_rows(ranks, order, ranks) < limit


def _by_image_and_class(x: Value, counts: Value) -> Value:
    """From [rows, classes, ...] to [images * classes, rows of an image, ...], padded with -inf."""
    padded = t.move_axis(ragged.packed(counts, x, ragged.largest(counts, 1), -math.inf)[0], 1, 2)
    return t.reshape(padded, [t.count(padded, 0, 2), *padded.dims[2:]])


@rule("BoxWithNMSLimit")
def box_with_nms_limit(
    scores: Value, boxes: Value, *batch_splits: Value, selection: Selection, classes: Classes
) -> Sequence[Value]:
    if classes.rotated:
        raise Unsupported("ONNX suppresses only upright boxes")
    rows, count, first = scores.dim(0), scores.dim(1) - 1, int(classes.input_boxes_include_bg_cls)
    boxes = t.reshape(boxes, [rows, boxes.dim(1) // 4, 4])
    boxes = t.expand(t.part(boxes, 1, 0 if classes.cls_agnostic_bbox_reg else first, t.END), [rows, count, 4])
    counts = cast(batch_splits[0], np.int64) if batch_splits else t.vector([rows])
    scores, boxes = (_by_image_and_class(x, counts) for x in (t.part(t.matrix(scores), 1, first, first + count), boxes))
    (groups, kept, values), batch = _chosen(boxes, scores, selection), counts.dim(0)
    if selection.detections_per_im > 0:
        best = _among_best_of_image(values, groups // count, batch, selection.detections_per_im)
        groups, kept, values = (t.compress(x, best) for x in (groups, kept, values))
    by_class = t.pad(t.reshape(ragged.occurrences(groups, batch * count), [batch, count]), [1], [0])
    labels = groups % count + int(classes.output_classes_include_bg_cls)
    numbers = [cast(x, scores.dtype) for x in (labels, t.total(by_class, 1))]
    return values, _picked(boxes, groups, kept), *numbers, cast(kept, np.int32), cast(by_class, np.int32)
