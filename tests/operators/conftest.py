import contextlib

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support import gpus as machine
from tests.support.single_operators import operator_on


@pytest.fixture(params=["host", "gpu"])
def run(request):
    """Runs one operator and fetches its outputs: once on the host, and once on a GPU."""
    on_gpu = request.param == "gpu"

    def run(name, inputs, outputs=1, seed=0, **arguments):
        device = machine.gpu() if on_gpu else core.DeviceOption(0)
        device.random_seed = seed
        op, named = operator_on(name, inputs, outputs, device_option=device, **arguments)
        for blob, value in named.items():
            workspace.FeedBlob(blob, np.asarray(value), device)
        workspace.RunOperatorOnce(op)
        results = workspace.FetchBlobs(list(op.output))
        return results[0] if len(results) == 1 else results

    with machine.gpus() if on_gpu else contextlib.nullcontext():
        yield run
        workspace.ResetWorkspace()
