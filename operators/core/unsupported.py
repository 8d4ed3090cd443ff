"""Caffe2's operators that are out of scope, so that an error can say why a name is not found."""

import re

KINDS = {
    "Int8 operators of DNNLOWP": (
        "Int8(BatchMatMul|ConvPackWeight|DequantizeRowWise|ElementwiseLinear|FCRelu|Gather|GenQuantParams|GroupNorm"
        "|LSTMUnit|Mul|SpatialBN(Relu)?|Tanh)"
    ),
    "vendor-only operators": "ATen|C10.*|Fb.*|Onnxifi|TensorRT|ConvFusion|.*(IDEEP|MKL|NNPACK).*|Recurrent(Param.et)?",
    "dataset and record operators": (
        "AtomicAppend|CheckDatasetConsistency|ComputeOffset|CreateTreeCursor|GetCursorOffset|ResetCursor"
        "|Read(Next|Random)Batch|SortAndShuffle|TrimDataset|(Un)?PackRecords|LastNWindowCollector|ReservoirSampling"
        "|.*RebatchingQueue"
    ),
    "specialised operators": (
        "BisectPercentile|ByteWeightDequant|ConcatBatchMatMulBatchGatherOp|(Conv|Sum)Relu|DataCouple|HSoftmax.*"
        "|HuffmanTreeHierarchy|Merge.*FeatureTensors.*|NGramFromCategorical|NormalizePlanarYUV|QuantDecode.*"
        "|RMACRegions|ScaleBlobs|SelfBinningHistogram|StumpFunc.*|TT(Linear.*|Sparse.*)?|UnsafeCoalesce|WeightScale"
        "|.*(Fake|Rand)RowwiseQuantized.*|.*BitRowwiseSparse|SparseLengthsSumSparseLookup"
    ),
    "statistics operators": "StatRegistry.*|(Average|Increment|StdDev)Put|GetGPUMemoryUsage",
    "operators that kill the process": "Crash|LogFatal",
    "Python operators on DLPack capsules": "PythonDLPack(Gradient)?",
}


def unsupported_kind(name: str) -> str | None:
    return next((kind for kind, pattern in KINDS.items() if re.fullmatch(pattern, name)), None)
