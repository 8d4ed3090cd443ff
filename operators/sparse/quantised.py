"""Embedding tables quantised row by row: a value is `code * scale + bias`, with one scale and bias to a row.

A fused row holds its codes, packed from the lowest bits of each byte up, and then the bytes of its scale and bias.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import AnyReal, Array, Gradient, Index, Operator, operator
from operators.core.arrays import as_matrix, namespace, placeholder
from operators.core.checks import check_rank, check_shape, require
from operators.core.gradient import Refusal, frozen_table
from operators.core.primitives import multiply_add
from operators.core.registry import GradientMaker, Kernel
from operators.core.types import Shape
from operators.sparse.segments import ByLengths, Segments, look_up, row_count, weighted

_FLAT = 1e-10  # Caffe2 stores an unfused row with a smaller spread as a constant

# The search of Guan et al., "Post-Training 4-bit Quantization on Embedding Tables", cuts up to 16% off a row's range.
_STEPS_IN_RANGE, _STEPS_CUT = 200, 32


def _extremes(x: Array) -> tuple[Array, Array]:
    return x.min(-1, keepdims=True), x.max(-1, keepdims=True)


def _for_float_scales(x: Array, low: Array, high: Array, top: int) -> tuple[Array, Array, Array]:
    """Codes, scales and biases."""
    return np.rint((x - low) * (top / (high - low + 1e-8))), (high - low) / top, low


def _for_half_scales(x: Array, low: Array, high: Array, top: int) -> tuple[Array, Array, Array]:
    """The codes are chosen for the scale and bias as they are stored, in float16."""
    low = low.astype(np.float16).astype(np.float32)
    scale = ((high - low) / top).astype(np.float16).astype(np.float32)
    scale = np.where(scale == 0, 1, scale)
    return np.clip(np.rint((x - low) * (1 / scale)), 0, top), scale, low


def _greedy_range(x: Array, top: int) -> tuple[Array, Array]:
    """Narrows each row's range step by step, at whichever end then errs less, and keeps the best range that it met."""

    def error(low: Array, high: Array) -> Array:
        codes, scale, bias = _for_half_scales(x, low, high, top)
        return np.square(codes * scale + bias - x).sum(-1, keepdims=True)

    best_low, best_high = low, high = _extremes(x)
    step, least = (high - low) / _STEPS_IN_RANGE, error(low, high)
    for _ in range(_STEPS_CUT):
        raised, lowered = error(low + step, high), error(low, high - step)
        low, high = np.where(raised < lowered, low + step, low), np.where(raised < lowered, high, high - step)
        found = np.minimum(raised, lowered)
        best_low, best_high = np.where(found < least, low, best_low), np.where(found < least, high, best_high)
        least = np.minimum(found, least)
    return best_low, best_high


def _check_bytes(table: Array) -> None:
    require(table.dtype == np.uint8, f"is {table.dtype}, but must be a quantised uint8 table", table)


def _scaled(codes: Array, scale_and_bias: Array) -> Array:
    return multiply_add(codes, scale_and_bias[..., :1], scale_and_bias[..., 1:])


def _interleaved(planes: Array) -> Array:
    return planes.swapaxes(-1, -2).reshape(*planes.shape[:-2], planes.shape[-2] * planes.shape[-1])


@dataclass(frozen=True)
class Fused:
    bits: int
    scale_type: type[np.floating[Any]]

    @property
    def tail(self) -> int:
        return 2 * np.dtype(self.scale_type).itemsize

    def packed_shape(self, x: Array) -> Shape:
        check_rank(x, 1, or_more=True)
        width, rest = divmod(x.shape[-1] * self.bits, 8)
        require(width and not rest, f"has {x.shape[-1]} columns, which do not fill whole bytes at {self.bits} bits", x)
        return (*x.shape[:-1], width + self.tail)

    def unpacked_shape(self, table: Array) -> Shape:
        check_rank(table, 1, or_more=True)
        width = table.shape[-1] - self.tail
        require(width > 0, f"has {table.shape[-1]} bytes in a row, but its scale and bias take {self.tail}", table)
        return (*table.shape[:-1], width * 8 // self.bits)

    def pack(self, x: Array, greedy: bool = False) -> Array:
        *rows, width = self.packed_shape(x)
        quantise = _for_half_scales if self.scale_type is np.float16 else _for_float_scales
        values, top = x.astype(np.float32, copy=False), 2**self.bits - 1
        low, high = _greedy_range(values, top) if greedy else _extremes(values)
        codes, scale, bias = quantise(values, low, high, top)
        groups = codes.astype(np.uint8).reshape(*rows, width - self.tail, 8 // self.bits)
        tail = np.concatenate([scale, bias], axis=-1).astype(self.scale_type, order="C").view(np.uint8)
        return np.concatenate([(groups << self._shifts(x, np.uint8)).sum(-1, dtype=np.uint8), tail], axis=-1)

    def planes(self, table: Array) -> Array:
        """[..., codes in a byte, bytes]: neighbours come from neighbouring bytes, which suits vector instructions."""
        _check_bytes(table)
        self.unpacked_shape(table)
        codes = table[..., None, : -self.tail]
        if self.bits < 8:  # x86 cannot shift bytes
            codes = (codes.astype(np.int32) >> self._shifts(table, np.int32)[:, None]) & (2**self.bits - 1)
        return _scaled(codes, table[..., None, -self.tail :].copy().view(self.scale_type))

    def look_up(self, table: Array, indices: Array) -> Array:
        """The planes of some rows."""
        _check_bytes(table)
        check_rank(table, 2)
        self.unpacked_shape(table)
        return self.planes(look_up(table, indices))

    def _shifts(self, beside: Array, dtype: type[np.integer[Any]]) -> Array:
        return namespace(beside).arange(8 // self.bits, dtype=dtype) * self.bits


_ROUNDS = Refusal("rounds its input to a few bits")


def _of_weights(reduction: str, one_row_a_segment: str) -> GradientMaker:
    """A weight's gradient is its row times that of its segment. `one_row_a_segment` is the unweighted sum."""

    def maker(g: Gradient) -> None:
        table, weights, indices, lengths, *scale_and_bias = g.inputs
        ones, rows, spread, dots = (g.temporary(f"{weights}_{part}") for part in ("ones", "rows", "spread", "dots"))
        g.emit("ConstantFill", [indices], [ones], value=1)
        g.emit(one_row_a_segment, [table, indices, ones, *scale_and_bias], [rows])
        g.emit(f"Lengths{reduction}Gradient", [g.of_output(), lengths], [spread])
        g.emit("DotProduct", [rows, spread], [dots])
        g.emit("CastGradient", [dots, g.shape_of(weights)], [g.of(weights)])
        g.withhold(table, *scale_and_bias, frozen="sources")

    return maker


def _declare(name: str, summary: str, kernel: Kernel, shape: Kernel, maker: GradientMaker = frozen_table) -> Operator:
    kernel.__doc__ = summary
    return operator(name, shape=shape, gradient_maker=maker)(kernel)


def _declare_conversions(stem: str, fused: Fused, half: str, half_type: type[np.floating[Any]] = np.float16) -> None:
    words = f"{fused.bits}-bit codes followed by a {np.dtype(fused.scale_type)} scale and bias"

    def declare(real: str, dtype: type[np.floating[Any]]) -> None:
        def pack(x: AnyReal) -> Array:
            return fused.pack(x)

        def pack_by_engine(x: AnyReal, *, engine: str = "") -> Array:
            return fused.pack(x, greedy="GREEDY" in engine.split(","))

        def packed_shape(x: Array, engine: str = "") -> Array:
            return placeholder(fused.packed_shape(x), np.uint8)

        def unpack(table: Index) -> Array:
            return _interleaved(fused.planes(table)).astype(dtype, copy=False)

        summary = f"Quantises each row to {words}."
        if fused.bits < 8:
            summary += " The engine GREEDY clips a row's extremes where that lowers its error."
        _declare(f"{real}To{stem}", summary, pack_by_engine if fused.bits < 8 else pack, packed_shape, _ROUNDS)
        summary = f"Restores {np.dtype(dtype)} rows from {words}."
        _declare(f"{stem}To{real}", summary, unpack, lambda table: placeholder(fused.unpacked_shape(table), dtype))

    declare("Float", np.float32)
    declare(half, half_type)


def _segments(lengths: Array, rows: Array) -> Segments:
    return ByLengths().segments(lengths, rows.shape[0], "indices")


def _declare_pooling(fused: Fused) -> None:
    def shape(table: Array, *others: Array) -> Array:
        return placeholder((others[-1].size, fused.unpacked_shape(table)[-1]), np.float32)

    def total(table: Index, indices: Index, lengths: Index) -> Array:
        rows = fused.look_up(table, indices)
        return _interleaved(_segments(lengths, rows).sum(rows))

    def mean(table: Index, indices: Index, lengths: Index) -> Array:
        rows = fused.look_up(table, indices)
        return _interleaved(_segments(lengths, rows).mean(rows))

    def weighted_total(table: Index, weights: AnyReal, indices: Index, lengths: Index) -> Array:
        rows = weighted(fused.look_up(table, indices), weights)
        return _interleaved(_segments(lengths, rows).sum(rows))

    suffix = f"Fused{fused.bits}BitRowwise"
    for reduction, kernel in (("Sum", total), ("Mean", mean), ("WeightedSum", weighted_total)):
        summary = f"SparseLengths{reduction} on a table of fused {fused.bits}-bit rows."
        maker = _of_weights("Sum", f"SparseLengthsSum{suffix}") if kernel is weighted_total else frozen_table
        _declare(f"SparseLengths{reduction}{suffix}", summary, kernel, shape, maker)


FUSED = {8: Fused(8, np.float32), 4: Fused(4, np.float16), 2: Fused(2, np.float16)}
_EIGHT_BITS = FUSED[8]
_declare_conversions("Fused8BitRowwiseQuantized", _EIGHT_BITS, "HalfFloat")
# In spite of its name, Caffe2's ...HalfScaleBiasToHalfFloat gives float32.
_declare_conversions("Fused8BitRowwiseQuantizedHalfScaleBias", Fused(8, np.float16), "HalfFloat", np.float32)
_declare_pooling(_EIGHT_BITS)
for _fused in (FUSED[4], FUSED[2]):
    _declare_conversions(f"Fused{_fused.bits}BitRowwiseQuantized", _fused, "Half")
    _declare_pooling(_fused)


@operator(
    "GatherFused8BitRowwise",
    gradient_maker=frozen_table,
    shape=lambda table, indices: placeholder((indices.size, _EIGHT_BITS.unpacked_shape(table)[-1]), np.float32),
)
def gather_fused(table: Index, indices: Index) -> Array:
    """Looks up rows of a fused 8-bit table, and restores them to float32."""
    return _interleaved(_EIGHT_BITS.look_up(table, indices))


@operator(
    "FloatToRowwiseQuantized8Bits",
    gradient_maker=_ROUNDS,
    outputs="codes scales_and_biases",
    shape=lambda x: (placeholder(x.shape, np.uint8), placeholder((row_count(x), 2), np.float32)),
)
def quantise_unfused(x: AnyReal) -> tuple[Array, Array]:
    """Quantises each row to 8 bits, with a separate matrix of scales and biases."""
    check_rank(x, 1, or_more=True)
    rows = as_matrix(x).astype(np.float32, copy=False)
    require(rows.shape[1], "has no columns to quantise", x)
    low, high = _extremes(rows)
    scale = np.where(high - low < _FLAT, 1, (high - low) / 255)
    codes = np.floor(((rows - low) * (1 / scale)).astype(np.float64) + 0.5)  # halves round up, unlike in fused rows
    return codes.astype(np.uint8).reshape(x.shape), np.concatenate([scale, low], axis=1)


def _check_unfused(codes: Array, scale_and_bias: Array) -> None:
    _check_bytes(codes)
    check_shape(scale_and_bias, (row_count(codes), 2))


@operator(
    "Rowwise8BitQuantizedToFloat",
    gradient_maker=frozen_table,
    shape=lambda codes, _: placeholder(codes.shape, np.float32),
)
def restore_unfused(codes: Index, scale_and_bias: AnyReal) -> Array:
    """Restores float32 rows from 8-bit codes and a matrix of scales and biases."""
    _check_unfused(codes, scale_and_bias)
    return _scaled(as_matrix(codes), scale_and_bias).reshape(codes.shape)


def _declare_unfused_pooling(reduction: str, reduce: Callable[[Segments, Array], Array]) -> None:
    def shape(codes: Array, *others: Array) -> Array:
        return placeholder((others[-2].size, *codes.shape[1:]), np.float32)

    def rows_of(codes: Array, indices: Array, scale_and_bias: Array) -> Array:
        _check_unfused(codes, scale_and_bias)
        return restore_unfused(look_up(codes, indices), scale_and_bias[indices])

    def plain(codes: Index, indices: Index, lengths: Index, scale_and_bias: AnyReal) -> Array:
        rows = rows_of(codes, indices, scale_and_bias)
        return reduce(_segments(lengths, rows), rows)

    def with_weights(codes: Index, weights: AnyReal, indices: Index, lengths: Index, scale_and_bias: AnyReal) -> Array:
        rows = weighted(rows_of(codes, indices, scale_and_bias), weights)
        return reduce(_segments(lengths, rows), rows)

    for prefix, kernel in (("", plain), ("Weighted", with_weights)):
        summary = f"The {'weighted ' * bool(prefix)}{reduction.lower()} of each segment of looked-up 8-bit rows."
        maker = _of_weights(reduction, "SparseLengthsSum8BitsRowwise") if prefix else frozen_table
        _declare(f"SparseLengths{prefix}{reduction}8BitsRowwise", summary, kernel, shape, maker)


_declare_unfused_pooling("Sum", Segments.sum)
_declare_unfused_pooling("Mean", Segments.mean)
