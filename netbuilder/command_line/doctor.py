"""`netbuilder doctor`."""

import argparse
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import platform
import subprocess
import sys
from collections.abc import Iterator

import _netbuilder_guard
from netbuilder.command_line.console import say, table
from operators.core import threads
from operators.core.errors import NetError
from operators.cuda.runtime import count_devices
from operators.mpi.launch import HOW_TO_INSTALL
from workspace.settings import current_engine

_REQUIRED = (
    "netbuilder", "numpy", "llvmlite", "platformdirs", "scipy", "protobuf", "onnx", "ml_dtypes", "safetensors", "tqdm",
    "webencodings",
)  # fmt: skip
_OPTIONAL = ("onnxruntime", "lmdb", "pillow", "pydot", "mpi4py", "torch")
_PACKAGES = ("operators", "workspace", "netbuilder", "brew")
# In another process, because a broken MPI library can abort whoever loads it.
_MPI_PROBE = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.Get_library_version())"
_PATIENCE = 30  # seconds


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _gpus() -> str:
    try:
        return f"{count_devices()}, with CuPy {sys.modules['cupy'].__version__}"
    except NetError as problem:
        return f"none: {str(problem).splitlines()[0]}"


def _mpi() -> str:
    if importlib.util.find_spec("mpi4py") is None:
        return f"none: {HOW_TO_INSTALL}"
    try:
        done = subprocess.run([sys.executable, "-c", _MPI_PROBE], capture_output=True, timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        return f"unusable: its library did not load within {_PATIENCE} s"
    lines = (done.stderr if done.returncode else done.stdout).decode(errors="replace").strip().splitlines() or [""]
    return f"unusable: {lines[-1]}" if done.returncode else " ".join(lines[0].split())


def _found_first(module: str) -> str | None:
    """Where a script in the current folder would get this module from, if not from a finder of ours."""
    spec = importlib.machinery.PathFinder.find_spec(module, [os.getcwd(), *sys.path])
    return None if spec is None or not spec.has_location else os.path.realpath(str(spec.origin))


def _problems() -> Iterator[str]:
    home = os.path.dirname(os.path.realpath(_netbuilder_guard.__file__))
    if (found := _found_first("caffe2")) not in (None, os.path.join(home, "caffe2.py")):
        cure = "An old torch brings that folder: upgrade torch, or use an environment without it."
        yield f"{found} hides netbuilder's caffe2.py. {cure if str(found).endswith('__init__.py') else 'Rename it.'}"
    for package in _PACKAGES:
        if (found := _found_first(package)) not in (None, os.path.join(home, package, "__init__.py")):
            yield f"{found} hides netbuilder's '{package}' package from the scripts beside it. Rename it."
    for package in _REQUIRED[1:]:
        if _version(package) is None:
            yield f"{package} is missing: pip install {package}"
    try:
        current_engine()
    except NetError as problem:
        yield f"NETBUILDER_ENGINE: {problem}"


def main(options: argparse.Namespace) -> int:
    versions = [(package, _version(package) or "not installed") for package in (*_REQUIRED, *_OPTIONAL)]
    table("Versions", [("python", f"{platform.python_version()} at {sys.executable}"), *versions])
    limit = os.environ.get("OMP_NUM_THREADS")
    cores = f"{threads.count()} of {os.cpu_count()} cores" + (f" (OMP_NUM_THREADS={limit})" if limit else "")
    table("Machine", [("system", platform.platform()), ("threads", cores), ("GPUs", _gpus()), ("MPI", _mpi())])
    problems = list(_problems())
    table("Problems", ([problem] for problem in problems))
    if not problems:
        say("No problems found.")
    return int(bool(problems))
