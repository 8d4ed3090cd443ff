"""The operators that have no rule: which of their inputs are weights, and which cannot be traced."""

import re

from netbuilder.onnx.exporting.rules import traced
from operators.core.registry import catalogue
from operators.sparse.segments import ByLengths, BySortedIds, ByUnsortedIds

_CUTS, _REDUCTIONS = (ByLengths, BySortedIds, ByUnsortedIds), ("Sum", "Mean", "Max", "WeightedSum")

traced(" ".join(f"Sparse{cut.family}{reduction}" for cut in _CUTS for reduction in _REDUCTIONS), weights=(0,))
traced(" ".join(filter(re.compile(r"(Gather|Sparse.*)?Fused.BitRowwise").match, catalogue())), weights=(0,))
traced("SparseLengthsMean8BitsRowwise SparseLengthsSum8BitsRowwise", weights=(0, 3))
traced("SparseLengthsWeightedMean8BitsRowwise SparseLengthsWeightedSum8BitsRowwise", weights=(0, 4))
traced("Rowwise8BitQuantizedToFloat", weights=(0, 1))
traced("CopyRowsToTensor LearningRate ScatterAssign", weights=(0,))
traced("AtomicIter Iter ScatterWeightedSum SparseLengthsPositionalWeightedSum", weights=(0, 1))
traced("Adagrad RowWiseSparseAdagrad SparseAdagrad", weights=(0, 1))
traced("Adam", weights=(0, 1, 2, 5))
traced("RowWiseSparseAdam SparseAdam", weights=(0, 1, 2, 6))
traced("MomentumSGDUpdate SparseMomentumSGDUpdate", weights=(1, 3))
traced("FCGradient FCTransposedGradient MomentumSGD", weights=(1,))
traced("AffineChannel BatchBoxCox BatchOneHot ChannelBackpropStats GroupNorm LC LC1D LC2D LC3D RmsProp", weights=(1, 2))
traced("ElementwiseLinear RMSNorm", weights=(1, 2), by_sample=True)
traced("PiecewiseLinearTransform", weights=(1, 2, 3))

# They keep state, make text, or need the values or the open sizes of their inputs. With constants, some export.
UNTRACEABLE = """
    APMeter Accumulate* Assert CTC* DenseVectorToIdList EnforceFinite GFtrl GatherByKey GatherRangesTo*
    LambdaRankNdcg LengthsSplit LengthsTopK* MergeIdLists NCCL* PadEmptySamples Partition?* Quantile SegmentOneHot
    SparseToDenseMask* SplitByLengths String* UniqueUniformFill ViterbiPath rnn_internal_*
    *Conv*Gradient *Pool*Gradient *Resize*Gradient FlexibleTopKGradient ONNX*Gradient PairWiseLossGradient
    Reduce[BF]*[mn]Gradient RoI*Gradient SliceGradient PercentileGradient TileGradient
    UpsampleBilinearGradient ZeroGradient
"""
