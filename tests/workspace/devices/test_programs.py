"""Whole programs under a GPU's scope, against what Caffe2 computed on the CPU."""

import runpy
from pathlib import Path

import pytest

from netbuilder import core
from tests.conformance import check_programs
from tests.support.gpus import gpu

PROGRAMS = Path(check_programs.__file__).parent / "programs"
# Programs that name no device of their own, and record no name that depends on one.
NAMES = [
    "control_branches_and_loops",
    "control_plans_and_queues",
    "core_gradients",
    "core_python_ops",
    "core_workspace",
    "optim_builders",
    "vision_lenet",
    "vision_residual",
]


@pytest.mark.parametrize("name", NAMES)
def test_program(cupy, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with core.DeviceScope(gpu()):
        results = runpy.run_path(str(PROGRAMS / f"{name}.py"))["run"]()
    found = {key: check_programs.storable(key, value) for key, value in results.items()}
    assert check_programs.compare(found, check_programs.load(PROGRAMS / f"{name}.npz")) == []
