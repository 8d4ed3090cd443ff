"""The GPUs that these tests run on: the stand-in's, unless NETBUILDER_TEST_GPU=card asks for real ones."""

import contextlib
import importlib
import os

import pytest

from operators.proto import caffe2_pb2
from tests import gpu_on_host

ON_CARD = os.environ.get("NETBUILDER_TEST_GPU") == "card"
stand_in_only = pytest.mark.skipif(ON_CARD, reason="only the stand-in can show this")


def gpu(number=0):
    return caffe2_pb2.DeviceOption(device_type=caffe2_pb2.CUDA, device_id=number)


@contextlib.contextmanager
def gpus(reverse=False):
    if ON_CARD:
        if reverse:
            pytest.skip("a card chooses its own order of threads")
        yield importlib.import_module("cupy")
        return
    with gpu_on_host.installed(devices=2, reverse=reverse) as cupy, gpu_on_host.counting() as counted:
        yield cupy
    assert counted.faults == []  # even those that the engine wrapped in an error which a test expected


def need_two(cupy):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("this machine has one GPU")
