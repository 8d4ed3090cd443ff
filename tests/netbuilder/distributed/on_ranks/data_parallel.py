from unittest import mock

import numpy as np
import pytest

import brew
import workspace
from netbuilder import data_parallel_model, distributed
from netbuilder.distributed import gradient_exchange, rank
from operators import NetError
from operators.core.deferred import Deferred
from tests.netbuilder.distributed import dlrm, replicated
from tests.netbuilder.distributed.replicated import assert_equal_to, parallel_dlrm, parallelized, train
from workspace.current import current


def _matches_one_process(optimizer_name, compiled=False, **options):
    model = parallel_dlrm(optimizer_name, **options)
    train(model, compiled=compiled)
    assert_equal_to(model, dlrm.trained_alone(optimizer_name))
    return model


def check_sgd():
    _matches_one_process("sgd")


def check_adagrad_compiled_with_pooled_gradients():
    model = _matches_one_process("adagrad", compiled=True)
    plan = str(current().net(model.net)).splitlines()
    assert isinstance(current().blob("cpu_0/summed_grad_values_of_all").value, Deferred)
    assert not [line for line in plan if "SparseToDense" in line or "-> cpu_0/summed_grad_values " in line]


def check_two_devices_on_each_rank_with_a_global_norm():
    _matches_one_process("clipped_momentum", devices=[0, 1])


def check_buckets_start_during_the_backward_pass():
    with mock.patch.object(gradient_exchange, "BUCKET_BYTES", 30):
        model = _matches_one_process("adam", optimize_gradient_memory=True)
    kinds = [op.type for op in model.Proto().op if op.type in ("FCGradient", "StartAllreduce", "FinishAllreduce")]
    assert kinds[:4] == ["FCGradient", "StartAllreduce"] * 2
    assert "FCGradient" not in kinds[kinds.index("FinishAllreduce") :]


def check_combined_batch_norm():
    for devices in [0], [0, 1]:
        workspace.ResetWorkspace()
        options = {"optimizer_builder_fun": replicated.add_sgd, "combine_spatial_bn": True}
        train(model := parallelized(replicated.add_convnet, devices, **options), range(5), replicated.images)
        assert_equal_to(model, replicated.convnet_trained_alone(5))


def check_separate_batch_norm_keeps_the_first_replicas_statistics():
    model = parallelized(replicated.add_convnet, optimizer_builder_fun=replicated.add_sgd)
    train(model, range(2), replicated.images)
    assert len({mean.tobytes() for mean in distributed.gather(workspace.FetchBlob("cpu_0/low_rm"))}) == 1
    assert len({mean.tobytes() for mean in distributed.gather(workspace.FetchBlob("cpu_0/low_sm"))}) > 1


def check_bmuf():
    replicated.assert_bmuf_follows_its_formula([0, 1], nesterov=True)


def check_rank_0_hands_out_what_it_has_loaded():
    model = parallel_dlrm("adagrad", devices=[0, 1])
    expected = dlrm.trained_alone("adagrad")
    for blob in data_parallel_model.GetCheckpointParams(model) if rank() == 0 else ():
        workspace.FeedBlob(blob, expected[data_parallel_model.stripBlobName(blob)])
    data_parallel_model.FinalizeAfterCheckpoint(model)
    data_parallel_model.Synchronize(model)
    assert_equal_to(model, expected)


def check_blobs_that_the_user_syncs():
    model = parallel_dlrm("sgd", devices=[0, 1])
    model.param_init_net.ConstantFill([], "seed", shape=[1], value=rank() + 7)
    data_parallel_model.AddDistributedBlobSync(model, ["seed"])
    data_parallel_model.AddBlobSync(model, ["loss"])
    data_parallel_model.RunInitNet(model)
    train(model, range(1))
    assert workspace.FetchBlob("seed") == 7
    assert len(np.unique(distributed.gather(workspace.FetchBlobs(["cpu_0/loss", "cpu_1/loss"])))) == 1


def check_models_of_different_shapes_are_refused():
    def forward(model, loss_scale):
        return [model.net.AveragedLoss(brew.fc(model, "x", "wide", 2, 3 + (rank() == 1)), "loss")]

    with pytest.raises(NetError, match=r"wide_w.*disagree.*rank 1: a broadcast of float32\[4, 2\]"):
        parallelized(forward, optimizer_builder_fun=replicated.add_sgd)
