"""The records of sparse features, and what their metadata says."""

from typing import Any

import numpy as np

from netbuilder.modeling.errors import demand
from netbuilder.records import schema
from netbuilder.records.schema import FeatureSpec, Field, Metadata, Scalar

IdList = schema.List(np.int64)
IdScoreList = schema.Map(np.int64, np.float32)
IdListWithEvicted = schema.ListWithEvicted(np.int64)
IdScoreListWithEvicted = schema.MapWithEvicted(np.int64, np.float32)


def almost_equal_schemas(
    record: Field,
    original_schema: Field,
    check_field_names: bool = True,
    check_field_types: bool = True,
    check_field_metas: bool = False,
) -> bool:
    """Whether the record is like IdList or IdScoreList, with or without evicted ids."""
    demand(original_schema in (IdList, IdScoreList), "the schema to compare with must be IdList or IdScoreList")
    with_evicted = IdListWithEvicted if original_schema == IdList else IdScoreListWithEvicted
    checks = check_field_names, check_field_types, check_field_metas
    return any(schema.equal_schemas(record, each, *checks) for each in (original_schema, with_evicted))


def has_scores(record: Field) -> bool:
    return almost_equal_schemas(record, IdScoreList, check_field_types=False)


def get_key(record: Any) -> Scalar:
    """The ids of an IdList or an IdScoreList."""
    if has_scores(record):
        return record["values:keys"]
    if almost_equal_schemas(record, IdList, check_field_types=False):
        return record["values"]
    raise NotImplementedError(f"wanted an IdList or an IdScoreList, but found the fields {record.field_names()}")


def get_categorical_limit(record: Field) -> int:
    limit = (get_key(record).metadata or Metadata()).categorical_limit
    if limit is None:
        raise AssertionError("the ids need Metadata(categorical_limit=...), or SparseFeatureHash with a modulo")
    return limit


def get_avg_length(record: Any) -> float | None:
    return (record["lengths"].metadata or Metadata()).expected_value


def is_request_only_scalar(scalar: Scalar) -> bool:
    """Whether it is marked as the same for all the examples of one request."""
    specs = scalar.metadata and scalar.metadata.feature_specs
    return bool(specs and specs.feature_is_request_only)


def set_request_only(field: Field) -> None:
    for scalar in field.all_scalars():
        metadata = scalar.metadata or Metadata()
        specs = (metadata.feature_specs or FeatureSpec())._replace(feature_is_request_only=True)
        scalar.set_metadata(metadata._replace(feature_specs=specs))
