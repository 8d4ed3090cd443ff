"""Makes records: of the usual forms, from numpy's types, and from flat lists of columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from netbuilder.graph.records.fields import FIELD_SEPARATOR, Field, List, ListWithEvicted, Scalar, Struct, as_field


def Map(keys: Any, values: Any, keys_name: str = "keys", values_name: str = "values", lengths_blob: Any = None) -> List:
    return List(Struct((keys_name, keys), (values_name, values)), lengths_blob)


def MapWithEvicted(
    keys: Any,
    values: Any,
    keys_name: str = "keys",
    values_name: str = "values",
    lengths_blob: Any = None,
    evicted_values: Any = None,
) -> ListWithEvicted:
    return ListWithEvicted(Struct((keys_name, keys), (values_name, values)), lengths_blob, evicted_values)


def NamedTuple(name_prefix: str, *fields: Any) -> Struct:
    return Struct(*((f"{name_prefix}_{position}", field) for position, field in enumerate(fields)))


def Tuple(*fields: Any) -> Struct:
    return NamedTuple("field", *fields)


def RawTuple(num_fields: int, name_prefix: str = "field") -> Struct:
    """A tuple of fields whose types are open."""
    if not isinstance(num_fields, int) or num_fields < 0:
        raise AssertionError(f"a tuple cannot have {num_fields!r} fields")
    return NamedTuple(name_prefix, *[np.void] * num_fields)


def as_record(value: Any) -> Any:
    """A field as it is, a dict or pairs as a Struct, another list as a Tuple, and anything else as a Scalar."""
    if isinstance(value, Mapping):
        value = list(value.items())
    if not isinstance(value, (list, tuple)):
        return value if isinstance(value, Field) else as_field(value)
    if all(isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str) for pair in value):
        return Struct(*((name, as_record(field)) for name, field in value))
    return Tuple(*map(as_record, value))


def from_dtype(dtype: Any, _outer_shape: Sequence[int] = ()) -> Any:
    """A Scalar, or a Struct for a structured type."""
    dtype = np.dtype(dtype)
    shape = (*_outer_shape, *dtype.shape)
    if dtype.base.names:
        return Struct(*((name, from_dtype(dtype.base[name], shape)) for name in dtype.base.names))
    return Scalar((dtype.base, shape) if shape else dtype)


def from_blob_list(schema: Field, values: Iterable[Any], throw_on_type_mismatch: bool = False) -> Any:
    """A copy of `schema` that holds these blobs or arrays, one for each column."""
    record, values = schema.clone_schema(), list(values)
    if len(values) != len(scalars := record.all_scalars()):
        raise AssertionError(f"the record has {len(scalars)} columns, but {len(values)} values were given")
    for scalar, value in zip(scalars, values):
        scalar.set_value(value, throw_on_type_mismatch)
    return record


def _nested(columns: Sequence[tuple[str, Scalar]]) -> Any:
    if len(columns) == 1 and not columns[0][0]:
        return columns[0][1]
    groups: dict[str, list[tuple[str, Scalar]]] = {}
    for path, scalar in columns:
        name, _, rest = path.partition(FIELD_SEPARATOR)
        groups.setdefault(name, []).append((rest, scalar))
    fields = {name: _nested(group) for name, group in groups.items()}
    if fields.keys() == {"lengths", "values"}:
        return List(fields["values"], fields["lengths"])
    if fields.keys() == {"lengths", "values", "_evicted_values"}:
        return ListWithEvicted(fields["values"], fields["lengths"], fields["_evicted_values"])
    if fields.keys() == {"lengths", "keys", "values"}:
        return Map(fields["keys"], fields["values"], lengths_blob=fields["lengths"])
    return Struct(*fields.items())


def from_column_list(
    col_names: Sequence[str],
    col_types: Sequence[Any] | None = None,
    col_blobs: Sequence[Any] | None = None,
    col_metadata: Sequence[Any] | None = None,
) -> Any:
    """The record whose `field_names()` these are."""
    facts = [[None] * len(col_names) if given is None else given for given in (col_types, col_blobs, col_metadata)]
    if any(len(given) != len(col_names) for given in facts):
        raise AssertionError(f"there are {len(col_names)} names, so each other list must be as long")
    return _nested([(name, Scalar(*column)) for name, *column in zip(col_names, *facts)])
