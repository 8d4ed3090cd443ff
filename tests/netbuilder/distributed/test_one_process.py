"""data_parallel_model on the devices of one process: CPU replicas, and two GPUs on the stand-in."""

import json
import shutil
import sys

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, data_parallel_model, distributed, model_helper, optimizer
from operators import NetError
from tests import gpu_on_host
from tests.netbuilder.distributed import dlrm, replicated
from tests.netbuilder.distributed.on_ranks.rows import STORED_BY_ROWS
from tests.netbuilder.distributed.on_ranks.sharded import STORED
from tests.netbuilder.distributed.replicated import assert_equal_to, parallel_dlrm, parallelized, train


@pytest.mark.parametrize(
    ("optimizer_name", "options"),
    [
        ("adagrad", {"devices": [2, 0, 1]}),
        ("clipped_momentum", {"devices": [0, 1], "dynamic_memory_management": True, "net_type": "simple"}),
        ("sgd", {"devices": [0, 1], "shared_model": True}),
        ("sgd", {"devices": [0, 1], "shard_embeddings": True}),
    ],
)
def test_cpu_replicas_match_one(optimizer_name, options):
    train(model := parallel_dlrm(optimizer_name, **options))
    assert_equal_to(model, dlrm.trained_alone(optimizer_name))
    assert workspace.HasBlob("cpu_1/top_w") == ("shared_model" not in options)


@pytest.mark.parametrize(("optimizer_name", "use_nccl"), [("sgd", False), ("adagrad", True)])
def test_two_gpus_match_one_cpu(cupy, optimizer_name, use_nccl):
    train(model := parallel_dlrm(optimizer_name, gpu=True, devices=None, use_nccl=use_nccl))
    assert model.GetDevices() == [0, 1] and ("NCCLAllreduce" in str(model.Proto())) == use_nccl
    assert_equal_to(model, dlrm.trained_alone(optimizer_name))
    rates = workspace.FetchBlobs(data_parallel_model.GetLearningRateBlobNames(model))
    assert rates == [pytest.approx({"sgd": -0.03, "adagrad": -0.005}[optimizer_name])] * 2


def test_two_gpus_combine_batch_norm_and_take_a_checkpoint_from_the_host(cupy):
    options = {"optimizer_builder_fun": replicated.add_sgd, "combine_spatial_bn": True}
    model = parallelized(replicated.add_convnet, [0, 1], gpu=True, **options)
    train(model, range(2), replicated.images)
    saved = {blob: workspace.FetchBlob(blob) for blob in data_parallel_model.GetCheckpointParams(model)}
    data_parallel_model.RunInitNet(model)
    dlrm.feed(saved, device=core.DeviceOption(0))
    data_parallel_model.FinalizeAfterCheckpoint(model)
    train(model, range(2, 5), replicated.images)
    assert_equal_to(model, replicated.convnet_trained_alone(5))


def test_bmuf_on_two_gpus(cupy):
    replicated.assert_bmuf_follows_its_formula([0, 1], nesterov=False, gpu=True, master_device=1)


def test_bmuf_warms_up_from_the_first_replica():
    options = {"param_update_builder_fun": replicated.add_momentum_by_hand, "warmup_iterations": 3}
    model = parallelized(replicated.add_line, [0, 1], build=data_parallel_model.Parallelize_BMUF, **options)
    for device in 0, 1:
        dlrm.feed(dlrm.batch(0, device, 2), f"cpu_{device}/")
    data_parallel_model.RunWarmup(model)
    weights = workspace.FetchBlobs(["cpu_0/line_w", "cpu_1/line_w", "cpu_0/line_w_g"])
    assert workspace.FetchBlob("cpu_1/step") == 3 and len({each.tobytes() for each in weights}) == 1


def test_hooks_converted_nets_and_the_predictor():
    calls, double = [], core.Net("double")
    double.Scale("raw", "dense", scale=2.0)
    model = model_helper.ModelHelper("hooks")
    data_parallel_model.Parallelize_CPU(
        model,
        lambda model: model.net.AppendNet(data_parallel_model.ConvertNetForDevice(double)),
        replicated.add_line,
        replicated.add_momentum_by_hand,
        post_sync_builder_fun=lambda model: model.param_init_net.Copy("line_w", "first_w"),
        pre_grad_net_transformer_fun=lambda model: calls.append(model.gradient_ops_added),
        net_transformer_fun=lambda model, *more: calls.append((model.gradient_ops_added, *more)),
        devices=[0, 1],
    )
    data_parallel_model.RunInitNet(model)
    assert calls == [False, (True, 2, "cpu", 0)] and workspace.HasBlob("cpu_1/first_w")
    predictor, params = data_parallel_model.ExtractPredictorNet(model, ["raw"], ["line"], core.DeviceOption(0))
    workspace.FeedBlob("raw", np.ones((1, 3), "f4"))
    workspace.RunNetOnce(predictor)
    assert params == ["cpu_0/line_w", "cpu_0/line_b"] and workspace.FetchBlob("line") == 0.75


def test_recycled_activations_change_no_result():
    model = parallel_dlrm("sgd", devices=[0, 1])
    before = len(model.net.UsedBlobNames())
    data_parallel_model.OptimizeGradientMemory(model, {}, ["logit"], recycle_activations=True)
    assert len(model.net.UsedBlobNames()) < before and model.net.BlobIsDefined("cpu_1/logit")
    data_parallel_model.CreateNet(model, overwrite=True)
    train(model)
    assert_equal_to(model, dlrm.trained_alone("sgd"))


def test_one_plain_process_carries_on_from_the_stored_checkpoint_of_two_ranks():
    role = distributed.split_for_servers(model := dlrm.plain_model("adagrad"))
    assert role.net is model.net and not role.is_server
    workspace.RunNetOnce(role.init_net)
    for step in range(distributed.restore_checkpoint(role, STORED)["step"], dlrm.STEPS):
        dlrm.feed(dlrm.batch(step))
        workspace.RunNetOnce(role.net)
    role.finish()
    for name, value in dlrm.trained_alone("adagrad").items():
        np.testing.assert_allclose(role.fetch(name), value, **dlrm.TOLERANCE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 3', "format version 3.*upgrade"),
        ('"parts": [', '"parts": [[', "is damaged"),
        ('"file": "rank-1', '"file": "../rank-1', "is damaged"),
        ('"file": "rank-1', '"file": "rank-7', "rank-7"),
        ('"cpu_0/top_w",', "", "it lacks 'top_w'"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, old, new, message):
    manifest = shutil.copytree(STORED, tmp_path / "copy") / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    model = parallel_dlrm("adagrad")
    with pytest.raises(NetError, match=message):
        distributed.restore_checkpoint(model, manifest.parent)
    assert workspace.FetchBlob("optimizer_iteration") == 0


def _no_loss(model, loss_scale):
    brew.fc(model, "x", "y", 1, 1)


@pytest.mark.parametrize(
    ("forward", "options", "message"),
    [
        (replicated.add_line, {"devices": [0, 0]}, "none twice"),
        (replicated.add_line, {"param_update_builder_fun": print}, "not both"),
        (replicated.add_line, {"rendezvous": {}}, "use netbuilder.distributed.rendezvous"),
        (replicated.add_line, {"shard_embeddings": True}, "no table to shard"),
        (replicated.add_line, {"rendezvous": {"num_shards": 2, "shard_id": 0}}, "mpiexec -n 2"),
        (
            dlrm.add_forward,
            {"rendezvous": {"num_shards": 2, "shard_id": 0}, "shard_embeddings": True, "devices": [0, 1]},
            "one device for each rank",
        ),
        (_no_loss, {}, "must return a list of its losses"),
    ],
)
def test_bad_settings(forward, options, message):
    model = model_helper.ModelHelper("bad")
    with pytest.raises(NetError, match=message):
        data_parallel_model.Parallelize_CPU(model, None, forward, optimizer_builder_fun=replicated.add_sgd, **options)
        data_parallel_model.RunInitNet(model)


def test_without_a_gpu_the_error_says_what_to_do(monkeypatch):
    def parallelize():
        data_parallel_model.Parallelize(model_helper.ModelHelper("m"), None, replicated.add_line, optimizer.build_sgd)

    with monkeypatch.context() as patched, pytest.raises(NetError, match=r"pip install.*use Parallelize_CPU"):
        patched.setitem(sys.modules, "cupy", None)
        parallelize()
    with gpu_on_host.installed(devices=0), pytest.raises(NetError, match=r"found no GPU.*use Parallelize_CPU"):
        parallelize()


def test_blocks_of_rows_restore_whole_into_a_model_without_an_init_net():
    model = model_helper.ModelHelper("served", init_params=False)
    table = model.create_param("twice", [17, dlrm.WIDTH], None)
    found = []
    for folder in STORED, STORED_BY_ROWS:
        workspace.ResetWorkspace()
        distributed.restore_checkpoint(model, folder)
        found.append(workspace.FetchBlob(table))
    np.testing.assert_allclose(*found, **dlrm.TOLERANCE)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([6, 11, 17], "lacks row 5 of 'cpu_0/twice'"), ([5, 12, 17], "does not match"), ([5, 11.0, 17], "is damaged")],
)
def test_blocks_that_do_not_make_a_table_are_refused(tmp_path, rows, message):
    manifest = shutil.copytree(STORED_BY_ROWS, tmp_path / "copy") / "manifest.json"
    listed = json.loads(manifest.read_text())
    listed["parts"][1]["rows"]["cpu_0/twice"] = rows
    manifest.write_text(json.dumps(listed))
    before = workspace.FetchBlobs((model := parallel_dlrm("adagrad")).params)
    with pytest.raises(NetError, match=message):
        distributed.restore_checkpoint(model, manifest.parent)
    assert all(map(np.array_equal, before, workspace.FetchBlobs(model.params)))


def test_a_nets_seed_reaches_operators_under_a_device_scope():
    def forward(model, loss_scale):
        model.param_init_net.Proto().device_option.random_seed = 3
        return [model.param_init_net.UniformFill([], "x", shape=[2])]

    parallelized(forward)
    np.testing.assert_allclose(workspace.FetchBlob("cpu_0/x"), [0.00426352, 0.10556936], atol=1e-8)  # Caffe2's
