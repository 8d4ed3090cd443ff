"""Results that follow from a definition, and refusals."""

import tracemalloc

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators.vision.boxes import Pixels
from operators.vision.window import Geometry, Window
from tests.conformance.vision_scenarios import run

IMAGE = np.random.default_rng(0).standard_normal((2, 4, 5, 6))
FILTERS = np.random.default_rng(1).standard_normal((6, 2, 3, 3))
PREPROCESS = "PackedInt8BGRANHWCToNCHWCStylizerPreprocess"


@pytest.mark.parametrize(
    ("window", "before", "after", "output"),
    [
        (Window(kernel=3, pads=(1, 0, 2, 1)), (1, 0), (2, 1), (6, 5)),
        (Window(kernel=3, stride=2, legacy_pad=2), (1, 0), (1, 1), (3, 3)),
        (Window(kernel=3, stride=2, legacy_pad=3), (0, 0), (0, 1), (2, 3)),
        (Window(global_pooling=True), (0, 0), (0, 0), (1, 1)),
    ],
)
def test_window_resolves_to_explicit_padding(window, before, after, output):
    geometry = window.resolve(IMAGE)
    assert isinstance(geometry, Geometry)
    assert (geometry.before, geometry.after, geometry.output) == (before, after, output)


def test_convolution_does_not_unfold_a_large_image_at_once():
    image, filters = np.ones((1, 4, 300, 300), np.float32), np.ones((1, 4, 9, 9), np.float32)
    run("Conv", [IMAGE, FILTERS], kernel=3, group=2)
    tracemalloc.start()
    (y,) = run("Conv", [image, filters], kernel=9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (y == filters.size).all()
    assert peak < y.nbytes * filters.size / 3


def test_deformable_convolution_without_offsets_is_a_convolution():
    arguments = {"kernel": 3, "pad": 2, "stride": 2, "dilation": 2, "group": 2}
    (deformed,) = run("DeformConv", [IMAGE, np.zeros((2, 36, 3, 3)), FILTERS], deformable_group=2, **arguments)
    np.testing.assert_allclose(deformed, run("Conv", [IMAGE, FILTERS], **arguments)[0], atol=1e-5)


def test_offsets_are_down_then_across_for_each_share_of_the_channels():
    offsets = np.zeros((2, 4, 5, 6))
    offsets[:, 0], offsets[:, 3] = 0.25, -1
    (y,) = run("DeformConv", [IMAGE, offsets, np.eye(4).reshape(4, 4, 1, 1)], kernel=1, deformable_group=2)
    below = IMAGE[:, :2, [1, 2, 3, 4, 4]]
    np.testing.assert_allclose(y[:, :2], 0.75 * IMAGE[:, :2] + 0.25 * below, atol=1e-6)
    np.testing.assert_allclose(y[:, 2:], np.pad(IMAGE[:, 2:, :, :-1], [(0, 0)] * 3 + [(1, 0)]), atol=1e-6)


def test_max_pool_with_index_names_the_first_maximum_and_never_the_padding():
    y, index = run("MaxPoolWithIndex", [[[[[-3.0, -1, -1], [-2, -5, -1]]]]], 2, kernel=2, stride=2, pad=1)
    assert y.tolist() == [[[[-3, -1], [-2, -1]]]]
    assert index.tolist() == [[[[0, 1], [3, 5]]]]


def batch_norm(x, variance):
    for name, value in {"x": x, "scale": [1], "bias": [0], "mean": [0], "variance": variance}.items():
        workspace.FeedBlob(name, value if name == "x" else np.float32(value))
    inputs, outputs = ["x", "scale", "bias", "mean", "variance"], ["y", "mean", "variance", "m", "s"]
    workspace.RunOperatorOnce(core.CreateOperator("SpatialBN", inputs, outputs, is_test=0))
    return workspace.FetchBlobs(outputs[:3])


def test_batch_norm_of_one_value_keeps_its_running_variance_finite():
    assert batch_norm(np.ones((1, 1, 1, 1), np.float32), [10])[2] == pytest.approx([9])


def test_batch_norm_takes_float16_images_with_float32_parameters():
    y, mean, _ = batch_norm(np.float16([[0], [2000]]), [1])
    assert (y.dtype, y.tolist(), mean.dtype, mean.tolist()) == (np.float16, [[-1], [1]], np.float32, [100])


def test_batch_norm_that_is_refused_leaves_its_statistics():
    with pytest.raises(RuntimeError, match=r"'variance' has shape \[2\]"):
        batch_norm(np.ones((2, 1), np.float32), [1, 1])
    assert workspace.FetchBlob("mean").tolist() == [0]


@np.errstate(all="ignore")  # as the engine runs kernels
def test_rotated_overlaps():
    square = np.array([5.0, 5, 2, 2, 30])
    others = np.array([square, [5, 5, 2, 2, 120], [5, 5, 2, 2, 75], [5, 5, 1, 1, 10], [9, 9, 2, 2, 30]])
    np.testing.assert_allclose(Pixels().overlaps(square, others), [1, 1, 0.5**0.5, 0.25, 0], atol=1e-12)


def test_detection_with_nothing_found_gives_empty_outputs():
    outputs = run("BoxWithNMSLimit", [np.zeros((3, 2)), np.ones((3, 8))], 6)
    assert [output.shape for output in outputs] == [(0,), (0, 4), (0,), (1,), (0,), (1, 2)]
    moved, counts = run("BBoxTransform", [np.zeros((0, 5)), np.zeros((0, 8)), [[9.0, 9, 1]]], 2)
    assert (moved.shape, counts.tolist()) == ((0, 8), [0])


def test_stylizer_noise_has_its_spread_and_stays_from_frame_to_frame():
    workspace.FeedBlob("pixels", np.zeros((1, 40, 40, 4), np.uint8))
    workspace.FeedBlob("mean", np.zeros(3, np.float32))
    net = core.Net("stylize")
    net.Proto().op.extend([core.CreateOperator(PREPROCESS, ["pixels", "mean"], ["planes"], noise_std=5.0)])
    net.Proto().device_option.random_seed = 1
    workspace.CreateNet(net)
    first, second = (workspace.RunNet(net) and workspace.FetchBlob("planes") for _ in range(2))
    assert first.std() == pytest.approx(5, rel=0.15)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "complaint"),
    [
        ("Conv", [IMAGE, FILTERS], {"kernel": 3}, "'x0' has 4 channels, but the weights take 2"),
        (
            "Conv",
            [IMAGE, FILTERS],
            {"kernel": 2, "group": 2},
            r"kernel is \[2, 2\], but the weights have size \[3, 3\]",
        ),
        ("Conv", [IMAGE, FILTERS], {"kernel": 3, "group": 2, "dilation": 3}, r"the window spans \[7, 7\]"),
        ("Conv", [IMAGE, FILTERS], {"kernel": 3, "group": 2, "pad": 1, "legacy_pad": 2}, "SAME cannot be combined"),
        ("Conv", [IMAGE, FILTERS], {"kernel": 3, "group": 0}, "'group' is 0"),
        ("ConvTranspose", [IMAGE, FILTERS[:4]], {"kernel": 3, "stride": 2, "adj": 2}, r"'adj' is \[2, 2\]"),
        ("DeformConv", [IMAGE, IMAGE, FILTERS], {"kernel": 3, "group": 2}, r"must have shape \[2, 18, 3, 4\]"),
        ("MaxPool", [IMAGE], {}, "'kernel' is required"),
        ("MaxPool", [IMAGE], {"kernel": 2, "stride": 0}, "must be at least 1"),
        ("MaxPool", [IMAGE], {"kernel": 2, "pad": 2}, "must be smaller than the kernel"),
        ("MaxPool", [IMAGE], {"kernel": 2, "strides": [1]}, "'strides' has 1 values, but must have 2"),
        ("MaxPool", [IMAGE], {"kernel": 2, "order": "CHWN"}, "must be NCHW or NHWC"),
        ("AveragePool", [IMAGE], {"global_pooling": 1, "stride": 2}, "global pooling takes no stride"),
        ("GroupNorm", [IMAGE, np.ones(4), np.ones(4)], {}, "4 channels, which do not divide into 32 groups"),
        ("SpatialBN", [IMAGE, *np.ones((4, 4))], {"is_test": 0}, "takes 5 with is_test=0"),
        ("ResizeNearest", [IMAGE], {"width_scale": -1.0}, "must be above 0"),
        ("ResizeNearest", [IMAGE], {"width_scale": 1e6, "height_scale": 1e6}, "GiB"),
        ("PadImage", [IMAGE], {"pad": 1, "mode": "wrap"}, "one of constant, reflect, edge"),
        ("PadImage", [IMAGE], {"pad": -3}, "crops more"),
        ("PadImage", [IMAGE], {"pad": 10**6}, "GiB"),
        ("RoIAlign", [IMAGE, [[2.0, 0, 0, 1, 1]]], {}, "'x1' names image 2, but the batch has 2"),
        ("RoIAlign", [IMAGE, [[0.0, 3, 3, 1, 1]]], {"aligned": 1}, "negative size"),
        ("RoIAlign", [IMAGE, [[0.0, 0, 0, 1e9, 1e9]]], {}, "too large"),
        ("RoIPool", [IMAGE, [[0, 0, 0, np.nan, 1]]], {}, "not finite"),
        ("BBoxTransform", [[[1.0, 0, 0, 1, 1]], np.zeros((1, 4)), [[9.0, 9, 1]]], {}, "outside a batch of 1"),
    ],
)
def test_bad_input_is_named(kind, inputs, arguments, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        run(kind, inputs, **arguments)


@pytest.mark.parametrize(
    ("kind", "image", "weights", "complaint"),
    [
        ("Conv", 3, 4, "'x' has 3 dimensions, but the weights take 4"),
        ("Conv", 5, 4, "'x' has 5 dimensions, but the weights take 4"),
        ("ConvTranspose", 3, 4, "'x' has 3 dimensions, but the weights take 4"),
        ("LC", 3, 6, "'x' has 3 dimensions, but the weights take 4"),
        ("Conv", 4, 2, "'w' has 2 dimensions, but must have 4"),
    ],
)
def test_a_wrong_rank_is_blamed_on_the_image_if_the_weights_could_be_right(kind, image, weights, complaint):
    workspace.FeedBlob("x", np.ones((1,) * image))
    workspace.FeedBlob("w", np.ones((1,) * weights))
    with pytest.raises(RuntimeError, match=complaint):
        workspace.RunOperatorOnce(core.CreateOperator(kind, ["x", "w"], "y", kernel=1))
