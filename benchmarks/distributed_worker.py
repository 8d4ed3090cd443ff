"""One rank of a job of `distributed.py`. Rank 0 reads how many steps to time, and answers for all."""

from __future__ import annotations

import dataclasses
import itertools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from workloads import WORKLOADS, Dlrm

CHECKED_STEPS = 4

Batch = dict[str, np.ndarray]


class Trainer(NamedTuple):
    rank: int
    ranks: int
    step: Callable[[Batch], float]  # returns this rank's mean loss
    gather: Callable[[float], list[float]]
    table_bytes: int


def dense_weights(spec: Dlrm) -> Batch:
    weights = dataclasses.replace(spec, rows=(1,) * len(spec.rows)).weights(np.random.default_rng(0))
    return {name: value for name, value in weights.items() if not name.startswith("table")}


def table(spec: Dlrm, number: int) -> np.ndarray:
    """Made alone, so that no rank ever holds another's."""
    return dataclasses.replace(spec, rows=spec.rows[number : number + 1]).weights(np.random.default_rng(number))[
        "table0"
    ]


def share_of(batch: Batch, rank: int, ranks: int) -> Batch:
    first, last = (len(batch["dense"]) * edge // ranks for edge in (rank, rank + 1))
    share = {name: value[first:last] for name, value in batch.items()}
    for name in (name for name in batch if name.startswith("ids")):
        lengths = batch[name.replace("ids", "lengths")]
        share[name] = batch[name][lengths[:first].sum() : lengths[:last].sum()]
    return {name: value.copy() for name, value in share.items()}


def netbuilder_trainer(spec: Dlrm, job: str) -> Trainer:
    from caffe2_engine import dlrm

    import workspace
    from netbuilder import data_parallel_model, distributed, model_helper, optimizer

    model, weights, ranks = model_helper.ModelHelper("bench"), dense_weights(spec), distributed.size()

    def forward(model: model_helper.ModelHelper, loss_scale: float) -> list[object]:
        return [model.net.Scale(dlrm(model, spec, weights), "scaled_loss", scale=loss_scale)]

    data_parallel_model.Parallelize_CPU(
        model,
        None,
        forward,
        optimizer_builder_fun=lambda model: optimizer.build_sgd(model, spec.rate),
        rendezvous=distributed.rendezvous(),
        shard_embeddings="rows" if job.endswith("rows") else job.endswith("sharded"),
    )
    data_parallel_model.RunInitNet(model)
    for name, value in weights.items():
        workspace.FeedBlob(f"cpu_0/{name}", value)
    table_bytes = 0
    for number in range(len(spec.rows)):
        if workspace.HasBlob(f"cpu_0/table{number}"):
            table_bytes += workspace.FetchBlob(f"cpu_0/table{number}").nbytes
            own = distributed.table_rows(model).get(f"table{number}", range(spec.rows[number]))
            workspace.FeedBlob(f"cpu_0/table{number}", table(spec, number)[own.start : own.stop])

    def step(batch: Batch) -> float:
        for name, value in batch.items():
            workspace.FeedBlob(f"cpu_0/{name}", value)
        workspace.RunNet(model.net)
        return float(workspace.FetchBlob("cpu_0/loss"))

    return Trainer(distributed.rank(), ranks, step, lambda x: list(map(float, distributed.gather(x))), table_bytes)


def torch_trainer(spec: Dlrm, rank: int, ranks: int, store: str) -> Trainer:
    import torch
    from torch_engine import dlrm

    class Model(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.layers = torch.nn.ParameterDict({k: torch.from_numpy(v) for k, v in dense_weights(spec).items()})
            self.tables = torch.nn.ModuleList(  # DistributedDataParallel learns of sparse gradients from these modules
                torch.nn.EmbeddingBag.from_pretrained(torch.from_numpy(table(spec, t)), False, mode="sum", sparse=True)
                for t in range(len(spec.rows))
            )
            tables = {f"table{t}": bag.weight for t, bag in enumerate(self.tables)}
            self.forward = dlrm(spec, {**self.layers, **tables}, "cpu", lambda function: function)

    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    model = Model()
    update = torch.optim.SGD(model.parameters(), spec.rate)
    loss_of = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True) if ranks > 1 else model

    def step(batch: Batch) -> float:
        update.zero_grad()
        loss = loss_of({name: torch.from_numpy(value) for name, value in batch.items()})
        loss.backward()
        update.step()
        return loss.item()

    def gather(value: float) -> list[float]:
        values = [0.0] * ranks
        torch.distributed.all_gather_object(values, value)
        return values

    return Trainer(rank, ranks, step, gather, sum(bag.weight.nbytes for bag in model.tables))


def main(workload: str, job: str, *place: str) -> None:
    spec = WORKLOADS[workload]
    trainer = torch_trainer(spec, int(place[0]), int(place[1]), place[2]) if place else netbuilder_trainer(spec, job)
    batches = [share_of(batch, trainer.rank, trainer.ranks) for batch in spec.batches(np.random.default_rng(0))]
    stream, gather = itertools.cycle(batches), trainer.gather

    def answer(**figures: object) -> None:
        if trainer.rank == 0:
            print(json.dumps(figures), flush=True)

    losses = [float(np.mean(gather(trainer.step(next(stream))))) for _ in range(CHECKED_STEPS)]
    Path("/proc/self/clear_refs").write_text("5")  # peak memory from here on: training, not set-up
    answer(losses=losses, tables_mb=max(gather(trainer.table_bytes / 2**20)))
    while steps := int(gather(float(sys.stdin.readline() or 0) if trainer.rank == 0 else 0.0)[0]):
        gather(0.0)  # by now every rank is awake
        began = time.perf_counter()
        for batch in itertools.islice(stream, steps):
            trainer.step(batch)
        seconds = time.perf_counter() - began
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        answer(seconds=max(gather(seconds)), peak_mb=max(gather(peak)))


if __name__ == "__main__":
    main(*sys.argv[1:])
