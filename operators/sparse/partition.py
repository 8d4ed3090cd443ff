"""Dealing rows out to shards by their keys, and collecting them again."""

import numpy as np

from operators import Alike, Array, Context, Gradient, Index, operator
from operators.core.arrays import placeholder
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.makers import trace_back
from operators.sparse.segments import ByLengths, Segments, filled


def _members(keys: Array, shards: int) -> list[Array]:
    """For each shard, the positions of the keys that it owns."""
    owners = keys.ravel().astype(np.int64) % shards
    return [np.flatnonzero(owners == shard) for shard in range(shards)]


def _shard_count(context: Context) -> int:
    shards, rest = divmod(len(context.outputs), len(context.inputs))
    require(rest == 0, f"it has {len(context.outputs)} outputs, but each shard takes {len(context.inputs)}")
    return shards


def _columns(keys: Array, values: tuple[Array, ...], shards: int, pack: bool) -> list[Array]:
    """The keys and the values, each with one row per key."""
    columns = [keys.ravel() // shards if pack else keys.ravel()]
    for value in values:
        row = value.shape[keys.ndim :]
        check_shape(value, keys.shape + row)
        columns.append(value.reshape(keys.size, *row))
    return columns


@operator("Partition", outputs="shards...", sized_by=(0,))
def partition(keys: Index, *values: Array, pack_first_input: bool = False, context: Context) -> tuple[Array, ...]:
    """Sends each key and its rows to the shard `key mod shards`. `pack_first_input` divides the keys by `shards`."""
    shards = _shard_count(context)
    columns = _columns(keys, values, shards, pack_first_input)
    return tuple(column[members] for members in _members(keys, shards) for column in columns)


@operator("LengthsPartition", outputs="lengths shards...", sized_by=(0, 1))
def lengths_partition(
    lengths: Index, keys: Index, *values: Array, pack_first_input: bool = False, context: Context
) -> tuple[Array, ...]:
    """Partition for keys in segments: each shard also gets the segments' lengths in it."""
    shards = _shard_count(context)
    segments = ByLengths().segments(lengths, keys.size, "keys")
    columns = _columns(keys, values, shards, pack_first_input)
    results: list[Array] = []
    for members in _members(keys, shards):
        results.append(Segments(segments.ids[members], segments.total).sizes().astype(lengths.dtype))
        results.extend(column[members] for column in columns)
    return tuple(results)


@partition.gradient
@lengths_partition.gradient
def _(g: Gradient) -> None:
    first = 1 if g.op.type == partition.name else 2  # the position of the first tensor of rows
    width, shards = len(g.inputs), len(g.outputs) // len(g.inputs)
    for x in g.inputs[first:]:
        outputs = {shard * (first + 1) + first: shard * width + x.position for shard in range(shards)}
        trace_back(g, x, [*g.inputs[:first], x], outputs, shards * (first + 1))


def _gathered_shape(keys: Array, first: Array, *_: Array, **__: object) -> Array:
    return placeholder(keys.shape + first.shape[1:], first.dtype)


@operator("GatherByKey", shape=_gathered_shape)
def gather_by_key(keys: Index, first: Alike, *others: Alike, context: Context) -> Array:
    """Undoes Partition: puts the shards' rows back in the order of their keys."""
    check_rank(first, 1, or_more=True)
    rows = filled(context, (keys.size, *first.shape[1:]), first.dtype)
    for shard, members in zip((first, *others), _members(keys, 1 + len(others))):
        check_shape(shard, (len(members), *first.shape[1:]))
        rows[members] = shard
    return rows.reshape(keys.shape + first.shape[1:])


@gather_by_key.gradient
def _(g: Gradient) -> None:
    keys, *shards = g.inputs
    outputs = [name for shard in shards for name in (g.temporary(f"_{shard}_grad_keys"), g.of(shard))]
    g.emit(partition, [keys, g.of_output()], outputs, pack_first_input=0)


@operator("KeySplit", outputs="positions...", sized_by=(0,))
def key_split(keys: Index, *, categorical_limit: int, context: Context) -> tuple[Array, ...]:
    """Output k lists the positions that hold the key k."""
    require(len(context.outputs) == categorical_limit, f"it must have an output for each of {categorical_limit} keys")
    check_indices(keys, categorical_limit, "keys")
    return tuple(members.astype(np.int32) for members in _members(keys, categorical_limit))
