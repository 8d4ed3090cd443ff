"""Picking, writing and finding elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, constant, emit, need_opset
from operators.tensor.fills import as_elements

rule("Gather", "BatchGather")(lambda data, ids, match_outer, axis=1: None if match_outer else t.take(data, ids, axis))


@rule("BooleanUnmask")
def boolean_unmask(*pairs: Value) -> Value:
    unfilled, positions = t.full(pairs[0].dims, True, bool), []
    for mask in pairs[::2]:
        positions.append(t.compress(t.arange(mask.dim(0)), mask & unfilled))
        unfilled = unfilled & ~mask
    values = t.concat(pairs[1::2])
    return t.like(ragged.scatter_rows(values, t.concat(positions), values), pairs[0])


@rule("FindDuplicateElements")
def find_duplicate_elements(values: Value) -> Value:
    (_, first, positions), own = ragged.unique(values), t.arange(values.dim(0))
    return t.compress(own, t.take(first, positions) != own)


@rule("Find")
def find(index: Value, queries: Value, *, missing_value: int) -> Value:
    size = t.count(index)
    distinct, _, ids = ragged.unique(t.concat([t.flat(index), t.flat(queries)]))
    last = ragged.assign_rows(t.full(distinct.dims, missing_value, np.int64), t.part(ids, 0, 0, size), t.arange(size))
    return t.like(cast(t.take(last, t.part(ids, 0, size, t.END)), queries.dtype), queries)


@rule("IsMemberOf")
def is_member_of(x: Value, *, value: Any) -> Value:
    members = constant(as_elements(value, object if x.dtype == object else np.int64, "value"))
    size = members.dim(0)
    distinct, _, ids = ragged.unique(t.concat([members, cast(t.flat(x), members.dtype)]))
    listed = ragged.occurrences(t.part(ids, 0, 0, size), distinct.dim(0)) > 0
    return t.like(t.take(listed, t.part(ids, 0, size, t.END)), x)


def _matches(strings: Value, before: str, text: bytes, after: str) -> Value:
    need_opset(20, "matching a part of a string")
    escaped = "".join(f"\\x{{{ord(letter):x}}}" for letter in text.decode(errors="replace"))
    return emit("RegexFullMatch", strings, pattern=f"(?s){before}{escaped}{after}")


rule("StringEquals")(lambda strings, text: is_member_of(strings, value=text))
rule("StringStartsWith")(lambda strings, prefix: _matches(strings, "", prefix, ".*"))
rule("StringEndsWith")(lambda strings, suffix: _matches(strings, ".*", suffix, ""))


@rule("TopK")
def top_k(x: Value, count: Value | None = None, *, k: int, axis: int) -> Sequence[Value]:
    axis, wanted = axis % x.ndim, k if count is None else t.size_in(count)
    found = t.at_most(wanted, x.dim(axis))
    none, short = [0] * (x.ndim - axis), [wanted - found, *[0] * (x.ndim - axis - 1)]
    sizes = [*x.dims[:axis], wanted, *x.dims[axis + 1 :]]
    values, indices = (
        t.reshape(t.pad(y, none, short, filler), sizes) for y, filler in zip(t.top(x, found, axis), (0, -1))
    )
    outer, inner = t.count(x, 0, axis), t.count(x, axis + 1)
    blocks = t.reshape(indices, [outer, wanted, inner])
    positions = (t.unsqueeze(t.arange(outer), 1, 2) * x.dim(axis) + blocks) * inner + t.arange(inner)
    return values, indices, t.flat(where(blocks < 0, -1, positions))


@rule("FlexibleTopK")
def flexible_top_k(x: Value, counts: Value) -> Sequence[Value]:
    most = ragged.largest(counts, 1)
    kept = t.flat(t.arange(most) < t.unsqueeze(cast(t.flat(counts), np.int64), 1))
    return [t.compress(t.flat(y), kept) for y in t.top(t.matrix(x, x.ndim - 1), most, 1)]
