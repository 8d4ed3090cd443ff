"""Detectron's operators, against their formulas written as loops. Caffe2 has them only on a GPU."""

import math

import numpy as np
import pytest

import workspace
from netbuilder import core, model_helper
from tests.support.finite_differences import check_gradients
from tests.support.vision_samples import DETECTRON, UPRIGHT, Sample
from tests.support.vision_training import train


def run(kind, *inputs, outputs=1, **arguments):
    sample = Sample(kind, [np.asarray(x) for x in inputs], arguments, outputs)
    for name, value in sample.feeds().items():
        workspace.FeedBlob(name, value)
    workspace.RunOperatorOnce(sample.operator())
    return workspace.FetchBlob("y0")


def each_of(kind):
    return pytest.mark.parametrize("sample", [sample for sample in DETECTRON if sample.kind == kind])


def inputs_and_blobs(sample):
    return list(sample.feeds().values()), train(sample, sample.feeds())[1]


def test_upsampling_repeats_pixels():
    assert run("UpsampleNearest", [[[[1.0, 2]]]]).tolist() == [[[[1, 1, 2, 2]] * 2]]
    assert run("UpsampleNearest", [[[1.0]], [[2]]], scale=3).tolist() == [[[1] * 3] * 3, [[2] * 3] * 3]


def test_narrowing_keeps_the_top_left_corner_of_labels_too():
    narrowed = run("SpatialNarrowAs", np.arange(12, dtype=np.int32).reshape(1, 1, 3, 4), np.zeros((1, 2, 3)))
    np.testing.assert_array_equal(narrowed, np.int32([[[[0, 1, 2], [4, 5, 6]]]]), strict=True)


def test_sampling_keeps_the_rows_with_a_positive_label():
    assert run("SampleAs", [[1.0], [2], [3], [4]], [0, 2, -1, 1]).tolist() == [[2], [4]]


def test_smooth_l1_weighs_inside_and_outside():
    x, inside, outside = [[1.0, -3], [5, 7]], [[1.0, 2], [0, 1]], [[1.0, 1], [1, 0.5]]
    loss = run("SmoothL1Loss", x, np.zeros((2, 2)), inside, outside, beta=2.0, scale=3.0)
    assert loss.shape == () and loss == 3 * (0.25 + 5 + 0 + 3) / 2


@pytest.mark.parametrize(("normalizer", "divisor"), [(0.0, 1), (4.0, 4)])
def test_selected_smooth_l1_reads_four_channels(normalizer, divisor):
    x = np.full((2, 8, 2, 3), np.nan)
    x[1, 2:6, 1, 2] = 1, 2, 3, 4
    assert run("SelectSmoothL1Loss", x, [[0.5, 2, 0, 6]], [[1.0, 2, 1, 2]], normalizer) == 4.125 / divisor


def test_sigmoid_cross_entropy_skips_ignored_labels_and_survives_large_logits():
    x, labels = [0.0, np.nan, 1000, -1000], [1, -1, 0, 0]
    assert run("SigmoidCrossEntropyLoss", x, labels, scale=3.0) == pytest.approx(1000 + math.log(2))
    assert run("SigmoidCrossEntropyLoss", x, labels, normalize=0) == pytest.approx(1000 + math.log(2))
    assert run("SigmoidCrossEntropyLoss", x, [-1] * 4) == 0


def focal(p, is_object, alpha, gamma, scale, num_classes):
    return -scale * (alpha if is_object else 1 - alpha) * (1 - p) ** gamma * math.log(p)


@each_of("SigmoidFocalLoss")
def test_sigmoid_focal_loss(sample):
    (x, labels, normalizer), blobs = inputs_and_blobs(sample)
    expected = 0
    for (image, channel, *pixel), logit in np.ndenumerate(x):
        anchor, kind = divmod(channel, sample.arguments["num_classes"])
        label, p = labels[image, anchor][tuple(pixel)], 1 / (1 + math.exp(-logit))
        if label != -1:
            expected += focal(p if label == kind + 1 else 1 - p, label == kind + 1, **sample.arguments)
    assert blobs["y0"] == pytest.approx(expected / normalizer[0])


@each_of("SoftmaxFocalLoss")
def test_softmax_focal_loss(sample):
    (x, labels, normalizer), blobs = inputs_and_blobs(sample)
    p = np.concatenate([np.exp(group) / np.exp(group).sum(1, keepdims=True) for group in np.split(x, 2, 1)], 1)
    terms = (
        focal(p[image, 3 * anchor + label, row, column], label > 0, **sample.arguments)
        for (image, anchor, row, column), label in np.ndenumerate(labels)
        if label != -1
    )
    assert blobs["y0"] == pytest.approx(sum(terms) / normalizer[0])
    np.testing.assert_allclose([blobs["y1"], run("GroupSpatialSoftmax", x, num_classes=3)], [p, p])
    for outputs in ["y1"], ["y0", "y1"]:
        check_gradients([sample.operator()], sample.feeds(), outputs, ["x0"])


@pytest.mark.parametrize("gamma", [0.0, 0.5, 2.0])
@pytest.mark.parametrize(("kind", "outputs", "loss"), [("SigmoidFocalLoss", 1, 500), ("SoftmaxFocalLoss", 2, 750)])
def test_focal_losses_are_finite_when_sure(kind, outputs, loss, gamma):
    x = np.array([[500.0, -500], [-500, 500]]).reshape(1, 2, 1, 2)
    labels = np.int32([[[[1, 1]]]] if outputs == 1 else [[[[0, 0]]]])
    sample = Sample(kind, [x, labels, np.array(1.0)], {"num_classes": 2, "gamma": gamma}, outputs)
    blobs = train(sample, sample.feeds(np.float32))[1]
    slopes = [-0.25, 0.75] if outputs == 1 else [-0.75, 0.75]
    assert blobs["y0"] == loss
    np.testing.assert_allclose(blobs["x0_grad"][0, :, 0].T / loss, [[0, 0], slopes], atol=1e-6)


def test_a_loss_over_many_anchors_fits_in_float16():
    sample = Sample("SigmoidCrossEntropyLoss", [np.zeros(200_000), np.zeros(200_000, np.int32)], {})
    assert train(sample, sample.feeds(np.float16))[1]["y0"] == np.float16(math.log(2))


def test_roi_pool_f_is_roi_pool():
    x = np.random.default_rng(0).random((2, 3, 5, 6))
    np.testing.assert_array_equal(*(run(kind, x, UPRIGHT, outputs=2, pooled_h=2) for kind in ("RoIPoolF", "RoIPool")))


@each_of("PSRoIPool")
def test_each_bin_is_the_mean_of_its_own_map(sample):
    (x, rois), blobs = inputs_and_blobs(sample)
    side, scale = sample.arguments["group_size"], sample.arguments.get("spatial_scale", 1)

    def pixels(first, last, position):
        start, stop = (math.copysign(math.floor(abs(edge) + 0.5), edge) for edge in (first, last))
        low, high = ((start + (stop + 1 - start) * i / side) * scale for i in (position, position + 1))
        return slice(max(math.floor(low), 0), max(math.ceil(high), 0))

    for (region, output, i, j), found in np.ndenumerate(blobs["y0"]):
        (image, left, top, right, bottom), channel = rois[region], (output * side + i) * side + j
        cell = x[int(image), channel, pixels(top, bottom, i), pixels(left, right, j)]
        assert found == pytest.approx(cell.mean() if cell.size else 0)
        assert sample.outputs == 1 or blobs["y1"][region, output, i, j] == channel


def test_targets_narrowed_to_a_prediction_do_not_count_as_untrained():
    model = model_helper.ModelHelper("proposals")
    model.AddParameter(model.param_init_net.ConstantFill([], "w", shape=[1, 1, 1, 1], value=3.0))
    targets = model.net.SpatialNarrowAs(["wide", "w"], "targets")
    gradients = model.AddGradientOperators([model.net.SmoothL1Loss(["w", targets, targets, targets], "loss")])
    workspace.FeedBlob("wide", np.ones((1, 1, 2, 2), np.float32))
    for net in model.param_init_net, model.net:
        workspace.RunNetOnce(net)
    assert workspace.FetchBlob(gradients["w"]) == 1


_IMAGE = np.zeros((1, 4, 2, 2))


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "message"),
    [
        ("UpsampleNearest", [_IMAGE], {"scale": 0}, "must be above 0"),
        ("UpsampleNearest", [np.zeros((2, 2))], {}, "must have 3 or 4"),
        ("SpatialNarrowAs", [_IMAGE, np.zeros((1, 4, 3, 2))], {}, "cannot be narrowed"),
        ("SpatialNarrowAs", [_IMAGE, np.zeros((1, 3, 2, 2))], {}, "cannot be narrowed"),
        ("SampleAs", [_IMAGE, [1, 1]], {}, "2 labels, but there are 1"),
        ("SmoothL1Loss", [_IMAGE, _IMAGE.T, _IMAGE, _IMAGE], {}, "the predictions have shape"),
        ("SmoothL1Loss", [_IMAGE] * 4, {"beta": 0.0}, "'beta' is 0"),
        ("SelectSmoothL1Loss", [_IMAGE, np.zeros((1, 4)), [[0.0, 1, 0, 0]], 1.0], {}, "outside the predictions"),
        ("SelectSmoothL1Loss", [_IMAGE, np.zeros((1, 4)), [[0, 0, np.nan, 0]], 1.0], {}, "outside the predictions"),
        ("SigmoidCrossEntropyLoss", [[0.0], [2]], {}, "holds 2"),
        ("SigmoidFocalLoss", [_IMAGE, np.full((1, 1, 2, 2), 5), 1.0], {"num_classes": 4}, "holds 5"),
        ("GroupSpatialSoftmax", [_IMAGE], {"num_classes": 3}, "not groups of 3"),
        ("PSRoIPool", [_IMAGE, UPRIGHT[:1]], {"group_size": 3}, "has 4 channels"),
    ],
)
def test_bad_input_is_named(kind, inputs, arguments, message):
    with pytest.raises(RuntimeError, match=message):
        run(kind, *inputs, **arguments)


def test_gradient_operators_take_caffe2s_inputs():
    reads = {}
    for sample in DETECTRON:
        (net := core.Net("one")).Proto().op.append(sample.operator())
        net.AddGradientOperators({"y0": "dy"})
        reads.setdefault(sample.kind, " ".join(net.Proto().op[-1].input))
    assert reads == {
        "UpsampleNearest": "x0 dy",
        "GroupSpatialSoftmax": "y0 dy",
        "SigmoidFocalLoss": "x0 x1 x2 dy",
        "SoftmaxFocalLoss": "x0 x1 x2 y1 dy",
        **dict.fromkeys(["SpatialNarrowAs", "SampleAs", "SigmoidCrossEntropyLoss"], "x0 x1 dy"),
        **dict.fromkeys(["RoIPoolF", "PSRoIPool"], "x0 x1 y1 dy"),
        **dict.fromkeys(["SmoothL1Loss", "SelectSmoothL1Loss"], "x0 x1 x2 x3 dy"),
    }
