#!/usr/bin/env python3
"""Trains one large table that is split by rows, saves it and restores it, and prints each rank's peak memory.

mpiexec -n 3 python benchmarks/large_table.py FOLDER
mpiexec -n 4 python benchmarks/large_table.py FOLDER     # carries on from the checkpoint of three ranks
"""

import argparse
import resource
from pathlib import Path

import numpy as np

from netbuilder import core, data_parallel_model, distributed, model_helper, optimizer, workspace

WIDTH, BATCH, BAG, STEPS = 64, 2048, 20, 20


def build(rows: int) -> model_helper.ModelHelper:
    def add_forward(model: model_helper.ModelHelper, loss_scale: float) -> list[core.BlobReference]:
        model.AddParameter(table := model.param_init_net.UniformFill([], "table", shape=[rows, WIDTH]))
        pooled = model.net.SparseLengthsSum([table, "ids", "lengths"], "pooled")
        return [model.net.Scale(model.net.AveragedLoss(model.net.Sqr(pooled)), "loss", scale=loss_scale)]

    data_parallel_model.Parallelize_CPU(
        model := model_helper.ModelHelper("large"),
        None,
        add_forward,
        optimizer_builder_fun=lambda model: optimizer.build_adagrad(model, 0.1, rowWise=True),
        rendezvous=distributed.rendezvous(),
        shard_embeddings="rows",
    )
    data_parallel_model.RunInitNet(model)
    return model


def report(stage: str) -> None:
    peaks = distributed.gather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
    if distributed.rank() == 0:
        print(f"Peak MB on each rank, after {stage}: {', '.join(f'{peak:,.0f}' for peak in peaks)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=1.5)
    options = parser.parse_args()
    rows, random = int(options.gigabytes * 1e9 / 4 / WIDTH), np.random.default_rng(distributed.rank())
    model = build(rows)
    report("the init net")
    if options.folder.exists():
        distributed.restore_checkpoint(model, options.folder)
        report("restoring the last run")
    workspace.FeedBlob("cpu_0/lengths", np.full(BATCH, BAG, np.int32))
    for _ in range(STEPS):
        workspace.FeedBlob("cpu_0/ids", random.integers(rows, size=BATCH * BAG))
        data_parallel_model.RunNet(model, 1)
    report(f"{STEPS} steps")
    distributed.save_checkpoint(model, options.folder)
    distributed.restore_checkpoint(model, options.folder)
    report("saving and restoring")


if __name__ == "__main__":
    main()
