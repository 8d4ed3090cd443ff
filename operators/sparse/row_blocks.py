"""Look-ups in a table whose rows lie in consecutive blocks, one for each rank. These operators do the bookkeeping."""

import numpy as np

from operators import Array, Index, operator
from operators.core.arrays import to_host
from operators.core.checks import check_indices, check_lengths, check_shape, require
from operators.core.errors import BadInput
from operators.core.gradient import no_gradient
from operators.cuda.runtime import brought_to, gpu_holding


def block_of(rows: int, parts: int, part: int) -> range:
    """The rows of one block. The blocks' sizes differ by one at most."""
    return range(rows * part // parts, rows * (part + 1) // parts)


def _beside(like: Array, *results: Array) -> tuple[Array, ...]:
    return tuple(brought_to(result, gpu_holding(like)) for result in results)


@operator("PartitionIds", outputs=4, any_device=True, gradient_maker=no_gradient)
def partition_ids(
    block: Array, ids: Index, *, rows: int, parts: int, part: int, wrap_indices: bool = False
) -> tuple[Array, ...]:
    """Sorts ids by the block that holds them, in a table of `rows` rows. The first input is block `part` of `parts`.

    Gives how many ids each block has; the sorted ids, counted within their blocks; where each came from; and, in the
    shape of the ids, where each went.
    """
    require(0 <= part < parts <= rows, f"there is no block {part} of {parts} in a table of {rows} rows")
    if block.shape[:1] != (len(own := block_of(rows, parts, part)),):
        raise BadInput(f"has shape {list(block.shape)}, but must hold only rows {own.start} to {own.stop - 1}", block)
    flat = to_host(ids).ravel().astype(np.int64)
    if wrap_indices:
        flat[(flat < 0) & (flat >= -rows)] += rows
    try:
        check_indices(flat, rows)
    except BadInput as problem:
        raise BadInput(str(problem), ids) from None
    owners = ((flat + 1) * parts - 1) // rows
    order = np.argsort(owners.astype(np.min_scalar_type(parts)), kind="stable")  # narrow keys get a radix sort
    places = np.empty_like(order)
    places[order] = np.arange(order.size)
    within = (flat - rows * owners // parts)[order].astype(np.min_scalar_type(min(-rows, -(2**31))))
    return np.bincount(owners, minlength=parts), *_beside(block, within, order, places.reshape(ids.shape))


@operator("PartitionBags", outputs=5, any_device=True, gradient_maker=no_gradient)
def partition_bags(lengths: Index, counts: Index, order: Index) -> tuple[Array, ...]:
    """Cuts bags of ids into pieces, one for each block that a bag touches. The other inputs are from PartitionIds.

    Gives how many pieces each block has, and the pieces' lengths. Then, bag by bag: the pieces' positions, how many
    each bag has, and each one's share of its bag's ids.
    """
    sizes, by_block = to_host(lengths), to_host(counts)
    check_lengths(lengths, order.size)
    check_lengths(counts, order.size)
    check_shape(order, (order.size,))
    check_indices(order, order.size, "ids")
    bags = np.repeat(np.arange(sizes.size), sizes)[to_host(order)]
    blocks = np.repeat(np.arange(by_block.size), by_block)
    starts = np.flatnonzero(np.diff(blocks * sizes.size + bags, prepend=-1))
    piece_lengths, piece_bags = np.diff(starts, append=order.size).astype(np.int32), bags[starts]
    places = np.argsort(piece_bags, kind="stable")
    in_bag = np.bincount(piece_bags, minlength=sizes.size).astype(np.int32)
    shares = (piece_lengths / sizes[piece_bags])[places]
    return np.bincount(blocks[starts], minlength=by_block.size), *_beside(order, piece_lengths, places, in_bag, shares)
