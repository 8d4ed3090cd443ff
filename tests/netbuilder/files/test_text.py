"""Text is read whole, wherever it comes from and however it was saved."""

import codecs
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import workspace
from netbuilder import core, files
from operators import NetError
from operators.core.files import text
from operators.core.files.reading import HeldFile
from operators.core.nets.editing import as_net
from tests.support.files import in_child, is_refused_in_child, on_linux, once

MARKS = [("utf-8", b""), ("utf-8", codecs.BOM_UTF8), ("utf-16-le", b"\xff\xfe"), ("utf-16-be", b"\xfe\xff")]


@settings(max_examples=60, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    lines=st.lists(st.text("aé😀\t\x0c\u2028", max_size=4), max_size=4),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    form=st.sampled_from(MARKS),
    step=st.integers(1, 9),
)
def test_lines_do_not_depend_on_where_the_bytes_are_cut(lines, end, form, step):
    data = form[1] + "".join(line + end for line in lines).encode(form[0])
    assert list(files.text_lines(data[start : start + step] for start in range(0, len(data), step))) == lines


def test_a_line_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(text, "LONGEST_LINE", 100)
    with pytest.raises(NetError, match="line 1 has more than 100 characters"):
        list(files.text_lines(iter(lambda: b"more", None)))


def numbers(count):
    return "".join(f"{number:07}\n" for number in range(count))


def open_rows(path, kind=core.DataType.INT32, **arguments):
    once("CreateTextFileReader", [], "reader", filename=path, field_types=[kind], **arguments)


def rows(count):
    once("TextFileReaderRead", "reader", "rows", batch_size=count)
    return workspace.FetchBlob("rows").tolist()


@pytest.fixture
def pipe():
    reading, writing = os.pipe()
    with open(writing, "wb") as file:
        file.write(numbers(2000).encode("utf-16"))
    yield f"/dev/fd/{reading}"
    os.close(reading)


@on_linux
def test_a_pipe_gives_every_row_to_the_process_that_opened_it(pipe):
    with pytest.raises(NetError, match="only once, but num_passes is 2"):
        open_rows(pipe, num_passes=2)
    open_rows(pipe)
    assert is_refused_in_child(lambda: rows(1), "belong to the process that opened it")
    assert rows(3) + rows(9999) + rows(1) == list(range(2000))


@on_linux
def test_parent_and_child_both_read_every_row():
    def read_the_rest():
        assert rows(99_999) == list(range(3, 10_000))

    Path("rows").write_text(numbers(10_000))
    open_rows("rows")
    rows(3)
    assert in_child(read_the_rest) == 0
    read_the_rest()


@on_linux
def test_each_pass_reads_the_file_that_was_opened():
    Path("rows").write_text(numbers(2))
    open_rows("rows", num_passes=2)
    os.rename("rows", "moved")
    Path("rows").write_text("7\n")
    assert rows(9) == [0, 1, 0, 1]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_read_that_is_cut_off_loses_no_rows(monkeypatch, failure):
    def fail(*_):
        raise failure

    Path("rows").write_text(numbers(10_000))
    open_rows("rows")
    rows(3)
    with monkeypatch.context() as patch, pytest.raises((failure, NetError)):
        patch.setattr(HeldFile, "read_some", fail)
        rows(99_999)
    assert rows(99_999) == list(range(3, 10_000))


def test_strings_keep_bytes_that_are_not_utf_8():
    Path("rows").write_bytes(b"gr\xf6\xdfe\n")
    open_rows("rows", core.DataType.STRING)
    assert rows(2) == [b"gr\xf6\xdfe"]


def test_cut_utf_16_is_refused_every_time():
    Path("rows").write_bytes(numbers(2).encode("utf-16")[:-1])
    open_rows("rows")
    for _ in range(2):
        with pytest.raises(NetError, match="'rows': its UTF-16 text is damaged or cut short"):
            rows(9)


def test_endless_passes_over_nothing_end():
    Path("rows").write_text("\n")
    open_rows("rows", num_passes=2**31 - 1)
    assert rows(1) == []


@pytest.mark.parametrize("unit", ['\\"', "\\'", "\\\\"])
def test_a_long_string_that_is_cut_short_is_refused(unit):
    """At quadratic cost these would outlast the tests' time limit."""
    Path("net").write_text(f'device_option {{ cuda_gpu_id: 0 }}\nname: "{unit * 300_000}x')
    with pytest.raises(NetError, match=r"2:7 .* \.\.\. "):
        files.load_net("net")


def test_a_long_run_of_backslashes_is_read():
    name = "\\" * 300_000 + "x1 u0041\\7"
    written = f'name: "{name.replace(chr(92), chr(92) * 2)}" op {{ type: "Relu" }}'
    Path("net").write_text(written)
    assert files.load_net("net").name == as_net(written.encode()).name == name
