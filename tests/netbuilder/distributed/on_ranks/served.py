import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import workspace
from netbuilder import core, distributed, model_helper, optimizer
from netbuilder.distributed import rank, size
from operators import NetError
from tests.netbuilder.distributed import dlrm
from tests.netbuilder.distributed.on_ranks.sharded import STORED


def _start(model, servers=1, **options):
    workspace.ResetWorkspace()
    role = distributed.split_for_servers(model, servers, **options)
    workspace.RunNetOnce(role.init_net)
    workspace.CreateNet(role.net, input_blobs=role.net.external_inputs)
    return role


def _train(role, steps, expected=()):
    if role.is_server:
        return workspace.RunNet(role.net)
    for step in steps:
        dlrm.feed(dlrm.batch(step, rank(), role.trainers))
        workspace.RunNet(role.net)
    for name in expected:
        assert_allclose(role.fetch(name), expected[name], **dlrm.TOLERANCE, err_msg=name)
    role.finish()


def _matches_one_process(optimizer_name, servers):
    expected, role = dlrm.trained_alone(optimizer_name), _start(dlrm.plain_model(optimizer_name), servers)
    _train(role, range(dlrm.STEPS), expected)
    held = distributed.gather([workspace.HasBlob(name) for name in (*dlrm.TABLES, "top_w_squared_sum")])
    assert not np.any(held[: role.trainers]) and np.sum(held, 0).tolist() == [1] * 4 + [optimizer_name == "adagrad"]
    copies = distributed.gather([] if role.is_server else workspace.FetchBlob("top_w"))[: role.trainers]
    assert len({copy.tobytes() for copy in copies}) == 1
    assert_allclose(copies[0], expected["top_w"], **dlrm.TOLERANCE)


def check_sgd():
    for servers in range(1, size()):
        _matches_one_process("sgd", servers)


def check_adagrad():
    for servers in range(1, size()):
        _matches_one_process("adagrad", servers)


def check_a_global_norm_and_merged_repeats():
    _matches_one_process("clipped_momentum", 1)
    _matches_one_process("adam", size() - 1)


def _counting_model():
    """Each gradient is 1, so a parameter adds up the rates. Each branch of the schedule counts its own runs."""
    model = model_helper.ModelHelper("counting")
    init, net = model.param_init_net, model.net
    params = [init.ConstantFill([], name, shape=[1], value=0.0) for name in ("a", "b")]
    frozen = init.UniformFill([], "frozen", shape=[1])
    model.params += [*params, frozen]
    loss = net.Sum([net.Mul([param, "one"]) for param in params] + [net.StopGradient(frozen, "stopped")], "loss")
    step = net.Iter(init.ConstantFill([], "step", shape=[1], value=0), "step")
    gradients, rate = model.AddGradientOperators([loss]), init.ConstantFill([], "rate", shape=[1], value=0.0)

    def piece(name, value):
        branch = core.Net(name)
        branch.Iter(init.ConstantFill([], f"{name}_runs", shape=[1], value=0), f"{name}_runs")
        branch.Copy(init.ConstantFill([], f"{name}_rate", shape=[1], value=value), rate)  # read only in here
        return branch

    def choose(target, boundary, before, after):
        condition = target.LE([step, init.ConstantFill([], f"step_{boundary}", shape=[1], value=boundary)])
        target.If([condition], [rate], then_net=before.Proto(), else_net=after.Proto())
        return target

    choose(net, 2, piece("early", 100.0), choose(core.Net("later"), 5, piece("middle", 10.0), piece("late", 1.0)))
    for param in params:
        net.WeightedSum([param, init.ConstantFill([], "unit", shape=[1], value=1.0), gradients[param], rate], param)
    return model


def _count(role, steps, pause=0.0):
    if role.is_server:
        return workspace.RunNet(role.net)
    workspace.FeedBlob("one", np.float32([1]))
    time.sleep(pause)
    workspace.RunNet(role.net, steps)
    role.finish()


def check_a_nested_schedule_arrives_whole_and_runs_once_a_step():
    model = _counting_model()
    role = _start(model, servers=size() - 1)
    _count(role, 9)
    if not role.is_server:
        assert "If" not in [op.type for op in role.net.Proto().op] and not workspace.HasBlob("late_rate")
        assert workspace.FetchBlobs(["a", "b"]) == [234, 234]
        return
    (update_net,) = [argument.n for argument in role.net.Proto().op[0].arg if argument.name == "update_net"]
    assert [op for op in update_net.op if op.type == "If"] == [op for op in model.Proto().op if op.type == "If"]
    assert workspace.FetchBlobs(["step", "early_runs", "middle_runs", "late_runs"]) == [9, 2, 3, 4]


def check_trainers_share_one_step_and_one_frozen_parameter():
    _count(role := _start(_counting_model()), 6)
    assert len(np.unique(distributed.gather(workspace.FetchBlob("frozen")))) == 1
    assert workspace.FetchBlob("a") == 231
    assert not role.is_server or workspace.FetchBlobs(["step", "late_runs"]) == [6, 1]


def check_asynchronous_trainers_each_make_steps_of_their_own():
    role = _start(_counting_model(), synchronous=False)
    _count(role, 7 - 4 * rank(), pause=0.2 * rank())
    steps = sum(7 - 4 * trainer for trainer in range(role.trainers))
    assert workspace.FetchBlob("a") == 230 + steps - 5
    assert not role.is_server or workspace.FetchBlobs(["step", "late_runs"]) == [steps, steps - 5]


def check_only_the_rows_in_the_batch_are_pulled():
    model = model_helper.ModelHelper("rows")
    model.AddParameter(table := model.param_init_net.ConstantFill([], "table", shape=[1000, 2], value=1.0))
    optimizer.SgdOptimizer(0.5).minimize(model, model.net.SumElements(model.net.Gather([table, "ids"], "found")))
    role = _start(model)
    if role.is_server:
        workspace.RunNet(role.net)
        assert workspace.FetchBlob("table")[[7, 900, 8], 0].tolist() == [-0.5, 0.5, 1]
        return
    workspace.FeedBlob("ids", np.int32([[7, 1000]]))
    with pytest.raises(NetError, match="the id 1000 is not among the 1000 rows of 'table'"):
        workspace.RunNet(role.net)
    workspace.FeedBlob("ids", np.int32([[7, 900], [7, 7]]))
    workspace.RunNet(role.net)
    assert workspace.FetchBlob("found_pulled_rows").shape == (2, 2)
    role.finish()


def check_checkpoints_cross_from_shards_and_between_numbers_of_servers():
    role = _start(dlrm.plain_model("adagrad"), size() - 1)
    _train(role, range(distributed.restore_checkpoint(role, STORED)["step"], 12))
    distributed.save_checkpoint(role, "served")
    distributed.restore_checkpoint(role := _start(dlrm.plain_model("adagrad")), "served")
    _train(role, range(12, 15))
    _train(role, range(15, dlrm.STEPS), dlrm.trained_alone("adagrad"))
