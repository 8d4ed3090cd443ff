"""The layers that a LayerModelHelper knows by name, and what a layer of your own needs."""

from typing import Any

from netbuilder.modeling.errors import demand
from netbuilder.records.layers.base import (
    AccessedFeatures,
    InstantiationContext,
    LayerParameter,
    LayerPsParam,
    ModelLayer,
)
from netbuilder.records.layers.dense import FC, Concat, Dropout, FCWithoutBias, PairwiseSimilarity, Split
from netbuilder.records.layers.features import (
    IdList,
    IdListWithEvicted,
    IdScoreList,
    IdScoreListWithEvicted,
    almost_equal_schemas,
    get_avg_length,
    get_categorical_limit,
    get_key,
    is_request_only_scalar,
    set_request_only,
)
from netbuilder.records.layers.functional import Functional
from netbuilder.records.layers.losses import (
    BatchHuberLoss,
    BatchLRLoss,
    BatchMSELoss,
    BatchSigmoidCrossEntropyLoss,
    BatchSoftmaxLoss,
)
from netbuilder.records.layers.normalization import BatchNormalization, LayerNormalization
from netbuilder.records.layers.sparse import SparseFeatureHash, SparseLookup
from operators.core.errors import nearest
from operators.core.registry import catalogue

__all__ = [
    "FC",
    "AccessedFeatures",
    "BatchHuberLoss",
    "BatchLRLoss",
    "BatchMSELoss",
    "BatchNormalization",
    "BatchSigmoidCrossEntropyLoss",
    "BatchSoftmaxLoss",
    "Concat",
    "Dropout",
    "FCWithoutBias",
    "Functional",
    "IdList",
    "IdListWithEvicted",
    "IdScoreList",
    "IdScoreListWithEvicted",
    "InstantiationContext",
    "LayerNormalization",
    "LayerParameter",
    "LayerPsParam",
    "ModelLayer",
    "PairwiseSimilarity",
    "SparseFeatureHash",
    "SparseLookup",
    "Split",
    "almost_equal_schemas",
    "create_layer",
    "get_avg_length",
    "get_categorical_limit",
    "get_key",
    "get_layer_class",
    "is_request_only_scalar",
    "layer_exists",
    "register_layer",
    "set_request_only",
]

# Caffe2's other layers. Some share a name with an operator, which must not stand in for them.
UNSUPPORTED = """
    AdaptiveWeight AddBias ArcCosineFeatureMap BPRLoss BlobWeightedSum BucketWeighted ConstantWeight Conv
    FCWithBootstrap FeatureSparseToDense GatherRecord HomotopyWeight LabelSmooth LastNWindowCollector MapToRange
    MarginRankLoss MergeIdLists PositionWeighted RandomFourierFeatures ReservoirSampling SamplingTrain
    SelectRecordByContext SemiRandomFeatures SparseDropoutWithReplacement UniformSampling
"""

_layers: dict[str, type[ModelLayer]] = {
    name: value for name, value in globals().items() if isinstance(value, type) and ModelLayer in value.__mro__[1:]
}


def register_layer(name: str, layer: type[ModelLayer]) -> None:
    """Makes `model.<name>(...)` add this layer."""
    demand(name not in _layers, f"there is a layer named {name} already")
    _layers[name] = layer


def layer_exists(name: str) -> bool:
    return name in _layers


def get_layer_class(name: str) -> type[ModelLayer]:
    if name in _layers:
        return _layers[name]
    if name in UNSUPPORTED.split():
        raise AttributeError(f"netbuilder does not support the Caffe2 layer {name}")
    raise AttributeError(f"there is no layer or operator {name}.{nearest(name, [*catalogue(), *_layers])}")


def create_layer(layer_name: str, *args: Any, **kwargs: Any) -> ModelLayer:
    return get_layer_class(layer_name)(*args, **kwargs)
