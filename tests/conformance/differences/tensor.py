NOT_DERIVATIVES = {
    "Cast": "its gradient has the type that `from_type` states, which the float64 check does not change",
    "CopyRowsToTensor": "it resets rows of a parameter, and lets their gradients through so that they go on learning",
    "FloatToHalf": "rounding is passed straight through, and the gradient arrives in float16",
    "HalfToFloat": "it takes only float16",
    "NegateGradient": "reversing the gradient is its purpose",
}
