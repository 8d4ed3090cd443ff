"""Trains DLRM on several ranks. The model is that of dlrm.py; only the launch decides where it runs.

python tutorials/07_dlrm_on_ranks.py                                    # one process
mpiexec -n 2 python tutorials/07_dlrm_on_ranks.py                       # each table lives on one rank
mpiexec -n 2 python tutorials/07_dlrm_on_ranks.py --scheme rows         # each rank has some rows of every table
mpiexec -n 2 python tutorials/07_dlrm_on_ranks.py --scheme replicated   # each rank has every table
mpiexec -n 3 python tutorials/07_dlrm_on_ranks.py --scheme server       # the last rank holds the parameters

With --checkpoint, a later run carries on from the last epoch that was saved, with any scheme and number of ranks.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from click_data import CATEGORIES, GeneratedClicks
from dlrm import add_dlrm, add_measures, positive
from tqdm import tqdm

from netbuilder import (
    caffe2_pb2,
    core,
    data_parallel_model,
    distributed,
    measures,
    model_helper,
    operators,
    optimizer,
    schedules,
    workspace,
)
from netbuilder.data import Batch

BATCH_SIZE = 384  # of all the trainers together


def add_optimizer(model: model_helper.ModelHelper) -> None:
    """The schedule counts steps of the whole job, so it does not depend on the number of ranks."""
    optimizer.build_adagrad(model, 0.02, policy=schedules.piecewise_decay([1000, 2000], [1.0, 0.5, 0.2]))


def parallelized(options: argparse.Namespace) -> model_helper.ModelHelper:
    """Every rank trains. Parallelize builds the model under the name scope of this rank's device."""

    def add_forward(model: model_helper.ModelHelper, loss_scale: float) -> list[core.BlobReference]:
        loss = add_dlrm(model, options.table_rows)
        add_measures(model)
        # The ranks' gradients are summed, so each scales its mean loss by 1 / ranks.
        return [model.net.Scale(loss, "scaled_loss", scale=loss_scale)]

    model = model_helper.ModelHelper("dlrm")
    data_parallel_model.Parallelize(
        model,
        input_builder_fun=None,
        forward_pass_builder_fun=add_forward,
        optimizer_builder_fun=add_optimizer,
        rendezvous=distributed.rendezvous(),
        cpu_device=not options.gpu,
        devices=[device_of(options).device_id],
        shard_embeddings="rows" if options.scheme == "rows" else options.scheme == "sharded",
        split_above=0,  # by default, small tables are replicated
    )
    data_parallel_model.RunInitNet(model)  # rank 0's initial values go to the others
    return model


def split(options: argparse.Namespace) -> distributed.Role:
    """An ordinary model with its optimizer, cut into the nets of this rank's role."""
    model = model_helper.ModelHelper("dlrm")
    with core.DeviceScope(device_of(options)):
        loss = add_dlrm(model, options.table_rows)
        add_measures(model)
        model.AddGradientOperators([loss])
        add_optimizer(model)
    role = distributed.split_for_servers(model, servers=1)
    workspace.RunNetOnce(role.init_net)
    workspace.CreateNet(role.net, input_blobs=role.net.external_inputs)
    return role


def device_of(options: argparse.Namespace) -> caffe2_pb2.DeviceOption:
    """Ranks on one machine take its GPUs in turn."""
    if not options.gpu:
        return core.DeviceOption(caffe2_pb2.CPU)
    return core.DeviceOption(workspace.GpuDeviceType, distributed.local_rank() % max(workspace.NumGpuDevices(), 1))


def train_epoch(net: core.Net, clicks: GeneratedClicks, trainers: int, scope: str) -> None:
    """Each rank feeds its part of every batch. A `data.Reader` would give it only that part."""
    is_quiet = True if distributed.rank() else None  # None: a bar only on a terminal
    for batch in tqdm(clicks.training(), "training", clicks.batch_count, unit="batch", leave=False, disable=is_quiet):
        Batch({name: array[distributed.rank() :: trainers] for name, array in batch.items()}).feed(scope)
        workspace.RunNet(net)


def say(text: str) -> None:
    if distributed.rank() == 0:
        print(text, flush=True)


def train(options: argparse.Namespace) -> None:
    role = split(options) if options.scheme == "server" else None
    job = role or parallelized(options)
    scope = "" if role else f"{'gpu' if options.gpu else 'cpu'}_{device_of(options).device_id}/"
    trainers = role.trainers if role else distributed.size()
    tables = sum(workspace.HasBlob(f"{scope}table{feature}") for feature in range(CATEGORIES))
    say(f"Tables on each rank: {', '.join(map(str, distributed.gather(tables)))}.")

    done = 0
    if options.checkpoint and (options.checkpoint / "manifest.json").exists():
        done = distributed.restore_checkpoint(job, options.checkpoint)["epochs"]
        say(f"Carrying on after epoch {done}.")

    clicks = GeneratedClicks(options.steps * BATCH_SIZE, BATCH_SIZE, options.table_rows, seed=1)
    for _ in range(done):
        for _ in clicks.training():  # what the earlier run has trained on
            pass
    for epoch in range(done + 1, options.epochs + 1):
        if role and role.is_server:
            workspace.RunNet(role.net)  # serves until every trainer has called finish
        else:
            train_epoch(job.net, clicks, trainers, scope)
        if role:
            role.finish()
        found = measures.collect(job)  # over all ranks. Clicks are always new, so these are as good as a test's
        say(f"Epoch {epoch}: loss {found['log_loss']:.4f}, AUC {found['auc']:.4f}")
        if options.checkpoint:
            distributed.save_checkpoint(job, options.checkpoint, metadata={"epochs": epoch})


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scheme", choices=["sharded", "rows", "replicated", "server"], default="sharded")
    parser.add_argument("--gpu", action="store_true", help="train on one GPU for each rank")
    parser.add_argument("--small", action="store_true", help="small tables and short epochs, for a quick look")
    parser.add_argument("--epochs", type=positive, default=5)
    parser.add_argument("--checkpoint", type=Path, metavar="FOLDER", help="saved after each epoch")
    options = parser.parse_args(arguments)
    options.table_rows, options.steps = (50, 8) if options.small else (20_000, 600)
    try:
        train(options)
    except operators.NetError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
