import numpy as np
import pytest
from caffe2.python import core
from caffe2.python import hypothesis_test_util as hu
from hypothesis import given, settings

SQUARE = core.CreateOperator("Sqr", "x", "y")


class TestAnOperator(hu.HypothesisTestCase):
    @settings(max_examples=5, derandomize=True, deadline=None, database=None)
    @given(x=hu.tensor(max_dim=2, max_value=3), **hu.gcs_cpu_only)
    def test_a_right_one_passes(self, x, gc, dc):
        assert x.dtype == np.float32 and x.size <= 9 and np.abs(x).max() <= 1
        gradient = {"output_to_grad": "y", "grad_reference": lambda dy, outputs, inputs: [2 * inputs[0] * dy]}
        self.assertReferenceChecks(gc, SQUARE, [x], lambda x: [x * x], **gradient)
        self.assertGradientChecks(gc, SQUARE, [x], 0, [0])
        self.assertDeviceChecks(dc * 2, SQUARE, [x], [0])
        self.assertValidationChecks(gc, SQUARE, [x], lambda x, y: np.testing.assert_allclose(y, x * x))

    def test_a_wrong_one_fails(self):
        inputs, wrong = [np.float32([3])], [core.CreateOperator("Copy", "y_grad", "x_grad")]
        with pytest.raises(AssertionError, match="in 'y'"):
            self.assertReferenceChecks(hu.cpu_do, SQUARE, inputs, lambda x: [x])
        with pytest.raises(AssertionError, match="in 'y'"):
            self.assertReferenceChecks(hu.cpu_do, SQUARE, inputs, lambda x: [np.float32(9)])
        with pytest.raises(AssertionError, match="in 'x_grad'"):
            self.assertGradientChecks(hu.cpu_do, SQUARE, inputs, 0, [0], grad_ops=wrong)
        with pytest.raises(AssertionError, match="not raised"):
            self.assertRunOpRaises(hu.cpu_do, SQUARE, inputs)
