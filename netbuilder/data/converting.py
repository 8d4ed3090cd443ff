"""Turns a file's columns into features. Arrow and numpy do the usual spellings, and `spellings` does the rest."""

import binascii
import contextlib
import functools
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from netbuilder.data import hashing, spellings
from netbuilder.data.batches import present_in
from netbuilder.data.columns import Dense, Features, Ids, Label, columns_of
from operators.core.types import Array

Columns = Mapping[str, pa.Array]


class BadRow(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def _refusal(values: pa.Array, row: int, column: str, due: object) -> BadRow:
    value = values[row].as_py()
    return BadRow(row, f"{column} is {'empty' if value in (None, '') else repr(str(value)[:40])}, but must be {due}")


def _is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string())


def _as_text(values: pa.Array, column: str) -> pa.Array:
    try:
        return values if _is_text(values) else values.cast(pa.large_string())
    except pa.ArrowException:
        raise BadRow(0, f"{column} holds {values.type}, which is neither a number nor UTF-8 text") from None


def _one_by_one(values: pa.Array, column: str, parse: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Each distinct value is parsed once."""
    coded, parsed = _as_text(values, column).dictionary_encode(), []
    for code, text in enumerate(coded.dictionary.to_pylist()):
        try:
            parsed.append(parse(text))
        except ValueError as due:
            raise _refusal(values, pc.index(coded.indices, code).as_py(), column, due) from None
    return pa.array(parsed, kind).take(coded.indices)


def _numbers(values: pa.Array, column: str, parse: Callable[[str], float | None], has_points: bool = True) -> Array:
    """NaN where missing."""
    if has_points or not _is_text(values):
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return _one_by_one(values, column, parse, pa.float64()).to_numpy(zero_copy_only=False)


def _refuse_any(wrong: Array, values: pa.Array, column: str, due: str) -> None:
    if wrong.any():
        raise _refusal(values, int(wrong.argmax()), column, due)


def _matrix(columns: list[Array]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.array(columns, np.float32).T.ravel(), len(columns))


def _label(values: pa.Array, column: str) -> pa.Array:
    labels = _numbers(values, column, spellings.label)
    _refuse_any((labels != 0) & (labels != 1), values, column, "0 or 1")
    return _matrix([labels])


def _dense(values: pa.Array, column: str, feature: Dense) -> Array:
    parse = functools.partial(spellings.number, decimal=feature.decimal)
    numbers = _numbers(values, column, parse, has_points=feature.decimal == ".")
    _refuse_any(np.abs(numbers) > np.finfo(np.float32).max, values, column, "a finite float32")
    if feature.whole:
        _refuse_any(np.floor(numbers) < numbers, values, column, "a whole number")
    if feature.missing is None:
        _refuse_any(np.isnan(numbers), values, column, "a number")
        return numbers
    return np.where(np.isnan(numbers), feature.missing, numbers)


def _bytes_of(texts: pa.Array) -> tuple[Array, Array]:
    """The texts' bytes, and where each starts and the last ends."""
    _, offsets, data = texts.buffers()
    width = np.dtype(np.int32 if texts.type == pa.string() else np.int64)
    edges = np.frombuffer(offsets, width, len(texts) + 1, texts.offset * width.itemsize)
    return np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]], edges - edges[0]


def _tidied(texts: pa.Array) -> pa.Array:
    """Without the spaces around them, and with accents composed, so that what looks the same hashes the same."""
    data, _ = _bytes_of(texts)
    lowest = data.view(np.int8).min(initial=127)  # negative beyond ASCII
    if lowest < 0 and not unicodedata.is_normalized("NFC", str(data.data, "utf-8")):
        texts = _one_by_one(texts, "", functools.partial(unicodedata.normalize, "NFC"), texts.type)
    return pc.utf8_trim_whitespace(texts) if lowest <= ord(" ") else texts


def _plain_hexadecimal(texts: pa.Array) -> tuple[Array, Array] | None:
    data, edges = _bytes_of(texts)
    lengths = np.diff(edges)
    present, width = lengths > 0, int(lengths.max(initial=0))
    if width > 16:
        return None
    if width not in (8, 16) or len(data) != width * np.count_nonzero(present):
        width, (data, _) = 16, _bytes_of(pc.ascii_lpad(texts.filter(present), 16, "0"))
    try:
        return np.frombuffer(binascii.unhexlify(data.data), f">u{width // 2}").astype(np.uint64), present
    except binascii.Error:
        return None


def _whole_numbers(values: pa.Array, feature: Ids) -> pa.Array:
    is_hex = feature.kind == "hex" and not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        wrong = (np.floor(numbers) < numbers) | (np.abs(numbers) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1))
        _refuse_any(wrong, values, feature.column, "an integer that a float holds exactly")
        values = pa.array(numbers, from_pandas=True)
    if not is_hex:
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return values.cast(pa.int64())
    return _one_by_one(values, feature.column, spellings.hexadecimal if is_hex else spellings.integer, pa.uint64())


def _categories(values: pa.Array, feature: Ids) -> tuple[Array, Array]:
    """The ids of the values that are not missing, and which those are."""
    if feature.kind == "text":
        if pa.types.is_floating(values.type):
            values = pa.array(values.to_numpy(zero_copy_only=False), from_pandas=True)  # NaN is missing
        data, edges = _bytes_of(_tidied(_as_text(values, feature.column)))
        lengths = np.diff(edges)
        present = lengths > 0
        ids = hashing.of_texts(data, edges[:-1].astype(np.intp), lengths)[present]
    else:
        if not (feature.kind == "hex" and _is_text(values) and (found := _plain_hexadecimal(values))):
            numbers = _whole_numbers(values, feature)
            found = numbers.drop_null().to_numpy().view(np.uint64), present_in(numbers)
        ids, present = hashing.of_words(found[0]) if feature.rows else found[0], found[1]
    return (hashing.into_rows(ids, feature.rows) if feature.rows else ids).view(np.int64), present


def _single_ids(values: pa.Array, feature: Ids) -> pa.Array:
    ids, present = _categories(values, feature)
    if len(ids) == len(values):
        return pa.array(ids)
    spread = np.full(len(values), feature.missing or 0, np.int64)
    spread[present] = ids
    valid = pa.py_buffer(np.packbits(present, bitorder="little")) if feature.missing is None else None
    return pa.Array.from_buffers(pa.int64(), len(spread), [valid, pa.py_buffer(spread)])


def _listed_ids(lists: pa.Array, feature: Ids) -> pa.Array:
    owners = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
    try:
        ids, present = _categories(_decoded(lists.flatten()), feature)
    except BadRow as problem:
        raise BadRow(int(owners[problem.row]) if len(owners) else 0, str(problem)) from None
    lengths = np.bincount(owners[present], minlength=len(lists))
    if feature.missing is not None:
        ids, lengths = np.insert(ids, np.cumsum(lengths)[lengths == 0], feature.missing), np.maximum(lengths, 1)
    return pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]), ids)


def _ids(values: pa.Array, feature: Ids) -> pa.Array:
    """A list for each row; or, which is faster, one id or a null."""
    if isinstance(values, (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)):
        return _listed_ids(values, feature)
    if feature.split is not None:
        return _listed_ids(pc.split_pattern(_as_text(values, feature.column), feature.split), feature)
    return _single_ids(values, feature)


def single(values: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` copies even a single chunk."""
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def convert(columns: Columns, features: Features) -> pa.Table:
    converted, columns = {}, {name: _decoded(values) for name, values in columns.items()}
    for name, feature in features.items():
        if isinstance(feature, Label):
            converted[name] = _label(columns[feature.column], feature.column)
        elif isinstance(feature, Dense):
            converted[name] = _matrix([_dense(columns[column], column, feature) for column in columns_of(feature)])
        else:
            converted[name] = _ids(columns[feature.column], feature)
    return pa.table(converted)


def joined(tables: list[pa.Table]) -> pa.Table:
    """One file may have lists where another has single values."""
    listed = {field.name for table in tables for field in table.schema if pa.types.is_large_list(field.type)}
    return pa.concat_tables(functools.reduce(_with_lists, listed, table) for table in tables)


def _with_lists(table: pa.Table, name: str) -> pa.Table:
    if pa.types.is_large_list(table[name].type):
        return table
    ids = single(table[name])
    edges = np.concatenate([[0], np.cumsum(present_in(ids))])
    return table.set_column(table.column_names.index(name), name, pa.LargeListArray.from_arrays(edges, ids.drop_null()))
