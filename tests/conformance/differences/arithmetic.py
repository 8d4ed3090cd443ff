_MUL_IN_PLACE = "an in-place Mul's gradient reads overwritten blobs: zeros with broadcasting, else dA · Y for dB"
_FLAT_LEAKY_RELU = "with alpha=0 the gradient passes where the output is flat"

NOT_DERIVATIVES = {
    "LambdaRankNdcg": "LambdaRank's pulls are a heuristic: NDCG is flat between changes of rank",
    "SpatialSoftmaxWithLoss": "`scale` weights the gradient, and leaves the loss that is reported alone",
}

CAFFE2_BUGS = {
    ("Mul", 12): _MUL_IN_PLACE,
    ("Mul", 19): _MUL_IN_PLACE,
    ("Mul", 26): _MUL_IN_PLACE,
    ("MulGradient", 5): "dA overwrites dY before dB is worked out from it",
    ("LeakyRelu", 5): _FLAT_LEAKY_RELU,
    ("LeakyReluGradient", 4): _FLAT_LEAKY_RELU,
}
