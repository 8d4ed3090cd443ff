"""Joining, rearranging and reducing tensors."""

from typing import Any

from brew.helpers.common import Blob, Blobs, with_engine
from brew.registry import helper
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.model_helper import ModelHelper


@helper
def concat(model: ModelHelper, blobs_in: Blobs, blob_out: Blob, **kwargs: Any) -> BlobReference:
    """Joins blobs along `axis`, or else along the channels."""
    if kwargs.get("axis") is not None:
        kwargs.pop("order", None)
    return model.net.Concat(blobs_in, [blob_out, "_" + blob_out + "_concat_dims"], **kwargs)[0]


@helper
def depth_concat(model: ModelHelper, blobs_in: Blobs, blob_out: Blob, **kwargs: Any) -> BlobReference:
    """The older name of `concat`."""
    return concat(model, blobs_in, blob_out, **kwargs)


@helper
def transpose(
    model: ModelHelper, blob_in: Blob, blob_out: Blob, use_cudnn: bool = False, **kwargs: Any
) -> BlobReference:
    return model.net.Transpose(blob_in, blob_out, **with_engine(kwargs, "CUDNN", use_cudnn))


@helper
def sum(model: ModelHelper, blob_in: Blobs, blob_out: Blob, **kwargs: Any) -> BlobReference:
    return model.net.Sum(blob_in, blob_out, **kwargs)


@helper
def sub(model: ModelHelper, blob_in: Blobs, blob_out: Blob, **kwargs: Any) -> BlobReference:
    return model.net.Sub(blob_in, blob_out, **kwargs)


@helper
def reduce_sum(model: ModelHelper, blob_in: Blobs, blob_out: Blob, **kwargs: Any) -> BlobReference:
    return model.net.ReduceSum(blob_in, blob_out, **kwargs)


@helper
def arg_min(model: ModelHelper, blob_in: Blobs, blob_out: Blob, **kwargs: Any) -> BlobReference:
    return model.net.ArgMin(blob_in, blob_out, **kwargs)


@helper
def fused_8bit_rowwise_quantized_to_float(model: ModelHelper, blob_in: Blobs, blob_out: Blob) -> BlobReference:
    return model.net.Fused8BitRowwiseQuantizedToFloat(blob_in, blob_out)


@helper
def sparse_lengths_sum_4bit_rowwise_sparse(
    model: ModelHelper, blob_in: Blobs, blob_out: Blob, **kwargs: Any
) -> BlobReference:
    """Raises, since its operator is not supported."""
    return model.net.SparseLengthsSum4BitRowwiseSparse(blob_in, blob_out, **kwargs)  # type: ignore[attr-defined]
