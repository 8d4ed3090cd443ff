"""Starts real MPI jobs. Start-up is most of their cost, so one job runs all the checks of a module."""

import functools
import importlib
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT

MPIEXEC = Path(sys.executable).with_name("mpiexec")

# Settings for the `mpich` wheel. TCP goes through libfabric, because its UCX misreads loopback addresses.
SHARED_MEMORY = {"UCX_TLS": "self,sm"}
TCP_ON_LOOPBACK = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "MPIR_CVAR_NOLOCAL": "1"}
ON_THIS_HOST = "-localhost", "127.0.0.1"


def launch(
    ranks, *arguments, transport=SHARED_MEMORY, cwd=ROOT, timeout=240, within=(), options=ON_THIS_HOST, **variables
):
    """Runs `python arguments` on each rank. A variable given as None is unset."""
    if not (MPIEXEC.exists() and importlib.util.find_spec("mpi4py")):
        complain = pytest.fail if os.environ.get("CI") else pytest.skip
        complain("MPI is not installed beside this Python: install the `mpi` extra")
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    usual = {"OMP_NUM_THREADS": "1", "NETBUILDER_MPI_TIMEOUT": "120", "PYTHONPATH": path}
    environment = {k: v for k, v in {**os.environ, **usual, **transport, **variables}.items() if v is not None}
    command = [*within, MPIEXEC, *options, "-n", str(ranks), sys.executable, *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=cwd, env=environment, text=True, **pipes) as job:
        try:
            output, _ = job.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            job.send_signal(signal.SIGINT)  # mpiexec passes it on to the ranks
            try:
                output, _ = job.communicate(timeout=10)
            finally:
                job.kill()
            pytest.fail(f"the job did not end within {timeout} s:\n{output}")
    return subprocess.CompletedProcess(command, job.returncode, output)


def checks_in(*modules):
    """The names of the `check_` functions in these modules of `on_ranks`, in order."""
    loaded = {module: importlib.import_module(f"tests.netbuilder.distributed.on_ranks.{module}") for module in modules}
    return [f"{module}.{name}" for module in modules for name in vars(loaded[module]) if name.startswith("check_")]


@functools.cache
def _run_checks(ranks, checks, over_tcp):
    with tempfile.TemporaryDirectory() as folder:
        transport = TCP_ON_LOOPBACK if over_tcp else SHARED_MEMORY
        return launch(ranks, "-m", "tests.netbuilder.distributed.on_ranks", *checks, transport=transport, cwd=folder)


def assert_passes(check, among, ranks, over_tcp=False):
    job = _run_checks(ranks, tuple(among), over_tcp)
    assert f"passed {check}\n" in job.stdout, job.stdout
    assert job.returncode == 0 or check != among[-1], job.stdout
