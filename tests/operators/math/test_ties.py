"""Equal samples get equal scores, wherever they stand in the batch."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import catalogue


@pytest.mark.parametrize(("samples", "classes"), [(222, 5), (301, 81), (1003, 2)])
def test_fc_gives_equal_rows_equal_results(samples, classes):
    rng = np.random.default_rng(0)
    x = np.tile(rng.standard_normal(256, np.float32), (samples, 1))
    scores = catalogue()["FC"](x, rng.standard_normal((classes, 256), np.float32), np.zeros(classes, np.float32))
    assert len(np.unique(scores, axis=0)) == 1


def test_conv_gives_equal_images_equal_results():
    rng = np.random.default_rng(0)
    workspace.FeedBlob("x", np.tile(rng.standard_normal((128, 7, 7), np.float32), (222, 1, 1, 1)))
    workspace.FeedBlob("w", rng.standard_normal((64, 128, 1, 1), np.float32))
    workspace.RunOperatorOnce(core.CreateOperator("Conv", ["x", "w"], "y", kernel=1))
    y = workspace.FetchBlob("y")
    assert (y == y[0]).all()
