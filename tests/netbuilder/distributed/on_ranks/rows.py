import functools
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workspace
from netbuilder import data_parallel_model, distributed, model_helper, optimizer
from netbuilder.distributed import rank, size
from netbuilder.modeling.initializers import Initializer, PseudoFP16Initializer
from netbuilder.training import stages
from operators import NetError
from tests.netbuilder.distributed import dlrm
from tests.netbuilder.distributed.on_ranks.sharded import STORED, carries_on_from
from tests.netbuilder.distributed.replicated import BY_ROWS, assert_equal_to, parallel_dlrm, parallelized, train, whole

STORED_BY_ROWS = STORED.with_name("checkpoint_by_rows")  # as STORED, but of three ranks and in format 2


def _matches_one_process(optimizer_name, compiled=False, **options):
    train(model := parallel_dlrm(optimizer_name, **BY_ROWS | options), compiled=compiled)
    assert_equal_to(model, dlrm.trained_alone(optimizer_name))
    return model


def check_sgd_with_one_exchange_each_way():
    kinds = [op.type for op in _matches_one_process("sgd").Proto().op if op.type.startswith(("Alltoall", "MPI"))]
    assert kinds == ["AlltoallRuns"] * 4


def check_adagrad_compiled_with_small_tables_replicated():
    model = _matches_one_process("adagrad", compiled=True, split_above=20 * dlrm.WIDTH)
    blocks = distributed.table_rows(model)
    assert list(blocks) == ["summed", "weighted"]
    assert np.concatenate(distributed.gather(blocks["weighted"])).tolist() == list(range(23))
    for table, rows in dlrm.TABLES.items():
        for state in "", "_squared_sum":
            assert len(workspace.FetchBlob(f"cpu_0/{table}{state}")) == len(blocks.get(table, range(rows)))


def check_a_norm_over_all_blocks():
    _matches_one_process("clipped_momentum")


def _bags(step, part=0, parts=1):
    """With several ranks, the first has no examples at all."""
    random = np.random.default_rng(step)
    lengths = random.integers(5, size=6, dtype="i4")
    ids, grid = random.integers(11, size=lengths.sum()), random.integers(11, size=(6, 2))
    first, end = (0, 6) if parts == 1 else (max(0, 6 * (n - 1) // (parts - 1)) for n in (part, part + 1))
    return {
        "ids": ids[lengths[:first].sum() : lengths[:end].sum()],
        "lengths": lengths[first:end],
        "grid": grid[first:end],
    }


def _add_look_ups(initializer, model, loss_scale=1.0):
    model.param_init_net.Proto().device_option.random_seed = 5
    net, table = model.net, model.create_param("table", [11, 3], initializer)
    found = [
        net.SparseLengthsMax([table, "ids", "lengths"], "largest"),
        net.SparseLengthsMean([table, "ids", "lengths"]),
    ]
    found.append(net.Gather([table, "grid"], "rows"))
    return [net.Sum([net.SumElements(net.Sqr(x)) for x in found], "loss")]


def _trained(forward, names, **options):
    workspace.ResetWorkspace()
    train(model := parallelized(forward, **options), range(4), _bags)
    return [whole(model, name) for name in names]


def _trained_alone(forward, names, **update):
    workspace.ResetWorkspace()
    data_parallel_model.Parallelize_CPU(model := model_helper.ModelHelper("alone"), None, forward, **update)
    data_parallel_model.RunInitNet(model)
    train(model, range(4), lambda step, *_: _bags(step))
    return workspace.FetchBlobs([f"cpu_0/{name}" for name in names])


def _by_hand(model):
    (table,), init = model.params, model.param_init_net
    moments = init.ConstantFill([], "moments", shape=[11, 3], value=0.5)
    rate = init.ConstantFill([], "rate", shape=[1], value=-0.1)
    model.net.SparseAdagrad([table, moments, *model.param_to_grad[table], rate], [table, moments])


def check_fills_look_ups_and_optimizers_match_one_process():
    def built(kind, **settings):
        return {"optimizer_builder_fun": lambda model: getattr(optimizer, f"build_{kind}")(model, **settings)}

    rate = {"base_learning_rate": 0.1}
    for initializer, names, update in [
        (Initializer("MSRAFill"), ["table_avg_squared_sum"], built("adagrad", **rate, rowWise=True)),
        (Initializer("XavierFill"), ["table_first_moment"], built("adam", **rate, stages=[stages.clip_norm(0.5)])),
        (Initializer("GaussianFill"), ["moments"], {"param_update_builder_fun": _by_hand}),
    ]:
        case = functools.partial(_add_look_ups, initializer), ["table", *names]
        for options in BY_ROWS, {}:
            for found, expected in zip(_trained(*case, **update, **options), _trained_alone(*case, **update)):
                assert_allclose(found, expected, **dlrm.TOLERANCE, err_msg=f"{names}, {options}")


def check_a_float16_table_and_its_master_copy():
    def forward(model, loss_scale):
        model.param_init_net.Proto().device_option.random_seed = 5
        table = model.create_param("table", [11, 3], PseudoFP16Initializer("UniformFill"))
        return [model.net.SumElements(model.net.Sqr(model.net.HalfToFloat(model.net.Gather([table, "grid"]))))]

    case, update = (
        (forward, ["table", "table_fp32"]),
        functools.partial(optimizer.build_adagrad, base_learning_rate=0.1),
    )
    found = _trained(*case, optimizer_builder_fun=update, **BY_ROWS)
    assert_allclose(found, _trained_alone(*case, optimizer_builder_fun=update), **dlrm.TOLERANCE)


def check_blocks_without_a_seed_differ():
    def forward(model, loss_scale):
        return [model.net.Gather([model.create_param("table", [6 * size(), 2], Initializer("UniformFill")), "ids"])]

    assert len(np.unique(whole(parallelized(forward, **BY_ROWS), "table"), axis=0)) == 6 * size()


def check_a_test_model_reads_the_same_blocks():
    forward = functools.partial(_add_look_ups, Initializer("UniformFill"))
    model, tester = parallelized(forward, **BY_ROWS), model_helper.ModelHelper("test", init_params=False)
    data_parallel_model.Parallelize_CPU(tester, None, forward, rendezvous=distributed.rendezvous(), **BY_ROWS)
    data_parallel_model.RunInitNet(tester)
    grid = np.array([[rank(), -1], [10, -11]])
    train(tester, [0], lambda *where: _bags(*where) | {"grid": grid})
    assert_array_equal(workspace.FetchBlob("cpu_0/rows"), whole(model, "table")[grid])
    with pytest.raises(NetError, match="grid' holds 11 at position 0, but there are 11 rows"):
        train(tester, [0], lambda *where: _bags(*where) | {"grid": np.array([11])})
    workspace.FeedBlob("cpu_0/table", whole(model, "table"))
    for action in lambda: train(tester, [0], _bags), lambda: distributed.save_checkpoint(model, "fed_whole"):
        with pytest.raises(NetError, match="must hold only rows"):
            action()


def check_what_needs_a_whole_table_is_refused():
    def centred(model):
        model.net.Sub([model.params[0], model.net.ReduceFrontMean(model.params[0])], model.params[0], broadcast=1)

    for fill, update, message in [
        ("RangeFill", None, "RangeFill can only fill all of it"),
        ("UniformFill", centred, "ReduceFrontMean needs all of 'table' at once"),
        ("UniformFill", lambda model: optimizer.build_wngrad(model, 0.1), "SparseWngrad needs all of 'table' at once"),
    ]:
        with pytest.raises(NetError, match=message):
            parallelized(functools.partial(_add_look_ups, Initializer(fill)), optimizer_builder_fun=update, **BY_ROWS)


def check_stored_checkpoints_restore_under_every_scheme():
    carries_on_from(STORED, **BY_ROWS)
    for options in BY_ROWS, {"shard_embeddings": True}, {"devices": [1, 0]}:
        carries_on_from(STORED_BY_ROWS, **options)


def check_a_checkpoint_resumes_bit_for_bit():
    train(model := parallel_dlrm("adagrad", **BY_ROWS), range(6))
    distributed.save_checkpoint(model, "by_rows", metadata={"step": 6})
    manifest = json.loads(Path("by_rows/manifest.json").read_text())
    own = distributed.table_rows(model)["twice"]
    assert manifest["parts"][rank()]["rows"]["cpu_0/twice_squared_sum"] == [own.start, own.stop, 17]
    train(model, range(6, dlrm.STEPS))
    straight = workspace.FetchBlobs(model.params)
    assert all(map(np.array_equal, straight, workspace.FetchBlobs(carries_on_from("by_rows", **BY_ROWS).params)))


def check_no_rank_ever_holds_a_whole_table():
    def forward(model, loss_scale):
        model.AddParameter(table := model.param_init_net.UniformFill([], "table", shape=[1 << 18, 64]))
        return [model.net.SumElements(model.net.SparseLengthsSum([table, "ids", "lengths"]), "loss")]

    add_updates = functools.partial(optimizer.build_adagrad, base_learning_rate=0.1, rowWise=True)
    tracemalloc.start()
    train(model := parallelized(forward, optimizer_builder_fun=add_updates, shard_embeddings="rows"), range(2), _bags)
    distributed.save_checkpoint(model, "large")
    distributed.restore_checkpoint(model, "large")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak * size() >= 64 << 20 and peak < (64 << 20) / size() + (24 << 20)  # a file's buffers take 16 MiB
