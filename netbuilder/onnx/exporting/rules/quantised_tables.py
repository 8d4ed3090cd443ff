"""Tables of 8-, 4- and 2-bit rows. They stay bytes in the file, and only the rows that are looked up become floats."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from netbuilder.onnx.exporting import ragged
from netbuilder.onnx.exporting import tensors as t
from netbuilder.onnx.exporting.arithmetic import cast, where
from netbuilder.onnx.exporting.rules import rule
from netbuilder.onnx.exporting.tracing import Value, constant, emit
from operators.sparse.quantised import FUSED, Fused


def _float_of(octets: Value, dtype: type[np.floating[Any]]) -> Value:
    """The number whose little-endian bytes lie along the last axis. These opsets cannot reinterpret bits."""
    form = np.finfo(dtype)
    word = t.total(cast(octets, np.int64) * constant(256 ** np.arange(form.bits // 8)), -1, keepdims=True)
    fraction, exponent = word % 2**form.nmant, word // 2**form.nmant % 2**form.nexp
    digits = cast(fraction + np.minimum(exponent, 1) * 2**form.nmant, np.float64)
    size = digits * 2.0 ** cast(np.maximum(exponent, 1) + (form.minexp - 1 - form.nmant), np.float64)
    size = where(exponent == 2**form.nexp - 1, where(fraction == 0, math.inf, math.nan), size)
    return cast(where(word < 2 ** (form.bits - 1), size, -size), np.float32)


def _widened(codes: Value) -> Value:
    """Unlike `cast`, it leaves a constant small."""
    return emit("Cast", codes, to=TensorProto.FLOAT)


def _restored(rows: Value, fused: Fused) -> Value:
    width, middle = t.fixed(rows.shape[-1], "the width of a quantised row") - fused.tail, fused.tail // 2
    codes = _widened(t.part(rows, -1, 0, width))
    if fused.bits < 8:
        shifted = np.floor(t.unsqueeze(codes, -1) * constant(0.5 ** np.arange(0, 8, fused.bits), np.float32))
        codes = shifted - np.floor(shifted * 0.5**fused.bits) * 2**fused.bits
        codes = t.reshape(codes, [*rows.dims[:-1], width * 8 // fused.bits])
    scale, bias = (_float_of(t.part(rows, -1, at, at + middle), fused.scale_type) for at in (width, width + middle))
    return codes * scale + bias


def _pooled(rows: Value, lengths: Value, weights: Value | None = None, mean: bool = False) -> Value:
    if weights is not None:
        rows = rows * t.along(cast(weights, np.float32), rows)
    sums = ragged.segment_sum(rows, ragged.segment_ids(lengths, rows.dim(0)), lengths.dim(0))
    return sums / t.along(cast(np.maximum(lengths, 1), np.float32), sums) if mean else sums


def _declare_fused(fused: Fused) -> None:
    name = f"Fused{fused.bits}BitRowwise"

    def rows(table: Value, indices: Value) -> Value:
        return _restored(t.take(table, indices), fused)

    rule(f"{name}QuantizedToFloat", weights=(0,))(lambda table: _restored(table, fused))
    half = "HalfFloat" if fused.bits == 8 else "Half"
    rule(f"{name}QuantizedTo{half}", weights=(0,))(lambda table: cast(_restored(table, fused), np.float16))
    rule(f"SparseLengthsSum{name}", weights=(0,))(lambda table, ids, lengths: _pooled(rows(table, ids), lengths))
    rule(f"SparseLengthsMean{name}", weights=(0,))(
        lambda table, ids, lengths: _pooled(rows(table, ids), lengths, mean=True)
    )
    rule(f"SparseLengthsWeightedSum{name}", weights=(0,))(
        lambda table, weights, ids, lengths: _pooled(rows(table, ids), lengths, weights)
    )


for _fused in FUSED.values():
    _declare_fused(_fused)

rule("GatherFused8BitRowwise", weights=(0,))(lambda table, ids: _restored(t.take(table, ids), FUSED[8]))
rule(*(f"Fused8BitRowwiseQuantizedHalfScaleBiasTo{real}" for real in ("Float", "HalfFloat")), weights=(0,))(
    lambda table: _restored(table, Fused(8, np.float16))
)


@rule("Rowwise8BitQuantizedToFloat", weights=(0, 1))
def restore_unfused(codes: Value, scale_and_bias: Value) -> Value:
    scale, bias = (t.along(cast(t.part(scale_and_bias, 1, i, i + 1), np.float32), codes) for i in (0, 1))
    return _widened(codes) * scale + bias


def _declare_unfused(reduction: str) -> None:
    @rule(f"SparseLengths{reduction}8BitsRowwise", weights=(0, 3))
    def plain(codes: Value, ids: Value, lengths: Value, scale_and_bias: Value, weights: Value | None = None) -> Value:
        rows = restore_unfused(t.take(codes, ids), t.take(scale_and_bias, ids))
        return _pooled(rows, lengths, weights, mean=reduction == "Mean")

    @rule(f"SparseLengthsWeighted{reduction}8BitsRowwise", weights=(0, 4))
    def weighted(codes: Value, weights: Value, ids: Value, lengths: Value, scale_and_bias: Value) -> Value:
        return plain(codes, ids, lengths, scale_and_bias, weights)


_declare_unfused("Sum")
_declare_unfused("Mean")
