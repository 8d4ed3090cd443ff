"""Gathering (start, length) ranges of a vector, for a batch of examples with several features each."""

from dataclasses import dataclass

import numpy as np

from operators import Array, BadInput, Context, Gradient, Index, Ints, operator
from operators.core.arrays import placeholder, to_host
from operators.core.checks import check_rank, check_shape, require
from operators.core.makers import moving, trace_back
from operators.sparse.segments import filled, spans


def _check_layout(data: Array, ranges: Array) -> None:
    check_rank(data, 1)
    check_rank(ranges, 3)
    check_shape(ranges, (*ranges.shape[:2], 2))


def _check_inside(ranges: Array, size: int, used: Array) -> None:
    """`used` is a host mask over examples and features."""
    first, lengths = np.moveaxis(to_host(ranges).astype(np.int64), 2, 0)
    outside = used & ((first < 0) | (lengths < 0) | (lengths > size - first))
    if outside.any():
        example, feature = divmod(int(outside.argmax()), outside.shape[1])
        where = example, feature
        raise BadInput(
            f"holds the range ({first[where]}, {lengths[where]}) for example {example} and feature {feature}, "
            f"but there are {size} values",
            ranges,
        )


@operator("GatherRanges", gradient_maker=moving(), outputs="values lengths", sized_by=(1,))
def gather_ranges(data: Array, ranges: Index) -> tuple[Array, Array]:
    """The values of all ranges, one after another, and how many each example has."""
    _check_layout(data, ranges)
    first, lengths = ranges[..., 0], ranges[..., 1]
    _check_inside(ranges, data.shape[0], to_host(lengths != 0))
    return data[spans(first.ravel(), lengths.ravel())], lengths.sum(1).astype(np.int32)


@dataclass(frozen=True)
class Tolerance:
    """How many ranges of a feature may be unusable, as a share of all examples that the operator has seen."""

    min_observation: int = 10_000
    max_mismatched_ratio: float = 0.01
    max_empty_ratio: float = 1.0

    def check(self, found: Array, wanted: Ints, context: Context) -> None:
        state, empty = context.state, found == 0
        state["examples"] = state.get("examples", 0) + len(found)
        basis = np.float32(max(state["examples"], self.min_observation))
        for kind, faults, ratio in (
            ("mismatched", ~empty & (found != wanted), self.max_mismatched_ratio),
            ("empty", empty, self.max_empty_ratio),
        ):
            counts = state[kind] = state.get(kind, 0) + faults.sum(0)
            feature = int(np.argmax(counts))
            require(
                counts[feature] <= basis * np.float32(ratio),
                f"feature {feature} has had {counts[feature]} {kind} ranges in {state['examples']} examples, "
                f"but max_{kind}_ratio is {ratio:g}",
            )


def _dense_shapes(data: Array, ranges: Array, *_: Array, lengths: Ints, **__: object) -> tuple[Array, ...]:
    return tuple(placeholder((len(ranges), length), data.dtype) for length in lengths)


@operator("GatherRangesToDense", outputs="matrices...", shape=_dense_shapes)
def gather_ranges_to_dense(
    data: Array, ranges: Index, key: Index | None = None, *, lengths: Ints, tolerance: Tolerance, context: Context
) -> tuple[Array, ...]:
    """A matrix for each feature, its rows sorted by `key` if there is one. A range of another length gives zeros."""
    _check_layout(data, ranges)
    require(min(lengths, default=0) > 0, f"lengths is {list(lengths)}, but must hold positive numbers")
    require(ranges.shape[1] == len(lengths), f"has {ranges.shape[1]} features, but {len(lengths)} are listed", ranges)
    require(len(context.outputs) == len(lengths), f"it must have an output for each of the {len(lengths)} features")
    if key is not None:
        check_shape(key, data.shape)
    found = to_host(ranges)[..., 1]
    _check_inside(ranges, data.shape[0], found == lengths)
    tolerance.check(found, lengths, context)
    return tuple(_dense_feature(data, ranges[:, i], key, length, context) for i, length in enumerate(lengths))


@gather_ranges_to_dense.gradient
def _(g: Gradient) -> None:
    count = len(g.outputs)
    trace_back(g, g.inputs[0], g.inputs, {position: position for position in range(count)}, count)


def _dense_feature(data: Array, ranges: Array, key: Array | None, length: int, context: Context) -> Array:
    dense = filled(context, (len(ranges), length), data.dtype)
    whole = np.flatnonzero(ranges[:, 1] == length)
    first = ranges[whole, :1]
    positions = first + context.xp.arange(length)
    if key is not None:
        positions = first + np.argsort(key[positions], axis=1, kind="stable")
    dense[whole] = data[positions]
    return dense
