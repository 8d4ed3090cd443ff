"""Embedding tables."""

from typing import Literal

from brew.helpers.common import Blob, InitializerClass
from brew.registry import helper
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.modeling.initializers import Fill, update_initializer
from netbuilder.modeling.model_helper import ModelHelper

_SMALL: Fill = ("UniformFill", {"min": -0.05, "max": 0.05})
_POOLINGS = {"sum": "SparseLengthsSum", "mean": "SparseLengthsMean", "max": "SparseLengthsMax"}
_PRIME = 679_891_637_603  # any that is far from a power of two; trained tables are laid out by it


def _hashed(model: ModelHelper, ids: Blob, name: Blob, rows: int) -> BlobReference:
    """IndexHash alone depends on the dtype, and its low bits are only the sum of an id's bytes."""
    mixed = model.net.Cast(ids, name + "_int64", to=DataType.INT64)
    for stage in "_mixed", "_remixed":  # one round leaves evenly spaced ids on a lattice
        mixed = model.net.IndexHash(mixed, name + stage, modulo=_PRIME)
    return model.net.Mod(mixed, name, divisor=rows)


@helper
def embedding(
    model: ModelHelper,
    blob_in: Blob,
    blob_out: Blob,
    rows: int,
    dim: int,
    *,
    lengths: Blob | None = None,
    pooling: Literal["sum", "mean", "max"] = "sum",
    weights: Blob | None = None,
    hashed: bool = False,
    table: Blob | None = None,
    weight_init: Fill | None = None,
    WeightInitializer: InitializerClass = None,
) -> BlobReference:
    """Looks ids up in the table `<out>_w` of [rows, dim], or in a shared `table`. Its gradient is sparse.

    With `lengths`, it pools each example's rows, and gives zeros where there are none; a sum may have `weights`, one
    for each id. `hashed` takes any integers, and hashes them into the rows.
    """
    demand(pooling in _POOLINGS, f"pooling is {pooling!r}, but must be 'sum', 'mean' or 'max'")
    demand(lengths is not None or (weights is None and pooling == "sum"), "pooling and weights need `lengths`")
    demand(weights is None or pooling == "sum", f"weights go with the pooling 'sum', not {pooling!r}")
    demand(rows > 0 and dim > 0, f"a table needs rows and columns, but would be {rows} by {dim}")
    initializer = update_initializer(WeightInitializer, weight_init, _SMALL)
    w = model.create_param(table or blob_out + "_w", [rows, dim], initializer)  # no weight: it cannot decay as a whole
    ids = _hashed(model, blob_in, blob_out + "_ids", rows) if hashed else blob_in
    if lengths is None:
        return model.net.Gather([w, ids], blob_out, wrap_indices=False)
    if weights is None:
        return model.net.add_operator(_POOLINGS[pooling], [w, ids, lengths], blob_out)
    return model.net.SparseLengthsWeightedSum([w, weights, ids, lengths], blob_out, grad_on_weights=True)
