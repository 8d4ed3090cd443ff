"""Vision operators. tests/operators/vision/test_gradients.py checks these cases' outputs and true gradients."""

_TEST_MODE = "with is_test, Caffe2 applies the training gradient, and takes the variance for 1 / std"
_WRONG_CORNER = "Caffe2's gradient sums from the top left corner; the derivative sums from the bottom right"
_NO_VALID_CASE = "this refusal is right, but the checker counts it only beside a valid case, and all hold the bug"
_CHANNELS_LAST = "Caffe2's gradient reads NHWC tensors as if they were NCHW"

CAFFE2_BUGS = {
    (name, number): why
    for name, numbers, why in [
        ("SpatialBN", (1, 3, 5, 12, 14, 15), _TEST_MODE),
        ("SpatialBNGradient", (2, 4, 5), _TEST_MODE),
        ("IntegralImage", range(6), _WRONG_CORNER),
        ("IntegralImage", (6,), _NO_VALID_CASE),
        ("IntegralImageGradient", range(6), _WRONG_CORNER),
        ("IntegralImageGradient", (6,), _NO_VALID_CASE),
        ("RoIAlign", (0, 4, 5), _CHANNELS_LAST),
        ("RoIAlignGradient", (0, 4, 6), _CHANNELS_LAST),
    ]
    for number in numbers
}
