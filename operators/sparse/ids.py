"""Hashing, merging and dropping ids."""

import numpy as np

from operators import Array, Context, Index, operator
from operators.core.arrays import namespace
from operators.core.checks import check_rank, check_shape, require
from operators.core.registry import every_input
from operators.sparse.segments import ByLengths, Segments, starts

_HASH_START, _HASH_FACTOR = 0xDEADBEEF, 65537  # Caffe2's: trained tables are laid out by this hash


@operator("IndexHash", in_place=[(0, 0)], shape=lambda ids, **_: ids)
def index_hash(ids: Index, *, modulo: int, seed: int = 0) -> Array:
    """Hashes each id into [0, modulo)."""
    require(ids.dtype in (np.int32, np.int64), f"is {ids.dtype}, but must be int32 or int64", ids)
    require(0 < modulo <= np.iinfo(ids.dtype).max, f"modulo is {modulo}, but must be a positive {ids.dtype}")
    start = np.array(_HASH_START * seed % 2**64, np.uint64).astype(ids.dtype)
    hashed = namespace(ids).full(ids.shape, start.item(), ids.dtype)
    for shift in range(0, 8 * ids.itemsize, 8):  # signed bytes, the lowest first; overflow wraps
        hashed = hashed * _HASH_FACTOR + (ids >> shift).astype(np.int8)
    return hashed % modulo


@operator("MergeIdLists", outputs="lengths ids", sized_by=every_input)
def merge_id_lists(lengths: Index, ids: Index, *more: Index) -> tuple[Array, Array]:
    """Unites several (lengths, ids) pairs: each example's distinct ids, in rising order."""
    require(len(more) % 2 == 0, "its inputs must be pairs of lengths and ids")
    lists, owners = (ids, *more[1::2]), []
    for its_lengths, its_ids in zip((lengths, *more[::2]), lists):
        check_shape(its_lengths, lengths.shape)
        check_rank(its_ids, 1)
        owners.append(ByLengths().segments(its_lengths, len(its_ids), "ids").ids)
    examples, merged = np.concatenate(owners), np.concatenate(lists)
    order = np.argsort(merged, kind="stable")
    order = order[np.argsort(examples[order], kind="stable")]
    examples, merged = examples[order], merged[order]
    is_new = namespace(ids).ones(len(merged), bool)
    is_new[1:] = (merged[1:] != merged[:-1]) | (examples[1:] != examples[:-1])
    return Segments(examples[is_new], len(lengths)).sizes().astype(np.int32), merged[is_new]


@operator("SparseDropoutWithReplacement", outputs="ids lengths?", effects=True)
def sparse_dropout_with_replacement(
    ids: Index, lengths: Index, *, ratio: float = 0.0, replacement_value: int = 0, context: Context
) -> tuple[Array, Array]:
    """With the probability `ratio`, replaces an example's ids by the single id `replacement_value`."""
    require(0 <= ratio <= 1, f"ratio is {ratio:g}, but must lie between 0 and 1")
    check_rank(ids, 1)
    examples = ByLengths().segments(lengths, len(ids), "ids").ids
    dropped = context.xp.asarray(context.random.random(len(lengths)) < ratio)
    new_lengths = np.where(dropped, 1, lengths)
    new_ids = context.xp.full(ByLengths().items(new_lengths), replacement_value, ids.dtype)
    kept = np.flatnonzero(~dropped[examples])
    new_ids[kept + (starts(new_lengths) - starts(lengths))[examples[kept]]] = ids[kept]
    return new_ids, new_lengths
