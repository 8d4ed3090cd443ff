import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import settings

import workspace
from tests.support import gpus as machine
from workspace.current import _workspaces

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored. The tests of Ctrl-C need it, here and in their child processes.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="compile every recorded case, and many more random nets")


def pytest_configure(config):
    """Kernels go to a folder of this run's own, unless one is named. Workers and child processes inherit it."""
    if not os.environ.get("NETBUILDER_CACHE_DIR"):
        folder = os.environ["NETBUILDER_CACHE_DIR"] = tempfile.mkdtemp(prefix="netbuilder-kernels-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.fixture
def thorough(request):
    return request.config.getoption("thorough")


@pytest.fixture(autouse=True)
def fresh_workspace():
    workspace.SwitchWorkspace("default")
    workspace.ResetWorkspace(".")
    for name in set(_workspaces) - {"default"}:  # as in Caffe2, no public call removes one
        del _workspaces[name]


@pytest.fixture
def cupy():
    """Two devices: the stand-in's, or real ones under `python -m tests.check_gpu`."""
    with machine.gpus() as module:
        yield module
        workspace.ResetWorkspace()


@pytest.fixture(params=["forward", "reverse"])
def either_order(request):
    """As `cupy`, once for each order of threads and side of the guard page."""
    with machine.gpus(reverse=request.param == "reverse") as module:
        yield module
        workspace.ResetWorkspace()
