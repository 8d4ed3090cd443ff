"""Operators that are translated through the functions by which ONNX defines them."""

from netbuilder.onnx.importing.node import Node
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.registry import rule


@rule(
    """AffineGrid Attention BlackmanWindow CausalConvWithState Celu CenterCropPad GeGLU
    GroupedMatMul HammingWindow HannWindow HardSwish LinearAttention LogCumSumExp MeanVarianceNormalization
    NegativeLogLikelihoodLoss Pack RMSNormalization RotaryEmbedding Shrink SoftmaxCrossEntropyLoss SwiGLU Swish
    Unpack""",
)
def by_definition(n: Node) -> list[Value | None]:
    return n.expand()
