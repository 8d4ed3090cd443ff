import gzip

import click_data
import pytest

from netbuilder import data, files

ROWS = [
    ["1", "5", "", "-1", *["0"] * 10, "68fd1e64", "", *["0000000a"] * 24],
    ["0", *["7"] * 13, *["1e5"] * 25, ""],
]
VALUES = [1, 5, 0, -1, *[0] * 10, 0x68FD1E64, None, *[10] * 24], [0, *[7] * 13, *[0x1E5] * 25, None]
HEADER = click_data.COLUMNS
FEATURES = click_data.criteo_features(2**40)


def table(rows, separator="\t", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def read(tmp_path, content):
    (path := tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
    (batch,) = data.Reader(path, FEATURES, 1000, names=HEADER)
    return listed(batch)


def listed(batch):
    return {name: array.tolist() for name, array in batch.items()}


FORMS = {
    "tabs": table(ROWS),
    "no last line end": table(ROWS)[:-1],
    "commas and a header": table([HEADER, *ROWS], ","),
    "another header": table([["target", *(f"feature_{i}" for i in range(39))], *ROWS]),
    "numbered from 0": table([["label", *(f"I{i}" for i in range(13)), *(f"C{i}" for i in range(26))], *ROWS]),
    "a title and no header": table([["Clicks", *[""] * 39], ["# a remark"], ["2024-01-31"], *ROWS]),
    "an id column": table([["Id", *HEADER], *(["9", *row] for row in ROWS)], ","),
    "reordered columns": table([row[::-1] for row in (HEADER, *ROWS)]),
    "numbers as floats": table([[field and f"{int(field):e}" for field in row[:14]] + row[14:] for row in ROWS]),
    "gzip": gzip.compress(table(ROWS).encode()),
    "a spreadsheet": table([["Clicks"], [], HEADER, *ROWS, [""] * 40], ";", ";\r\n").encode("utf-8-sig"),
    "utf-16": table(ROWS).encode("utf-16"),
    "quoted": table([[f'"{field.upper()}"' for field in row] for row in ROWS], ","),
    "NA for empty": table([[field or "NA" for field in row] for row in ROWS], ", "),
    "joined files": table([HEADER, ROWS[0], HEADER, ROWS[1]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == listed(data.batch_of(dict(zip(HEADER, zip(*VALUES))), FEATURES))


def with_field(position, text):
    return table([ROWS[0], [*ROWS[1][:position], text, *ROWS[1][position + 1 :]]])


@pytest.mark.parametrize(("text", "count"), [("\u22122", -2), ("12 345", 12345), ("1\xa0234\u202f567", 1234567)])
def test_a_count_may_be_typeset(tmp_path, text, count):
    assert read(tmp_path, with_field(1, text))["counts"][1][0] == count


BAD = {
    "line 2: I3 is '1 2'": with_field(3, "1 2"),
    "line 1: the header has no column I2": table([row[:2] + row[3:] for row in (HEADER, *ROWS)]),
    "line 2: label is '2'": with_field(0, "2"),
    "line 2: I3 is 'many'": with_field(3, "many"),
    "line 2: label is '#REF!'": with_field(0, "#REF!"),
    "line 2: I3 is '2.088'": with_field(3, "2.088"),
    "line 2: I3 is 'inf'": with_field(3, "inf"),
    r"line 2: C2 is '1.2E\+08'": with_field(15, "1.2E+08"),
    "line 3: it has 39 fields": table([HEADER, ROWS[0], ROWS[1][:-1]]),
    "line 1: it has 41 fields": table([[*ROWS[0], "0"]]),
    "line 1: label is 'yes'": table([["yes", *ROWS[0][1:]]]),
    "damaged or cut short": gzip.compress(table(ROWS * 50).encode())[:-20],
    "UTF-16 text is damaged": table(ROWS).encode("utf-16")[:-1],
    "no rows": table([HEADER]),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_log_is_refused_with_its_line(tmp_path, message):
    with pytest.raises(files.FileError, match=message):
        read(tmp_path, BAD[message])
