import csv
import gzip
import io
import os
import random

import pyarrow as pa
import pyarrow.parquet
import pytest

from netbuilder import data, files
from netbuilder.data import text_files
from tests.netbuilder.data.logs import read, whole, written

FEATURES = {"y": data.Label("clicked"), "x": data.Dense("price"), "tags": data.Ids("tags", split=",")}
COLUMNS = {"clicked": [1, 0, 1], "price": [1.5, None, 3], "tags": ["a,b", None, "café"]}
EXPECTED = whole([data.batch_of(COLUMNS, FEATURES)])
HEADER, ROWS = "clicked\tprice\ttags\n", "1\t1.5\ta,b\n0\t\t\n1\t3\tcafé\n"
CLEAN = HEADER + ROWS


def parquet(columns, **options):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.fixture(params=[1 << 20, 16], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK", request.param)
    monkeypatch.setattr(text_files, "_HEAD", max(request.param, 70))


FORMS = {
    "clean": CLEAN,
    "commas": 'clicked,price,tags\n1,1.5,"a,b"\n0,,""\n1,3,café',
    "bars": CLEAN.replace("\t", "|"),
    "a spreadsheet": ("sep=;\nClicks;;;\nMade:;today\n\n" + CLEAN + "\t\t\n").replace("\t", ";").encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "another order and case": "Tags\tid\t PRICE \tClicked\na,b\t7\t1.5\tTRUE\n\t8\t\tFALSE\ncafé\t9\t3\tTRUE\n",
    "padded rows": CLEAN.replace("\n", "\t\t\n"),
    "empty rows and comments": CLEAN.replace("\n", "\n \t\t\n\n# a remark\n"),
    "a field of several lines": CLEAN.replace("a,b", '"a,\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\nb"'),
    "joined": HEADER + ROWS.replace("0\t", "\ufeff" + HEADER.upper() + "0\t"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip in two members": gzip.compress(HEADER.encode()) + gzip.compress(ROWS.encode()),
    "Parquet": parquet(COLUMNS, row_group_size=2),
    "Parquet with lists": parquet(
        {"TAGS": [["a", "b"], None, ["café"]], "price": [1.5, 0, 3], "clicked": [True, False, True]}
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("names", [None, list(COLUMNS)])
def test_every_form_reads_the_same(tmp_path, form, names, blocks):
    assert read(written(tmp_path, FORMS[form]), FEATURES, names=names) == EXPECTED


BAD = {
    "line 1: the header has no column price": CLEAN.replace("price", "cost"),
    "line 1: .*needs `names`": ROWS,
    "line 1: the header has the column price 2 times": CLEAN.replace("\n", "\tprice\n"),
    "line 1: it looks like a row": ROWS + CLEAN,
    "line 17: price is 'free'": CLEAN + ROWS * 4 + "1\tfree\t\n",
    "line 20: it has 2 fields, but must have 3": CLEAN + ROWS * 4 + '1\t2\t"a\nb"\n\n1\t2\n',
    "line 5: it has 4 fields": CLEAN + "1\t2\ta\tb\n",
    "line 5: a quote is never closed": CLEAN + '1\t2\t"a\n' + ROWS * 5,
    "line 8: a quote is never closed": CLEAN + ROWS + '1\t2\t"a\n',
    "line 5: a quote is not properly closed": CLEAN + '1\t2\t"a\n' + ROWS + '1\t2\t"b\n',
    "line 5: a second header": CLEAN + "price\tclicked\ttags\n1\t0\t\n",
    "line 4: tags is not UTF-8": CLEAN.encode("latin-1"),
    "gzip data is damaged": gzip.compress((CLEAN + ROWS * 9).encode())[:-9],
    "there are no rows": HEADER,
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\n",
    "row 3: clicked is '2'": parquet({**COLUMNS, "clicked": [0, 1, 2]}),
    "no column tags": parquet({"clicked": [1], "price": [1]}),
    "Parquet data is damaged": parquet(COLUMNS)[:-5],
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_named_with_the_line_and_the_cause(tmp_path, message, blocks):
    with pytest.raises(files.FileError, match=f"cannot read '.*log': .*{message}"):
        read(written(tmp_path, BAD[message]), FEATURES)


def test_a_line_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "LONGEST_LINE", 1000)
    with pytest.raises(files.FileError, match="line 1: it has more than 1,000 characters"):
        read(written(tmp_path, "0" * 1001), FEATURES)


@pytest.mark.parametrize("content", ["alice,\nbob,\n", "#alice,x\nbob,\n", ",x\nbob,\n", "user,\nbob,\n"])
def test_what_could_be_a_row_is_never_taken_for_a_title_or_an_empty_row(tmp_path, content):
    found = read(written(tmp_path, content), {"u": data.Ids("user"), "i": data.Ids("item")}, names=["user", "item"])
    assert len(found["u_lengths"]) == 2
    assert len(read(written(tmp_path, "user,item\n" + content), {"u": data.Ids("user")})["u_lengths"]) == 2


def test_any_text_that_the_csv_module_writes_comes_back(tmp_path, blocks):
    draw = random.Random(0)
    texts = [["".join(draw.choices('ab,;"\n #', k=draw.randrange(6))) for _ in range(60)] for _ in "uv"]
    columns = {"u": texts[0], "n": list(range(60)), "v": texts[1]}
    csv.writer(text := io.StringIO()).writerows([columns, *zip(*columns.values())])
    features = {"u": data.Ids("u"), "n": data.Dense("n"), "v": data.Ids("v")}
    assert read(written(tmp_path, text.getvalue()), features) == whole([data.batch_of(columns, features)])


def test_a_folder_may_mix_formats_and_hold_files_without_rows(tmp_path):
    parts = {"1.tsv": "tags\nb\n", "2": "", "3": "tags\n", "4": parquet({"tags": [["a", "b"]]}), "_SUCCESS": "done"}
    for name, content in parts.items():
        written(tmp_path, content, name)
    features = {"t": data.Ids("tags")}
    assert read(tmp_path, features) == whole([data.batch_of({"tags": [["b"], ["a", "b"]]}, features)])


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no paths here")
def test_a_pipe_is_read_once():
    out, into = os.pipe()
    with open(out, "rb"):
        with open(into, "wb") as pipe:
            pipe.write(gzip.compress(CLEAN.encode()))
        reader = data.Reader(f"/dev/fd/{out}", FEATURES, 2)
        assert whole(reader) == EXPECTED
        with pytest.raises(files.FileError, match="it is a pipe"):
            whole(reader)
