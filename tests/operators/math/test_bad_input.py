"""Each refusal names its cause."""

import re

import numpy as np
import pytest

from tests.support.single_operators import floats, ints

V, M = np.ones(3, np.float32), np.ones((2, 3), np.float32)
PIECES = {"slopes": [1.0, 2.0], "intercepts": [0.0, 0.0], "binary": 1}


@pytest.mark.parametrize(
    ("name", "inputs", "arguments", "problem"),
    [
        ("Add", [M, V[:2]], {}, "'x1' has shape [2], which does not broadcast with [2, 3]"),
        ("Add", [M, V], {"broadcast": 1, "axis": 0}, "'x1' has shape [3], which does not match [2, 3] from axis 0"),
        ("Add", [M, V], {"axis": 1}, "need broadcast=1"),
        ("Add", [M, V], {"broadcast": 1, "axis_str": "X"}, "must be one letter of 'NCHW'"),
        ("Add", [V, M], {"outputs": ["x0"]}, "'x0' has shape [3], so a result of [2, 3] cannot replace it"),
        ("Add", [V, ints(1)], {}, "'x1' is int32, but must be float32"),
        ("Div", [ints(1), ints(0)], {}, "cannot be divided by zero"),
        ("Mod", [ints(1)], {"divisor": 0}, "'divisor' must not be 0"),
        ("BitwiseOr", [V, V], {}, "must be an integer or bool tensor"),
        ("Pow", [V], {}, "a second input or the argument 'exponent'"),
        ("Pow", [M, V], {}, "'x1' has shape [3], but must have shape [2, 3]"),
        ("WeightedSum", [V, floats(1), V], {}, "pairs of a tensor and its weight"),
        ("WeightedSum", [V, floats(1), V, V], {}, "'x3' has 3 elements, but must have 1"),
        ("WeightedSum", [V, floats(1), np.ones(3), floats(1)], {}, "'x2' is float64, but must be float32"),
        ("MatMul", [M, M], {}, "'x1' gives a matrix of 2 rows, but the matrix before it has 3 columns"),
        ("BatchMatMul", [np.stack([M, M]), M.T], {}, "set broadcast=1"),
        ("ReduceSum", [M], {"axes": [2]}, "there is no axis 2"),
        ("ReduceBackSum", [M], {"num_reduce_dim": 3}, "'num_reduce_dim' cannot be 3"),
        ("ReduceBackSum", [M, ints(1, 4)], {}, "'x1' holds 4 at position 1"),
        ("ArgMax", [M[:, :0]], {}, "is empty along axis 1"),
        ("LpNorm", [V], {"p": 3}, "must be 1 or 2"),
        ("Logit", [V], {"eps": 0.5}, "between 0 and 0.5"),
        ("Glu", [M], {}, "cannot be halved"),
        ("PRelu", [M, V[:2]], {}, "'x1' has 2 slopes, but must have 1 or 3"),
        ("SquareRootDivide", [M, ints(1, -1)], {}, "'x1' holds a negative number"),
        ("DotProductWithPadding", [M, M[:, :2]], {"replicate": 1}, "rows of 2 elements cannot be repeated to make 3"),
        ("PiecewiseLinearTransform", [V], {**PIECES, "bounds": [0.0, 2.0, 1.0]}, "rising order"),
        ("PiecewiseLinearTransform", [V], {**PIECES, "bounds": [0.0, 1.0]}, "2 bounds and 2 slopes do not make"),
        ("PiecewiseLinearTransform", [V], PIECES, "give all of 'bounds'"),
        ("SoftmaxWithLoss", [M, ints(0, 3)], {"outputs": 2}, "'x1' holds 3 at position 1, but there are 3 classes"),
        ("SoftmaxWithLoss", [M, floats(0, 1)], {"outputs": 2}, "must hold class numbers"),
        ("SoftmaxWithLoss", [M, ints(0, 1)], {"outputs": 2, "label_prob": 1}, "must hold probabilities"),
        ("Accuracy", [M, ints(0)], {}, "'x1' has 1 labels, but there are 2 samples"),
        ("SigmoidCrossEntropyWithLogits", [V, V], {"log_D_trick": 1, "unjoined_lr_loss": 1}, "not both"),
        ("PairWiseLoss", [V, V, ints(2)], {}, "'x2' sums to 2, but there are 3 scores"),
        ("Dropout", [V], {"ratio": 1.0, "is_test": 0}, "less than 1"),
        ("Dropout", [V], {}, "'is_test' is required"),
        ("DropoutGrad", [V], {"is_test": 0}, "needs Dropout's mask"),
    ],
)
def test_refusal(run, name, inputs, arguments, problem):
    with pytest.raises(RuntimeError, match=re.escape(problem)):
        run(name, inputs, **arguments)
