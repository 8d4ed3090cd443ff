"""Choosing among boxes, with more of them than the recorded cases have."""

import numpy as np
import pytest

from netbuilder import core
from tests.support.exporting import assert_same_as_net, exported, feed, session

CLASSES = 4


def detections(counts):
    random = np.random.default_rng(counts)
    corners = random.uniform(0, 30, (sum(counts), CLASSES, 2))
    boxes = np.concatenate([corners, corners + random.uniform(5, 30, corners.shape)], -1).reshape(-1, CLASSES * 4)
    arrays = {"scores": random.random((sum(counts), CLASSES)), "boxes": boxes, "counts": np.array(counts)}
    return {name: x.astype(np.float32) for name, x in arrays.items()}


@pytest.mark.parametrize("limit", [0, 7])
@pytest.mark.parametrize("soft", [None, "linear", "gaussian"])
def test_suppression(soft, limit):
    net = core.Net("suppression")
    outputs = ["kept_scores", "kept_boxes", "classes", "splits", "rows", "by_class"]
    softness = {"soft_nms_enabled": 1, "soft_nms_method": soft, "soft_nms_min_score_thres": 0.1} if soft else {}
    net.BoxWithNMSLimit(["scores", "boxes", "counts"], outputs, score_thresh=0.3, detections_per_im=limit, **softness)
    running = session(exported(net, detections([2])))
    for counts in ([40], [13, 0, 25], [0]):
        assert list(assert_same_as_net(running, net, detections(counts))) == outputs


def test_proposals_for_several_images():
    def inputs(batch):
        random = np.random.default_rng(batch)
        arrays = {"scores": random.random((batch, 2, 6, 7)), "deltas": random.normal(0, 0.3, (batch, 8, 6, 7))}
        return {
            name: x.astype(np.float32) for name, x in (arrays | {"info": np.tile([90, 100, 1], (batch, 1))}).items()
        }

    net = core.Net("proposals")
    net.GenerateProposals(
        ["scores", "deltas", "info", "anchors"], ["rois", "chances"], pre_nms_topN=60, post_nms_topN=30
    )
    feed({"anchors": np.array([[-8, -8, 23, 23], [-20, -4, 35, 19]], np.float32)})
    assert len(assert_same_as_net(session(exported(net, inputs(1))), net, inputs(3))["rois"]) > 30
