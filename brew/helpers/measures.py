"""Measures that add up from run to run, until `measures.collect` reads them."""

from brew.helpers.common import Blob, Blobs
from brew.registry import helper
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobReference, as_list
from netbuilder.modeling.errors import demand
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.types import Shape
from operators.nn.totals import AUC_SHAPE, LOG_LOSS_SHAPE


def _measure(model: ModelHelper, kind: str, shape: Shape, inputs: Blobs, name: Blob) -> BlobReference:
    demand(len(as_list(inputs)) == 2, "a measure takes [logits, labels]")
    own = name + f"/{model.name.replace('/', '_')}_totals"  # a test model in the same workspace counts apart
    totals = model.param_init_net.ConstantFill([], own, shape=shape, value=0.0, dtype=DataType.DOUBLE)
    model.param_init_net.ledger.optional_state.add(str(totals))
    return model.net.add_operator(kind, [totals, *as_list(inputs)], totals)


@helper
def auc(model: ModelHelper, blob_in: Blobs, name: Blob = "auc") -> BlobReference:
    """The area under the ROC curve of [logits, labels]. Logits that agree to about four digits count as a tie."""
    return _measure(model, "AccumulateAuc", AUC_SHAPE, blob_in, name)


@helper
def log_loss(model: ModelHelper, blob_in: Blobs, name: Blob = "log_loss") -> BlobReference:
    """The mean cross-entropy of [logits, labels], for labels from 0 to 1."""
    return _measure(model, "AccumulateLogLoss", LOG_LOSS_SHAPE, blob_in, name)
