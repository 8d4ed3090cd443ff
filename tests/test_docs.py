"""Runs the manual's Python blocks: each page from top to bottom, in a process and an empty folder of its own."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests import gpu_on_host

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
USES_GPU = re.compile(r"GpuDeviceType|caffe2_pb2\.CUDA|RunAllOnGPU|Parallelize_GPU|import cupy")


def script_of(page):
    """Each line of code keeps its number, so a traceback points into the page."""
    script = ""
    for block in BLOCK.finditer(page):
        script += "\n" * (page.count("\n", 0, block.start(2)) - script.count("\n")) + textwrap.dedent(block[2])
    return script


def read(path):
    return path.read_text(encoding="utf-8")


def test_blocks_are_found_inside_lists_too_and_keep_their_lines():
    page = "a\n```python\nx = 1\n```\n```sh\nls\n```\n- b\n  ```python\n  y = 2\n  ```\n"
    assert script_of(page).splitlines() == ["", "", "x = 1", "", "", "", "", "", "", "y = 2"]


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(read(page))], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    script, folder = tmp_path / page.name, tmp_path / "empty"
    script.write_text(script_of(read(page)), encoding="utf-8")
    folder.mkdir()
    command = [sys.executable, str(script)]
    if USES_GPU.search(read(script)):
        gpu_on_host.require()
        command[1:1] = ["-m", "tests.gpu_on_host"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert "NetWarning" not in result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_no_advice_installs_the_published_package_of_this_name():
    """It is another project's."""
    packages = ("brew", "netbuilder", "operators", "workspace", "tutorials")
    files = [
        *PAGES,
        *(path for package in packages for kind in ("py", "md") for path in (ROOT / package).rglob(f"*.{kind}")),
    ]
    advice = re.compile(r"""pip install ["']?netbuilder|(?<!/)netbuilder\[""")
    assert [path.name for path in files if advice.search(read(path))] == []
