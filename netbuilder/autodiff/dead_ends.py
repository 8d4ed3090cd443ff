"""The operators at which, as in Caffe2, a gradient stops without an error."""

import re

from operators.proto.caffe2_pb2 import OperatorDef
from operators.registry import find

# They make, read or encode data, or serve quantised tables: nothing before them could be trained.
_SOURCES = re.compile(
    r"""
    .*Fill | Range | Size | Shape | (Atomic)?Iter | LearningRate.* | Load | TensorProtosDBInput | ImageInput
    | TextFileReaderRead | .*Dequeue.* | .*OneHot | BatchBucketize | Percentile
    | .*Quantized.* | SparseLengths.*Bits?Rowwise.*
    | BooleanMaskLengths | DenseVectorToIdList | MergeIdLists | GatherRangesToDense | ViterbiPath
    """,
    re.VERBOSE,
)

# These pass numbers on, so whatever feeds them is silently left untrained in Caffe2.
_BLOCKERS = frozenset(
    {
        "BooleanUnmask",
        "Conditional",
        "EnsureCPUOutput",
        "InferenceLSTM",
        "LengthsPad",
        "LengthsPartition",
        "Partition",
        "SwapBestPath",
    }
)


def is_source(op: OperatorDef) -> bool:
    is_ours = find(op.type).is_built_in  # a user's name may look like one of these
    return not op.input or (is_ours and _SOURCES.fullmatch(op.type) is not None)


def blocks_gradients(op: OperatorDef) -> bool:
    return op.type in _BLOCKERS
