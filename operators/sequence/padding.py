"""Padding at the two ends of each sequence, where sequences lie one after another in a tensor's rows."""

from dataclasses import dataclass

import numpy as np

from operators import Alike, Array, Context, Gradient, Index, Number, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_lengths, check_shape, require
from operators.sparse.segments import filled, places, refuse_first, row_count, starts, total_length


@dataclass(frozen=True)
class Widths:
    padding_width: int = 1
    end_padding_width: int = -1

    def __post_init__(self) -> None:
        require(self.padding_width >= 0, f"padding_width is {self.padding_width}, but cannot be negative")

    @property
    def end(self) -> int:
        return self.padding_width if self.end_padding_width < 0 else self.end_padding_width

    @property
    def both(self) -> int:
        return self.padding_width + self.end

    def margins(self, lengths: Array) -> tuple[Array, Array]:
        """The rows of the start padding and of the end padding, in sequences that have it."""
        xp, first = namespace(lengths), starts(lengths).reshape(-1, 1)
        after = first + lengths.reshape(-1, 1).astype(np.int64) - self.end
        return (first + xp.arange(self.padding_width)).ravel(), (after + xp.arange(self.end)).ravel()

    def interior(self, bare_lengths: Array, bare_rows: int) -> Array:
        """Where each row lies once the padding is there."""
        ids, _ = places(bare_lengths, bare_rows)
        return namespace(ids).arange(bare_rows) + ids * self.both + self.padding_width


def _lengths(rows: Array, lengths: Array | None) -> Array:
    if lengths is None:
        return namespace(rows).full(1, row_count(rows), np.int32)
    check_lengths(lengths, row_count(rows), "rows")
    return lengths


def _padded_lengths(rows: Array, lengths: Array | None, widths: Widths) -> Array:
    if lengths is None:
        require(row_count(rows) >= widths.both, f"has {rows.shape[0]} rows, but the padding takes {widths.both}", rows)
    lengths = _lengths(rows, lengths)
    refuse_first(lengths < widths.both, lengths, f"the padding alone takes {widths.both} rows")
    return lengths


def _resized(rows: Array, lengths: Array | None, change: int) -> tuple[Array, Array]:
    lengths = placeholder((1,), np.int32) if lengths is None else lengths
    return placeholder((row_count(rows) + change * lengths.size, *rows.shape[1:]), rows.dtype), lengths


@operator(
    "AddPadding",
    outputs="rows lengths?",
    shape=lambda rows, lengths=None, *_, widths, context: _resized(rows, lengths, widths.both),
)
def add_padding(
    rows: Alike,
    lengths: Index | None = None,
    start: Alike | None = None,
    end: Alike | None = None,
    *,
    widths: Widths,
    context: Context,
) -> tuple[Array, Array]:
    """Puts rows of padding, zeros by default, before and after each sequence; and gives the new lengths."""
    lengths = _lengths(rows, lengths)
    padded = filled(context, (rows.shape[0] + widths.both * lengths.shape[0], *rows.shape[1:]), rows.dtype)
    padded[widths.interior(lengths, rows.shape[0])] = rows
    for margin, value in zip(widths.margins(lengths + widths.both), (start, start if end is None else end)):
        if value is not None:
            check_shape(value, rows.shape[1:])
            padded[margin] = value.reshape(1, *value.shape)
    return padded, lengths + widths.both


@operator(
    "RemovePadding",
    outputs="rows lengths?",
    shape=lambda rows, lengths=None, *, widths: _resized(rows, lengths, -widths.both),
)
def remove_padding(rows: Array, lengths: Index | None = None, *, widths: Widths) -> tuple[Array, Array]:
    """Drops the padding around each sequence, and gives the new lengths."""
    bare = _padded_lengths(rows, lengths, widths) - widths.both
    return rows[widths.interior(bare, rows.shape[0] - widths.both * bare.shape[0])], bare


def _margin_shapes(rows: Array, lengths: Array, *, widths: Widths, **_: object) -> tuple[Array, ...]:
    return (placeholder(rows.shape[1:], rows.dtype) if widths.both else placeholder((), np.int64),) * 2


@operator("GatherPadding", outputs="start end?", shape=_margin_shapes)
def gather_padding(rows: Number, lengths: Index, *, widths: Widths, context: Context) -> tuple[Array, ...]:
    """The sums of all start padding and of all end padding; or, with one output, of both. No padding gives int64 0."""
    if not widths.both:
        return context.xp.zeros((), np.int64), context.xp.zeros((), np.int64)
    margins = widths.margins(_padded_lengths(rows, lengths, widths))
    start, end = (rows[margin].sum(0).astype(rows.dtype) for margin in margins)
    return (start, end) if len(context.outputs) == 2 else (start + end,)


def _output_lengths(g: Gradient) -> list[str]:
    """The lengths after the forward operator, which runs again if it did not keep them."""
    if len(g.inputs) == 1 or len(g.outputs) == 2:
        return g.outputs[1 : len(g.inputs)]
    rows, lengths = g.temporary(g.outputs[0] + "_again"), g.temporary(g.outputs[0] + "_lengths")
    g.emit(g.op.type, g.inputs[:2], [rows, lengths])
    return [lengths]


@add_padding.gradient
def _(g: Gradient) -> None:
    inputs, paddings = [g.of_output(), *_output_lengths(g)], g.inputs[2:]
    g.emit(remove_padding, inputs, [g.of(g.inputs[0])])
    if paddings and g.settings["widths"].both:
        g.emit(gather_padding, inputs, [g.of(padding) for padding in paddings])
    else:
        for padding in paddings:
            g.emit("ConstantFill", [padding], [g.of(padding)], inherit=False, value=0.0, dtype_of_input=1)


@remove_padding.gradient
def _(g: Gradient) -> None:
    g.emit(add_padding, [g.of_output(), *_output_lengths(g)], [g.of(g.inputs[0])])


@operator("PadEmptySamples", outputs="lengths features?...", sized_by=(0,))
def pad_empty_samples(lengths: Index, *features: Array, context: Context) -> tuple[Array, ...]:
    """Gives each empty sample one row of zeros, in the lengths and in every feature."""
    total = total_length(lengths)
    check_lengths(lengths, total)
    new_lengths = np.maximum(lengths, 1)
    ids, offsets = places(lengths, total)
    positions, new_total = starts(new_lengths)[ids] + offsets, total_length(new_lengths)
    results = [new_lengths]
    for feature in features:
        require(row_count(feature) == total, f"has {len(feature)} rows, but the lengths sum to {total}", feature)
        results.append(filled(context, (new_total, *feature.shape[1:]), feature.dtype))
        results[-1][positions] = feature
    return tuple(results)
