"""What an editor knows of operators and helpers."""

import re
import runpy
import subprocess
import sys

from tests.support import ROOT

PROGRAM = """\
from netbuilder import brew, core, model_helper, workspace

net, model = core.Net("net"), model_helper.ModelHelper("model")
net.Conv(["x", "w"], "y", kernel=3, pads=[1, 1, 1, 1], engine="CUDNN").Relu([], "z")
with brew.arg_scope(brew.conv, kernel=3):
    brew.fc(model, brew.conv(model, "x", "y", 1, 2), "z", dim_in=2, dim_out=2)
print(workspace.FetchBlob("z").shape, workspace.has_gpu_support)

net.Reloo("x", "y")  # attr-defined
model.Reloo("x", "y")  # attr-defined
net.Relu("x", "y").Reloo()  # attr-defined
brew.fcc(model, "x", "y", 2, 2)  # attr-defined
net.Conv(["x", "w"], "y", kernel="three")  # arg-type
net.Conv(["x", "w"], "y", kernal=3)  # call-arg
brew.fc(model, "x", "y", dim_in="two", dim_out=2)  # arg-type
workspace.FetchBlob("z").shaep  # union-attr
workspace.FetchBlop("z")  # attr-defined
"""


def test_the_stubs_are_current():
    stubs = runpy.run_path(ROOT / "scripts" / "write_stubs.py")["stubs"]()
    stale = [path.name for path, text in stubs.items() if path.read_text(encoding="utf-8") != text]
    assert stubs and not stale, "run `python scripts/write_stubs.py`"


def test_mypy_refuses_each_mistake_and_nothing_else(tmp_path):
    (script := tmp_path / "program.py").write_text(PROGRAM)
    report = subprocess.run([sys.executable, "-m", "mypy", script], cwd=ROOT, capture_output=True, text=True).stdout
    found = {(int(line), code) for line, code in re.findall(r":(\d+): error: .*\[([\w-]+)\]$", report, re.MULTILINE)}
    marked = {(number, line.split("# ")[1]) for number, line in enumerate(PROGRAM.splitlines(), 1) if "#" in line}
    assert found == marked, report
