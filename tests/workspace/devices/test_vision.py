"""The vision operators and arguments that have no recorded case, on a GPU against the CPU."""

import numpy as np
import pytest

from netbuilder import core
from tests.conformance import vision_scenarios as scenarios
from tests.support.gpus import gpu
from tests.support.vision_training import assert_same_blobs, each_sample, train


@each_sample
def test_gpu_agrees_with_cpu(sample, cupy):
    assert_same_blobs(train(sample, sample.feeds(), gpu())[1], train(sample, sample.feeds())[1])


@pytest.mark.parametrize("name", ["box_transform", "rotated_box_transform", "pyramid"])
def test_boxes_are_moved_and_shared_out_as_caffe2_does_on_the_cpu(name, cupy):
    with core.DeviceScope(gpu()), np.load(scenarios.RESULTS) as recorded:
        np.testing.assert_allclose(scenarios.results(name), recorded[name], rtol=1e-4, atol=1e-5)
