"""Multi-head attention. That of recurrent decoders is in `brew.rnn`."""

from brew.helpers.common import Blob
from brew.helpers.linear import fc
from brew.registry import helper
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.modeling.model_helper import ModelHelper

_HIDDEN = -1e30  # -inf would give NaN for a sequence without steps


def _heads(model: ModelHelper, x: Blob, name: Blob, dim_in: int, dim: int, heads: int) -> BlobReference:
    """A projection, as [batch, heads, steps, dim / heads]."""
    projected = fc(model, x, name, dim_in, dim, axis=2)
    apart, _ = model.net.Reshape(projected, [name + "_apart", name + "_shape"], shape=[0, 0, heads, dim // heads])
    return model.net.Transpose(apart, name + "_heads", axes=[0, 2, 1, 3])


def _within_lengths(model: ModelHelper, scores: BlobReference, lengths: Blob) -> BlobReference:
    by_key = model.net.Transpose(scores, scores + "_by_key", axes=[0, 3, 1, 2])
    masked = model.net.SequenceMask(
        [by_key, lengths], scores + "_masked", mode="sequence", repeat_from_axis=2, fill_val=_HIDDEN
    )
    return model.net.Transpose(masked, scores + "_by_query", axes=[0, 2, 3, 1])


@helper
def attention(
    model: ModelHelper,
    blob_in: Blob,
    blob_out: Blob,
    dim: int,
    heads: int = 1,
    *,
    memory: Blob | None = None,
    memory_dim: int | None = None,
    lengths: Blob | None = None,
    causal: bool = False,
) -> BlobReference:
    """Scaled dot-product attention of [batch, steps, dim] to itself, or to a `memory` of [batch, steps, memory_dim].

    Steps of the memory past its `lengths` have no effect, and with `causal` neither do those after a step's own.
    The parameters are those of the layers `<out>_query`, `<out>_key`, `<out>_value` and `<out>`.
    """
    demand(heads > 0 and dim % heads == 0, f"dim is {dim}, which {heads} heads cannot share equally")
    net, out, source = model.net, blob_out, blob_in if memory is None else memory
    if lengths is not None:
        source = net.SequenceMask([source, lengths], out + "_memory", mode="sequence", repeat_from_axis=2, fill_val=0.0)
    query = _heads(model, source if memory is None else blob_in, out + "_query", dim, dim, heads)
    key, value = (_heads(model, source, out + part, memory_dim or dim, dim, heads) for part in ("_key", "_value"))
    products = net.BatchMatMul([query, key], out + "_products", trans_b=1)
    scores = net.Scale(products, out + "_scores", scale=(dim // heads) ** -0.5)
    if lengths is not None:
        scores = _within_lengths(model, scores, lengths)
    if causal:
        scores = net.SequenceMask(scores, out + "_causal", mode="upper", batch=1, axis=3)
    mixed = net.BatchMatMul([net.Softmax(scores, out + "_shares", axis=3), value], out + "_mixed")
    by_step = net.Transpose(mixed, out + "_by_step", axes=[0, 2, 1, 3])
    joined, _ = net.Reshape(by_step, [out + "_joined", out + "_joined_shape"], shape=[0, 0, dim])
    return fc(model, joined, out, dim, dim, axis=2)
