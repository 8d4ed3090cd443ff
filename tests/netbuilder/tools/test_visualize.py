"""Grids of images. The expected values are Caffe2's."""

import numpy as np
import pytest
from caffe2.python import visualize

matplotlib = pytest.importorskip("matplotlib")


@pytest.fixture(autouse=True)
def axes():
    matplotlib.use("Agg")
    from matplotlib import pyplot

    yield pyplot.gca()
    pyplot.close()


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize("shape", [(3, 2, 2), (3, 2, 2, 1), (3, 4)])
def test_patches_fill_a_grid_on_their_mean(shape, axes):
    grid = visualize.PatchVisualizer().ShowMultiple(counting(*shape).astype(np.uint8))
    assert grid.tolist() == [[0, 1, 5.5, 4, 5], [2, 3, 5.5, 6, 7], [5.5] * 5, [8, 9, *[5.5] * 3], [10, 11, *[5.5] * 3]]
    (image,) = axes.images
    assert (image.get_cmap().name, image.get_interpolation(), axes.axison) == ("gray", "nearest", False)
    np.testing.assert_array_equal(image.get_array(), grid)


def test_columns_background_and_gap_can_be_chosen():
    grid = visualize.PatchVisualizer().ShowMultiple(counting(3, 4), ncols=3, bg_func=np.max)
    assert grid.tolist() == [[0, 1, 11, 4, 5, 11, 8, 9], [2, 3, 11, 6, 7, 11, 10, 11]]
    assert visualize.PatchVisualizer(gap=2).ShowMultiple(counting(2, 1, 1)).tolist() == [[0, 0.5, 0.5, 1]]


def test_images_are_stretched_and_channels_are_parted():
    viewer = visualize.PatchVisualizer()
    np.testing.assert_allclose(viewer.ShowImages(counting(2, 1, 2) + 3), [[0, 1 / 3, 0.5, 2 / 3, 1]])
    assert viewer.ShowChannels(counting(2, 2, 2)).tolist() == [[0, 2, 3.5, 1, 3], [4, 6, 3.5, 5, 7]]
    assert viewer.ShowSingle(counting(4)).tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("show", "shape", "drawn"),
    [
        (visualize.NCHW.ShowMultiple, (2, 1, 2, 3), (2, 7)),
        (visualize.NCHW.ShowMultiple, (2, 3, 1, 2), (1, 5, 3)),
        (visualize.NCHW.ShowChannels, (2, 2, 3), (2, 7)),
        (visualize.NHWC.ShowMultiple, (2, 2, 3, 1), (2, 7)),
    ],
)
def test_blobs_are_shown_in_either_order(show, shape, drawn, axes):
    assert show(counting(*shape) / 12) is None
    assert axes.images[0].get_array().shape == drawn


@pytest.mark.parametrize(
    ("shape", "problem"), [((2, 1, 1, 2), "one or three channels"), ((2, 5), "5 values"), ((0, 2, 2), "no patches")]
)
def test_what_is_no_image_is_refused(shape, problem, axes):
    with pytest.raises(RuntimeError, match=problem):
        visualize.NHWC.ShowMultiple(counting(*shape))
    assert not axes.images
