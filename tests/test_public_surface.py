"""Each public name is a promise: see docs/api.md."""

import ast
import difflib
import re
import subprocess
import sys

import pytest

import netbuilder
from netbuilder._public_modules import SHORT_NAMES
from tests.test_docs import PAGES, ROOT, read, script_of

PINNED = read(ROOT / "tests" / "public_surface.txt")
MODULES = re.findall(r"^module ([\w.]+)", PINNED, re.MULTILINE)


def test_the_surface_is_the_pinned_one(tmp_path):
    pytest.importorskip("tensorboardX")
    pytest.importorskip("hypothesis")
    subprocess.run([sys.executable, ROOT / "scripts" / "write_public_surface.py", tmp_path], check=True, timeout=120)
    for file in "tests/public_surface.txt", "netbuilder/__init__.pyi":
        pinned, found = read(ROOT / file).splitlines(), read(tmp_path / file).splitlines()
        changes = "\n".join(difflib.unified_diff(pinned, found, lineterm="", n=1))
        assert not changes, f"{changes}\nIf this is meant, run `python scripts/write_public_surface.py`."


def test_the_manual_names_every_public_module():
    named = re.findall(r"`([\w.]+)`", read(ROOT / "docs" / "api.md"))
    assert [module for module in MODULES if {module, module.removeprefix("netbuilder.")}.isdisjoint(named)] == []


def public_names():
    names = set(MODULES)
    for section in PINNED.split("\n\nmodule ")[1:]:
        module = re.match(r"[\w.]+", section)[0]
        members = re.findall(r"^  (?:class |message )?(\w+)", section.partition("\n\n")[0], re.MULTILINE)
        names.update(f"{module}.{member}" for member in members)
    return names | {f"netbuilder.{name}" for name in SHORT_NAMES}


def imported_by(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_docs_and_tutorials_import_only_public_names():
    sources = [*(script_of(read(page)) for page in PAGES), *map(read, (ROOT / "tutorials").glob("*.py"))]
    imported = {name for code in sources for name in imported_by(code)}
    ours = {name for name in imported if name.partition(".")[0] in ("brew", "netbuilder", "operators", "workspace")}
    assert ours and ours - public_names() == set()


def test_the_version_is_a_release_number():
    assert re.fullmatch(r"\d+\.\d+\.\d+", netbuilder.__version__)
