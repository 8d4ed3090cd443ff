import signal

import pytest
from hypothesis import settings

import workspace
from workspace.current import _workspaces

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored. The tests of Ctrl-C need it, here and in their child processes.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_workspace():
    workspace.SwitchWorkspace("default")
    workspace.ResetWorkspace(".")
    for name in set(_workspaces) - {"default"}:  # as in Caffe2, no public call removes one
        del _workspaces[name]
