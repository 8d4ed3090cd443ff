import pytest

import workspace
from tests.support import gpus as machine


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
