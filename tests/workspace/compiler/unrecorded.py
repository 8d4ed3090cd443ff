"""An operator and its inputs for each that has no recorded case. Their gradients are derived from these."""

import numpy as np

from netbuilder import core
from operators.nn.totals import AUC_SHAPE
from tests.support import vision_samples as vision

_rng = np.random.default_rng(0)


def floats(*shape):
    return _rng.uniform(0.1, 0.9, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def sample(kind, /, *inputs, outputs=1, **arguments):
    """`outputs` is their number, or their names. The inputs are x0, x1, ..."""
    blobs = {f"x{i}": x for i, x in enumerate(inputs)}
    names = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    return core.CreateOperator(kind, list(blobs), names, **arguments), blobs


_X, _IMAGE, _NONE, _ONE = floats(6, 20), floats(2, 4, 6, 10), floats(0), floats(1)
_IDS, _LENGTHS, _SORTED = ints(3, 0, 5, 3, 1, 2), ints(2, 0, 4), ints(0, 0, 1, 2, 2, 2)
_BYTES, _BOXES = (floats(2, 6, 10, 4) * 255).astype(np.uint8), vision.UPRIGHT.astype(np.float32)
_STATE = floats(1, 3, 4)
_CODES, _FILTERS = (np.random.default_rng(1).integers(0, 256, (3, 4, *size), np.uint8) for size in ((21, 20), (20, 3)))
_ZERO = np.uint8([130])

SAMPLES = [
    sample("AccumulateAuc", np.zeros(AUC_SHAPE), _X - 0.5, _X > 0.6, outputs=["x0"]),
    sample("AccumulateLogLoss", np.ones(3), _X - 0.5, floats(6, 20), outputs=["x0"]),
    *(sample(f"ONNX{name}", _X) for name in ("Asinh", "Atanh", "Expm1", "Log1p", "Round", "IsInf", "ReverseOrder")),
    *(sample(f"ONNX{name}", _X) for name in ("PowerOfTwo", "NumberElements", "LogSoftmax", "Hardmax", "NonZero")),
    *(sample(f"ONNX{name}", _X, floats(20)) for name in ("Equal", "Pow", "MatMul")),
    *(sample(f"ONNX{name}", _X, ints(1)) for name in ("CumProd", "Unsqueeze", "Trilu")),
    *(sample("ONNXReduce", _X, ints(1), kind=kind) for kind in ("Mean", "Max", "Prod", "L2", "LogSumExp")),
    *(sample("ONNXResize", _IMAGE, _NONE, _NONE, ints(2, 4, 9, 20), mode=mode) for mode in ("nearest", "cubic")),
    *(sample("ONNXPad", _X, ints(1, 2, -1, 3), ints(), mode=mode) for mode in ("constant", "reflect")),
    *(sample("ONNXPut", _X, floats(6), _IDS, reduction=reduction) for reduction in ("none", "add", "mean")),
    sample("PartitionIds", floats(3, 2), _IDS, outputs=4, rows=6, parts=2, part=0),
    sample("PartitionBags", _LENGTHS, ints(3, 3), ints(1, 4, 5, 0, 2, 3), outputs=5),
    sample("ONNXAcosh", _X + 1),
    sample("ONNXQuantizeLinear", _X, floats(20) / 99, _CODES[0, 0, 0]),
    sample("ONNXDequantizeLinear", _CODES, floats(4), _CODES[0, :, 0, 0]),
    sample("ONNXDynamicQuantizeLinear", _X, outputs=3),
    *(sample(f"ONNX{name}Integer", _CODES, _FILTERS, _ZERO, _ZERO) for name in ("MatMul", "Conv")),
    *(
        sample(f"ONNXQLinear{name}", _CODES, _ONE, _ZERO, _FILTERS, _ONE, _ZERO, _ONE * 999, _ZERO)
        for name in ("MatMul", "Conv")
    ),
    sample("ONNXMod", _X, floats(20), fmod=True),
    sample("ONNXCast", _X * 99, to="uint32"),
    sample("ONNXBitCast", _X, to="uint8"),
    sample("ONNXNarrowFloat", _X, mantissa_bits=7, least_exponent=-126, largest=3e38, overflow=np.inf),
    sample("ONNXBitwiseNot", _IDS),
    sample("ONNXBitShift", _IDS, ints(0, 1, 63, 64, -1, 7), left=True),
    sample("ONNXWhere", _X, floats(20), _X > 0.5),
    sample("ONNXBroadcast", floats(6, 1), floats(20), outputs=2),
    sample("ONNXElementPlaces", _X, _IDS.reshape(2, 3) - 2),
    sample("ONNXSlicePlaces", _X, _IDS.reshape(3, 2) - 2),
    sample("ONNXTake", _X, _IDS),
    sample("ONNXCompress", _X, _IDS > 1),
    sample("ONNXReverseSequence", floats(5, 3, 9), _LENGTHS),
    sample("ONNXOneHot", _IDS, ints(7), floats(2)),
    sample("ONNXMaxPoolPlaces", _IMAGE, kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
    sample("ONNXSumPool", _IMAGE, kernel_shape=[3, 2], dilations=[1, 2], pads=[1, 0, 1, 1], divide_by="inputs"),
    sample("ONNXSumPool", floats(2, 3, 40), kernel_shape=[3], strides=[2], ceil_mode=True),
    sample("ONNXPatchPlaces", floats(1, 4, 9), ints(4, 4), ints(2, 2), outputs=2),
    sample("ONNXEinsum", _IMAGE, floats(1, 4, 5, 10), equation="...id,...jd->...ji"),
    sample("ONNXEinsum", floats(6, 6, 3), _X, floats(20, 5), equation="iik,ij,jl->l"),
    sample("ONNXDet", floats(2, 3, 3)),
    sample("ONNXCumSum", _IMAGE, ints(2), exclusive=True, reverse=True),
    sample("ONNXGridSample", _IMAGE, floats(2, 5, 7, 2) * 3 - 1.5),
    sample("ONNXUnique", _IDS),
    sample("ONNXNonMaxSuppression", floats(1, 5, 4), floats(1, 2, 5), ints(3), _ONE, _ONE / 9),
    sample("ONNXReshape", _X, ints(0, -1, 2)),
    sample("ONNXSqueeze", _STATE),
    sample("ONNXSlice", _X, ints(1, 2**63 - 1), ints(-1, -(2**63)), ints(2, -3)),
    sample("ONNXSplit", _X, outputs=3, axis=1),
    sample("ONNXTile", _X, ints(2, 3)),
    sample("ONNXBlocks", _IMAGE, size=2, to_depth=True),
    sample("ONNXSpread", floats(20), _X),
    sample("BatchMatMulGradient", floats(2, 6, 5), floats(2, 5, 7), floats(2, 6, 7), outputs=2),
    sample("Pow", _X, floats(6, 20)),
    sample("Cast", _X, to=core.DataType.DOUBLE),
    sample("Range", _ONE, _ONE + 9, _ONE),
    sample("Accumulate", _X),
    sample("Append", _X, floats(2, 20), outputs=["x0"]),
    sample("AsyncNetBarrier", _X, outputs=["x0"]),
    *(
        sample(f"FP{bits}MomentumSGDUpdate", _X, _X / 2, _ONE, _X * 2, outputs=["x0", "x1", "x3"], momentum=0.9)
        for bits in (16, 32)
    ),
    sample("InferenceLSTM", floats(6, 3, 5), _STATE, _STATE, floats(16, 5), floats(16, 4), outputs=3, has_biases=False),
    sample("SwapBestPath", _X, _IDS),
    sample("rnn_internal_apply_link", ints(1), _X, outputs=["y0", "x1"], offset=1, window=1),
    sample("rnn_internal_accumulate_gradient_input", ints(1), _X, _X * 2, outputs=["x2"], offset=1),
    sample("SparseLengthsMax", _X, _IDS, _LENGTHS),
    sample("LengthsMeanGradient", floats(3, 20), _LENGTHS),
    *(
        sample(
            f"Sparse{cut}Segment{reduction}Gradient", *[floats(6)] * ("Weighted" in reduction), floats(3, 20), _SORTED
        )
        for cut in ("Sorted", "Unsorted")
        for reduction in ("Sum", "Mean", "WeightedSum")
    ),
    sample("SparseLengthsWeightedSumWithMainInputGradient", floats(6), floats(3, 20), _LENGTHS, _X, _IDS, outputs=2),
    sample("Percentile", floats(9, 2), np.sort(floats(6, 2), 0), ints(2, 4)),
    *(sample(f"{name}Fill", shape=[6, 21]) for name in ("Gaussian", "Xavier", "MSRA", "UniformInt", "Float16Uniform")),
    sample("UniformFill", _X, _ONE, _ONE + 1),
    sample("UniqueUniformFill", shape=[6], min=0, max=9),
    sample("WeightedSample", _X, _X * 2, outputs=2),
    sample("WeightedMultiSampling", floats(20).cumsum(), num_samples=50),
    sample("IntegralImage", _IMAGE),
    sample("DeformConv", _IMAGE, floats(2, 8, 5, 9), floats(3, 4, 2, 2), kernel=2),
    sample("MaxPoolWithIndex", _IMAGE, outputs=2, kernel=3, stride=2),
    sample("RoIAlignRotated", _IMAGE, vision.ROTATED.astype(np.float32), **vision.BINS),
    sample("RoIPool", _IMAGE, _BOXES, outputs=2, **vision.BINS),
    *((each.operator(), each.feeds(np.float32)) for each in vision.DETECTRON),
    sample("GenerateProposalsCPP", floats(1, 1, 3, 3), floats(1, 4, 3, 3), floats(1, 3) + 9, _BOXES[:1, 1:], outputs=2),
    sample("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", _BYTES, floats(3)),
    sample("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", floats(2, 3, 6, 10) * 99, floats(3)),
]
