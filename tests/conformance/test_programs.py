"""Whole programs on the CPU, each in a process of its own and under each engine, against what they gave on Caffe2."""

from pathlib import Path

import pytest

from tests.conformance import check_programs

PROGRAMS = sorted(Path(__file__).parent.glob("programs/*.py"))


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program(program, engine, monkeypatch):
    monkeypatch.setenv("NETBUILDER_ENGINE", engine)
    assert check_programs.check(program, record=False, timeout=300) == []
