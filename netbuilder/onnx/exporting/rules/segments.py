"""Embedding look-ups and other reductions over ragged segments, with their gradients."""

import math
from collections.abc import Sequence

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import (
    Value,
    current_opset,
)
from operators.sparse.segments import ByLengths, BySortedIds, ByUnsortedIds, Cut


def _wide(rows: Value) -> Value:
    return cast(rows, np.float32) if rows.dtype == np.float16 else rows


def _weighted(rows: Value, weights: Value) -> Value:
    return rows * t.along(cast(weights, rows.dtype), rows)


def _per_row(sums: Value, sizes: Value) -> Value:
    return sums / t.along(cast(np.maximum(sizes, 1), sums.dtype), sums)


def _largest(rows: Value, ids: Value, lengths: Value) -> Value:
    """An empty segment gives 0."""
    if current_opset() >= 18:
        y = ragged.scatter_rows(t.full([lengths.dim(0), *rows.dims[1:]], -math.inf, rows.dtype), ids, rows, "max")
    else:  # no scatter takes a maximum yet, so each segment is filled up with its last row
        last = t.unsqueeze(cast(lengths, np.int64), 1) - 1
        offsets = np.maximum(np.minimum(t.arange(ragged.largest(lengths, 1)), last), 0)
        padded = t.pad(rows, [0] * rows.ndim, [1, *[0] * (rows.ndim - 1)])
        y = t.reduce("ReduceMax", t.take(padded, t.unsqueeze(ragged.starts(lengths), 1) + offsets), 1)
    return where(t.along(lengths > 0, y), y, 0)


def _reduced(rows: Value, key: Value, cut: Cut, reduction: str) -> Value:
    if isinstance(cut, ByLengths):
        ids, segments = ragged.segment_ids(key, rows.dim(0)), key.dim(0)
    else:
        stated = cut.num_segments if isinstance(cut, ByUnsortedIds) else -1
        ids, segments = key, stated if stated >= 0 else ragged.id_count(key)
    if reduction == "Max":
        return _largest(rows, ids, key)
    sums = ragged.segment_sum(rows, ids, segments)
    if reduction == "Mean":
        return _per_row(sums, key if isinstance(cut, ByLengths) else ragged.occurrences(ids, segments))
    return sums


def _declare(family: str, reduction: str, sparse: bool) -> None:
    @rule(f"{'Sparse' * sparse}{family}{reduction}", weights=(0,) * sparse)
    def forward(data: Value, *others: Value, cut: Cut) -> Value:
        if len(others) == 1 and others[0].ndim != 1:
            data, others = ragged.one_row_per_id(data, others[0]), (t.flat(others[0]),)
        rows = _wide(t.take(data, others[-2]) if sparse else data)
        y = _reduced(_weighted(rows, others[0]) if reduction == "WeightedSum" else rows, others[-1], cut, reduction)
        return y if sparse else cast(y, data.dtype)


for _sparse in (False, True):
    _declare(ByLengths.family, "Max", _sparse)
    for _cut in (ByLengths, BySortedIds, ByUnsortedIds):
        for _reduction in ("Sum", "Mean", "WeightedSum"):
            _declare(_cut.family, _reduction, _sparse)


def _declare_range(reduction: str) -> None:
    @rule("SortedSegmentRange" + reduction)
    def forward(rows: Value, ids: Value) -> Value:
        if reduction in ("Sum", "Mean"):
            return _reduced(rows, ids, BySortedIds(), reduction)
        largest = _largest(rows, ids, ragged.occurrences(ids, ragged.id_count(ids)))
        if reduction == "Max":
            return largest
        shift = where(abs(largest) < math.inf, largest, 0)
        return shift + np.log(_reduced(np.exp(rows - t.take(shift, ids)), ids, BySortedIds(), reduction[3:-3]))


for _reduction in ("Sum", "Mean", "Max", "LogSumExp", "LogMeanExp"):
    _declare_range(_reduction)


@rule("SparseLengthsPositionalWeightedSum", weights=(0, 1))
def positional_weighted_sum(table: Value, weights: Value, indices: Value, lengths: Value) -> Value:
    ids, offsets = ragged.places(lengths, indices.dim(0))
    return ragged.segment_sum(_weighted(_wide(t.take(table, indices)), t.take(weights, offsets)), ids, lengths.dim(0))


@rule("LengthsIndicesInGradientSumGradient", "SparseLengthsIndicesInGradientSumGradient")
def spread(dy: Value, lengths: Value, items: Value) -> Value:
    return t.take(dy, ragged.segment_ids(lengths, items.dim(0)))


@rule("LengthsIndicesInGradientMeanGradient", "SparseLengthsIndicesInGradientMeanGradient")
def spread_mean(dy: Value, lengths: Value, items: Value) -> Value:
    return spread(_per_row(dy, lengths), lengths, items)


@rule("LengthsWeightedSumGradient", "SparseLengthsIndicesInGradientWeightedSumGradient")
def spread_weighted(weights: Value, dy: Value, lengths: Value, *indices: Value) -> Value:
    return _weighted(spread(dy, lengths, weights), weights)


@rule("LengthsWeightedSumWithMainInputGradient", "SparseLengthsIndicesInGradientWeightedSumWithMainInputGradient")
def rows_and_weights_gradient(
    weights: Value, dy: Value, lengths: Value, data: Value, *indices: Value
) -> Sequence[Value]:
    rows = t.take(data, *indices) if indices else data
    products = t.matrix(spread(dy, lengths, weights) * rows)
    return spread_weighted(weights, dy, lengths), cast(t.total(products, 1), weights.dtype)


def _places(lengths: Value) -> tuple[Value, Value]:
    return ragged.places(lengths, ragged.total_length(lengths))


rule("LengthsToSegmentIds")(lambda lengths: cast(_places(lengths)[0], np.int32))
rule("LengthsRangeFill")(lambda lengths: cast(_places(lengths)[1], np.int32))
rule("LengthsToRanges")(lambda lengths: t.stack([cast(x, np.int32) for x in (ragged.starts(lengths), lengths)], 1))
rule("LengthsTile")(lambda rows, lengths: t.take(rows, _places(lengths)[0]))
rule("LengthsToWeights")(lambda lengths, power: cast(t.take(lengths, _places(lengths)[0]), np.float32) ** -power)


@rule("LengthsToOffsets")
def lengths_to_offsets(lengths: Value, *, include_last_offset: bool) -> Value:
    return cast(ragged.starts(t.pad(lengths, [0], [int(include_last_offset)])), np.int32)


@rule("SegmentIdsToLengths")
def segment_ids_to_lengths(ids: Value, per_segment: Value | None = None) -> Value:
    return cast(ragged.occurrences(ids, ragged.id_count(ids) if per_segment is None else per_segment.dim(0)), np.int32)


@rule("LengthsGather")
def lengths_gather(items: Value, lengths: Value, indices: Value) -> Value:
    ids, offsets = _places(t.take(lengths, indices))
    return t.take(items, t.take(t.take(ragged.starts(lengths), indices), ids) + offsets)
