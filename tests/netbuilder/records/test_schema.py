"""What the recorded cases do not show."""

import pickle

import numpy as np
import pytest
from caffe2.python import core, schema, workspace


def test_a_record_survives_pickling():
    record = schema.Struct(("a:b", schema.Map(np.int64, str)), ("c", schema.Scalar(np.float32, [1.5])))
    copy = pickle.loads(pickle.dumps(record))
    assert copy == record and copy.c().tolist() == [1.5] and copy.c.id() == 3


def test_text_stays_text_through_a_workspace():
    record, own = schema.NewRecord(core.Net("n"), schema.Scalar(str)), workspace.Workspace()
    schema.FeedRecord(record, schema.Scalar(str, ["naïve", "日本"]), own)
    assert schema.FetchRecord(record, own)().tolist() == ["naïve", "日本"] and not workspace.HasBlob(record())


def test_nothing_is_fed_if_an_array_is_missing():
    record = schema.NewRecord(core.Net("n"), schema.List(np.int64))
    with pytest.raises(AssertionError, match="2 columns, but 1 arrays"):
        schema.FeedRecord(record, [np.zeros(1)])
    assert not workspace.HasBlob("lengths")


def test_a_structured_type_becomes_a_struct():
    record = schema.from_dtype([("a", "f4", (2,)), ("b", [("c", "i4", (4,))], (3,))])
    assert record == schema.Struct(("a", np.dtype(("f4", (2,)))), ("b:c", np.dtype(("i4", (3, 4)))))


def test_a_list_with_evicted_ids_is_rebuilt_from_its_columns():
    record = schema.Struct(("ids", schema.MapWithEvicted(np.int64, np.float32)))
    rebuilt = schema.from_column_list(record.field_names(), record.field_types())
    assert rebuilt == record and isinstance(rebuilt.ids, schema.ListWithEvicted)


def test_a_misspelt_field_is_named_with_the_nearest():
    with pytest.raises(AttributeError, match=r"no field 'lable'\. Did you mean 'label'"):
        schema.Struct(("label", int)).lable  # noqa: B018
