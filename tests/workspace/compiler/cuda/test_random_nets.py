"""Seeded random nets on a GPU, at sizes that change in every step. `--thorough` tries more."""

import re

import numpy as np
import pytest

from tests import gpu_on_host
from tests.workspace.compiler.cuda.twins import GpuTwins
from tests.workspace.compiler.random_nets import RandomNet
from tests.workspace.compiler.scaling import accepts

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(100 if metafunc.config.getoption("thorough") else 1))


def test_every_blob_is_the_interpreter_s(seed, cupy):
    made = RandomNet(seed, np.float64)
    with gpu_on_host.configured(reverse=seed % 2 == 1):
        twins = GpuTwins(made.net, made.parameters | made.batch(5, 11))
        for sizes in (5, 11), (9, 8), made.pick((1, 9), (0, 9), (4, 0), (3, 7, 0), (3, 7, 1)), (37, 12):
            if accepts(made.net, made.parameters | (batch := made.batch(*sizes))):
                twins.feed(batch)
                twins.run()
        # What is fed with no device waits on the host, so a Copy that reads it first is a transfer, not a kernel.
        copied = set(re.findall(r"reference: Copy\((\w+)\)", str(twins.net)))
        assert copied <= {*made.parameters, *batch}, str(twins.net)
        assert twins.fell_back <= {"ScatterAssign", "Iter", "AtomicIter", "Copy"}, str(twins.net)
        twins.compare()
