"""Records: trees of named, typed columns, which stand for the blobs that a net or a layer takes and gives."""

from typing import Any

from netbuilder.graph.records.blobs import (
    ConstRecord,
    FeedRecord,
    FetchRecord,
    InitEmptyRecord,
    NewRecord,
    data_type_for_dtype,
    dtype_for_core_type,
)
from netbuilder.graph.records.building import (
    Map,
    MapWithEvicted,
    NamedTuple,
    RawTuple,
    Tuple,
    as_record,
    from_blob_list,
    from_column_list,
    from_dtype,
)
from netbuilder.graph.records.fields import (
    FIELD_SEPARATOR,
    FeatureSpec,
    Field,
    List,
    ListWithEvicted,
    Metadata,
    Scalar,
    Struct,
)

__all__ = [
    "FIELD_SEPARATOR",
    "ConstRecord",
    "FeatureSpec",
    "FeedRecord",
    "FetchRecord",
    "Field",
    "InitEmptyRecord",
    "List",
    "ListWithEvicted",
    "Map",
    "MapWithEvicted",
    "Metadata",
    "NamedTuple",
    "NewRecord",
    "RawTuple",
    "Scalar",
    "Struct",
    "Tuple",
    "as_record",
    "attach_metadata_to_scalars",
    "data_type_for_dtype",
    "dtype_for_core_type",
    "equal_schemas",
    "from_blob_list",
    "from_column_list",
    "from_dtype",
    "is_schema_subset",
    "schema_check",
]


def equal_schemas(
    schema: Field,
    original_schema: Field,
    check_field_names: bool = True,
    check_field_types: bool = True,
    check_field_metas: bool = False,
) -> bool:
    return (
        (not check_field_names or schema.field_names() == original_schema.field_names())
        and (not check_field_types or schema.field_types() == original_schema.field_types())
        and (not check_field_metas or schema.field_metadata() == original_schema.field_metadata())
    )


def is_schema_subset(schema: Field, original_schema: Field) -> bool:
    """Compares names only."""
    return set(schema.field_names()) <= set(original_schema.field_names())


def schema_check(schema: Any, previous: Field | None = None) -> Any:
    """`as_record(schema)`, which must have the names and types of `previous`."""
    record = as_record(schema)
    if previous is not None and not equal_schemas(record, previous):
        raise AssertionError(f"wanted a record like {previous}, but found {record}")
    return record


def attach_metadata_to_scalars(field: Field, metadata: Metadata) -> None:
    for scalar in field.all_scalars():
        scalar.set_metadata(metadata)
