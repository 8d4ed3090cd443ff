import functools
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import workspace
from netbuilder import data_parallel_model, distributed, model_helper, optimizer
from netbuilder.distributed import checkpoints, rank, size
from operators import NetError
from tests.netbuilder.distributed import dlrm
from tests.netbuilder.distributed.replicated import assert_equal_to, parallel_dlrm, parallelized, train

STORED = Path(__file__).parents[1] / "checkpoint_of_two_ranks"  # Adagrad after STORED_STEPS steps, in format 1
STORED_STEPS = 8


def _foreign_tables(model):
    return [table for table, owner in distributed.table_owners(model).items() if owner != rank()]


def _matches_one_process(optimizer_name, compiled=False):
    train(model := parallel_dlrm(optimizer_name, shard_embeddings=True), compiled=compiled)
    assert_equal_to(model, dlrm.trained_alone(optimizer_name), _foreign_tables(model))
    return model


def check_sgd_with_one_exchange_each_way():
    kinds = [op.type for op in _matches_one_process("sgd").Proto().op if op.type.startswith(("Alltoall", "MPI"))]
    assert kinds == ["AlltoallToOwners", "AlltoallFromOwners"] * 2


def check_adagrad_compiled_with_only_this_ranks_tables():
    model = _matches_one_process("adagrad", compiled=True)
    owners = distributed.table_owners(model)
    assert list(owners.values()) == {2: [0, 1, 1, 0], 3: [0, 1, 2, 2]}[size()]
    for table, owner in owners.items():
        held = [workspace.HasBlob(f"cpu_0/{table}{state}") for state in ("", "_squared_sum")]
        assert held == [owner == rank()] * 2 and (f"cpu_0/{table}" in model.params) == (owner == rank())


def check_a_norm_over_all_ranks_tables():
    _matches_one_process("clipped_momentum")


def check_adam_with_merged_repeats():
    _matches_one_process("adam")


def check_ranks_without_a_table_or_without_examples():
    def forward(model, loss_scale):
        noise = model.param_init_net.ConstantFill([], "unscaled", shape=[5, 2], value=2.0)
        model.AddParameter(table := model.param_init_net.Scale(noise, "table", scale=0.5))
        return [model.net.SumElements(model.net.SparseLengthsSum([table, "ids", "lengths"], "pooled"), "loss")]

    add_updates = functools.partial(optimizer.build_sgd, base_learning_rate=0.25)
    model = parallelized(forward, optimizer_builder_fun=add_updates, shard_embeddings=True)
    train(model, [0], lambda *_: {"ids": np.full(rank(), rank()), "lengths": np.ones(rank(), "i4")})
    assert workspace.FetchBlob("cpu_0/pooled").tolist() == [[1, 1]] * rank()
    assert workspace.HasBlob("cpu_0/unscaled") == (rank() == 0)
    if rank() == 0:
        assert workspace.FetchBlob("cpu_0/table")[:, 0].tolist() == [1 - 0.25 * r * (r < size()) for r in range(5)]


def check_a_test_model_reads_the_same_shards():
    model, tester = parallel_dlrm("sgd", shard_embeddings=True), model_helper.ModelHelper("test", init_params=False)
    options = {"rendezvous": distributed.rendezvous(), "shard_embeddings": True}
    data_parallel_model.Parallelize_CPU(tester, None, dlrm.add_forward, **options)
    data_parallel_model.RunInitNet(tester)
    train(tester, [0])
    before = workspace.FetchBlob("cpu_0/loss")
    train(model, [0])
    assert workspace.FetchBlob("cpu_0/loss") == before


def carries_on_from(folder, **options):
    workspace.ResetWorkspace()
    model = parallel_dlrm("adagrad", **options)
    train(model, range(distributed.restore_checkpoint(model, folder)["step"], dlrm.STEPS))
    assert_equal_to(model, dlrm.trained_alone("adagrad"), _foreign_tables(model))
    return model


def check_the_stored_checkpoint_restores_on_any_number_of_ranks():
    carries_on_from(STORED, shard_embeddings=True)


def check_a_checkpoint_resumes_bit_for_bit_and_replaces_the_last():
    model = parallel_dlrm("adagrad", shard_embeddings=True)
    for end in 3, 6:
        train(model, range(end - 3, end))
        distributed.save_checkpoint(model, "saved", metadata={"step": end})
    parts = json.loads(Path("saved/manifest.json").read_text())["parts"]
    assert sorted(path.name for path in Path("saved").iterdir()) == ["manifest.json", *(p["file"] for p in parts)]
    holders = [[n for n, part in enumerate(parts) if f"cpu_0/{x}" in part["blobs"]] for x in ("top_w", "weighted")]
    assert holders == [[0], [1]]
    train(model, range(6, dlrm.STEPS))
    straight = workspace.FetchBlobs(model.params)
    resumed = workspace.FetchBlobs(carries_on_from("saved", shard_embeddings=True).params)
    assert all(map(np.array_equal, straight, resumed))
    carries_on_from("saved", devices=[1, 0])


def check_a_save_that_fails_on_one_rank_leaves_the_last_whole():
    model = parallel_dlrm("adagrad", shard_embeddings=True)
    distributed.save_checkpoint(model, "kept", metadata={"step": 0})
    before = {path: path.read_bytes() for path in Path("kept").iterdir()}
    full = mock.Mock(side_effect=OSError(28, "No space left")) if rank() == 1 else checkpoints.saving.write_arrays
    with (
        mock.patch.object(checkpoints.saving, "write_arrays", full),
        pytest.raises(NetError, match=r"space.*on rank 1"),
    ):
        distributed.save_checkpoint(model, "kept", metadata={"step": 1})
    distributed.gather(0)
    assert {path: path.read_bytes() for path in Path("kept").iterdir()} == before
    with pytest.raises(NetError, match="all ranks must see one folder"):
        distributed.save_checkpoint(model, f"own_{rank()}")


def check_a_damaged_file_changes_no_rank():
    model = parallel_dlrm("adagrad", shard_embeddings=True)
    distributed.save_checkpoint(model, "damaged")
    train(model, range(1))
    trained = workspace.FetchBlobs(model.params)
    if rank() == 1:
        (path,) = Path("damaged").glob("rank-1.*")
        path.write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(NetError, match=r"damaged.*on rank 1"):
        distributed.restore_checkpoint(model, "damaged")
    assert all(map(np.array_equal, trained, workspace.FetchBlobs(model.params)))
