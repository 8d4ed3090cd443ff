"""Runs one net on the CPU and on a GPU, and compares every blob."""

import numpy as np

import workspace
from netbuilder import core
from tests.conformance import check_operators
from tests.support.gpus import gpu
from workspace.current import current


def feed(batch, device, on_host=()):
    for name, value in batch.items():
        workspace.FeedBlob(name, value, None if name in on_host else device)


def created(net, batch, device, on_host=()):
    feed(batch, device, on_host)
    placed = core.Net(net.Proto())
    if device is not None:
        placed.Proto().device_option.CopyFrom(device)
    return current().create_net(placed)


def fetch_all():
    return {name: workspace.FetchBlob(name) for name in workspace.Blobs()}


def history(net, batches, device, on_host):
    workspace.ResetWorkspace()
    with workspace.engine("interpreter" if device is None else "auto"):
        runnable = created(net, batches[0], device, on_host)
    for batch in batches:
        feed(batch, device, on_host)
        runnable.run()
        yield fetch_all()


def assert_same_as_cpu(net, batches, on_host=(), exactly=False):
    expected = list(history(net, batches, None, on_host))
    for step, (wanted, found) in enumerate(zip(expected, history(net, batches, gpu(), on_host))):
        assert found.keys() == wanted.keys()
        for name in wanted:
            if exactly:
                np.testing.assert_array_equal(found[name], wanted[name], f"{name} after step {step}", strict=True)
            else:
                check_operators.compare(f"{name} after step {step}", wanted[name], found[name])


def references():
    """The operators that the workspace's nets last left to their reference kernels."""
    lines = [line for net in current().nets.values() for line in str(net).splitlines()]
    return {line.split()[1].partition("(")[0] for line in lines if line.startswith("reference")}
