import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from netbuilder import data

# From another implementation of MurmurHash64A: libstdc++'s `std::_Hash_bytes`, with the seed 0.
HASHES = {
    "a": 510903276987443985,
    "shoes": 7808307588678940009,
    "12345678": 8471103573108904450,
    "café au lait": 8834627498483191468,
    "a category of exactly 32 letters": 10235084501173504066,
}
HASH_OF_42 = 15194948626179207696


def ids_of(values, *arguments, **options):
    batch = data.batch_of({"c": values}, {"x": data.Ids("c", *arguments, **options)})
    assert (batch["x"].dtype, batch["x_lengths"].dtype) == (np.int64, np.int32)
    return batch["x"].view(np.uint64).tolist(), batch["x_lengths"].tolist()


def dense_of(values, **options):
    return data.batch_of({"c": values}, {"x": data.Dense("c", **options)})["x"].ravel().tolist()


def test_the_hash_is_the_published_one_whatever_stands_beside_a_text():
    assert ids_of(list(HASHES))[0] == list(HASHES.values())
    assert [ids_of([text])[0][0] for text in HASHES] == list(HASHES.values())
    assert ids_of(list(HASHES), rows=1009)[0] == [value % 1009 for value in HASHES.values()]
    assert ids_of(["42"], "integer", rows=1009)[0] == ids_of(["2a"], "hex", rows=1009)[0] == [HASH_OF_42 % 1009]


def test_an_accent_hashes_the_same_composed_or_not():
    assert ids_of(["cafe\u0301 au lait", None, "a"])[0] == [HASHES["café au lait"], HASHES["a"]]


def test_only_empty_text_is_missing():
    ids, lengths = ids_of([" a\xa0", "", None, " ", "NA", "null", "A"])
    assert lengths == [1, 0, 0, 0, 1, 1, 1] and ids[0] == HASHES["a"] and len(set(ids)) == 4
    assert ids_of(["a", ""], missing=7) == ([HASHES["a"], 7], [1, 1])


@pytest.mark.parametrize("values", [["a| shoes", "", "|", "a||"], [["a", "shoes"], None, [], ["a", None]]])
def test_a_field_may_have_several_categories(values):
    a, shoes = HASHES["a"], HASHES["shoes"]
    assert ids_of(values, split="|") == ([a, shoes, a], [2, 0, 0, 1])
    assert ids_of(values, split="|", missing=0) == ([a, shoes, 0, 0, a], [2, 1, 1, 1])


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("integer", ["26", "", "2748"]),
        ("integer", [" 26.0", "NULL", "2 748"]),
        ("integer", [26, None, 2748]),
        ("integer", [26.0, np.nan, 2748.0]),
        ("integer", pa.array([26, None, 2748], pa.uint16()).dictionary_encode()),
        ("hex", ["0000001a", None, "00000abc"]),
        ("hex", ["1A", "", "abc"]),
        ("hex", ["0x1a", "n/a", "0" * 20 + "abc "]),
        ("hex", pa.array(["ff", "0000001a", None, "00000abc"], pa.large_string())[1:]),
        ("hex", [b"1a", None, b"abc"]),
        ("hex", [26, None, 2748]),
    ],
)
def test_a_number_is_its_own_id_however_it_is_stored(kind, values):
    assert ids_of(values, kind) == ([26, 2748], [1, 0, 1])


@pytest.mark.parametrize("split", [None, "|"])
@pytest.mark.parametrize("kind", ["text", "integer", "hex"])
@pytest.mark.parametrize("values", [[None, None], ["", " "], []])
def test_a_column_may_have_no_category_at_all(kind, values, split):
    assert ids_of(values, kind, split=split, rows=9) == ([], [0] * len(values))


def test_ids_keep_all_their_bits():
    large = [2**64 - 1, 2**53 + 1]
    assert ids_of(list(map(str, large)), "integer")[0] == ids_of(pa.array(large, pa.uint64()), "integer")[0] == large
    assert ids_of([f"{value:x}" for value in large], "hex")[0] == large
    assert len(set(ids_of(["1" + "0" * 31, "2" + "0" * 31, "0X02" + "0" * 31], "hex")[0])) == 2


def test_numbers_that_stand_for_text_hash_as_their_digits():
    assert ids_of([12345678, None]) == ids_of([12345678.0, np.nan]) == ([HASHES["12345678"]], [1, 0])


def test_dense_numbers_and_their_gaps():
    assert dense_of(["1.5", "", "NA", "\u22122", "1 000", "true"], missing=-1) == [1.5, -1, -1, -2, 1000, 1]
    assert dense_of([1.5, None, np.nan]) == dense_of(["1,5", "", "nan"], decimal=",") == [1.5, 0, 0]


@pytest.mark.parametrize(
    ("feature", "values", "message"),
    [
        (data.Label("c"), ["1", ""], "c is empty, but must be 0 or 1"),
        (data.Label("c"), [1, -1], "c is '-1', but must be 0 or 1"),
        (data.Dense("c"), ["1", "1,5"], "decimal=','"),
        (data.Dense("c", decimal=","), ["1", "1.500"], "no '.'"),
        (data.Dense("c"), ["1", "1e39"], "finite float32"),
        (data.Dense("c", missing=None), ["1", None], "c is empty, but must be a number"),
        (data.Ids("c", "integer"), ["1", "1.2E+18"], "an integer of at most 64 bits"),
        (data.Ids("c", "integer"), [1.0, 2.0**60], "that a float holds exactly"),
        (data.Ids("c", "integer", split=" "), ["1 2 3", "4 x"], "c is 'x'"),
    ],
)
def test_a_wrong_value_is_named_with_its_row(feature, values, message):
    with pytest.raises(ValueError, match=f"row 2: .*{message}"):
        data.batch_of({"c": values}, {"x": feature})


def test_arrow_is_imported_only_once_rows_are_read():
    program = "import sys; from netbuilder import checkpoint, data; assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
