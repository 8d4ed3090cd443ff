"""Ranks with a GPU each, on the stand-in. Its NCCL serves one process, so here MPI carries NCCL's sums."""

import contextlib
import os
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose

import workspace
from netbuilder import core, distributed
from netbuilder.distributed import rank, size
from operators.cuda.runtime import gpu_holding
from operators.mpi.job import current_job
from tests import gpu_on_host
from tests.gpu_on_host import machine, nccl, streams
from tests.netbuilder.distributed import dlrm
from tests.netbuilder.distributed.on_ranks.sharded import STORED
from tests.netbuilder.distributed.replicated import BY_ROWS, assert_equal_to, parallel_dlrm, train
from tests.support.gpus import gpu
from workspace.current import current


class _Communicator:
    def __init__(self, ndev, commId, rank):
        assert (ndev, rank) == (size(), distributed.rank())
        assert len({bytes(theirs) for theirs in distributed.gather(np.frombuffer(commId, np.uint8))}) == 1
        self._rank, self._device = rank, machine.current_device()

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        queue = streams.queue_at(stream, self._device).advance()
        call = nccl._Call(self, nccl._Collective("allReduce", count, datatype, op), sendbuf, recvbuf, queue)
        total = sum(distributed.gather(call.buffer(sendbuf, count, write=False)))
        call.buffer(recvbuf, count, write=True)[...] = total
        _sums_by_nccl.append(count)


_sums_by_nccl = []


@contextlib.contextmanager
def _gpus():
    _sums_by_nccl.clear()
    for name in "world", "common_world":
        current_job().channel(name).gpu_rings.clear()
    with gpu_on_host.installed(devices=size()) as cupy, gpu_on_host.counting() as counted:
        with mock.patch.object(cupy.cuda.nccl, "NcclCommunicator", _Communicator):
            yield
        workspace.ResetWorkspace()
    assert counted.faults == []


def _allreduce_on(number):
    net = core.Net("sum")
    with core.DeviceScope(gpu(number)):
        workspace.FeedBlob("x", np.float32([rank(), 1]))
        world = net.CreateCommonWorld([], "world")
        net.Allreduce([world, "x"], "y")
        net.Alltoall([world, net.Tile("y", "tiled", tiles=size(), axis=0)], "z")
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("z").tolist() == [sum(range(size())), size()] * size()
    assert gpu_holding(current().read("y")) == gpu_holding(current().read("z")) == number


def check_sums_go_by_nccl_only_between_different_gpus():
    with _gpus():
        _allreduce_on(rank())
        assert _sums_by_nccl == [2]
    with _gpus():
        _allreduce_on(0)
        assert _sums_by_nccl == []
    with _gpus(), mock.patch.dict(os.environ, {"NETBUILDER_NCCL": "0" if rank() else ""}):
        _allreduce_on(rank())
        assert _sums_by_nccl == []


def check_sharded_and_replicated_training_carry_on_from_a_checkpoint():
    expected = dlrm.trained_alone("adagrad")
    for options in {"shard_embeddings": True}, BY_ROWS, {}:
        with _gpus():
            model = parallel_dlrm("adagrad", gpu=True, devices=None, **options)
            assert model.GetDevices() == [rank()]
            train(model, range(distributed.restore_checkpoint(model, STORED)["step"], 17))
            distributed.save_checkpoint(model, "from_gpus")
            assert _sums_by_nccl and gpu_holding(current().read(f"gpu_{rank()}/top_w")) == rank()
        distributed.restore_checkpoint(model := parallel_dlrm("adagrad"), "from_gpus")
        train(model, range(17, dlrm.STEPS))
        assert_equal_to(model, expected)
        workspace.ResetWorkspace()


def check_a_trainer_on_a_gpu_with_a_server_on_its_cpu():
    expected = dlrm.trained_alone("adagrad")
    with _gpus():
        with core.DeviceScope(gpu()):
            model = dlrm.plain_model("adagrad")
        role = distributed.split_for_servers(model)
        workspace.RunNetOnce(role.init_net)
        workspace.CreateNet(role.net, input_blobs=role.net.external_inputs)
        first = distributed.restore_checkpoint(role, STORED)["step"]
        for step in [None] if role.is_server else range(first, dlrm.STEPS):
            dlrm.feed({} if role.is_server else dlrm.batch(step, rank(), role.trainers))
            workspace.RunNet(role.net)
        assert gpu_holding(current().read("top_w")) == (None if role.is_server else 0)
        role.finish()
        assert_allclose(workspace.FetchBlob("top_w"), expected["top_w"], **dlrm.TOLERANCE)
