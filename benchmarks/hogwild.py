#!/usr/bin/env python3
"""Trains one copy of a click model's parameters from one thread and from several, and prints the ratio.

Every trainer is held to one core, so the ratio shows what more threads add. Rounds alternate.
"""

import argparse
import statistics
import sys
import time

import numpy as np

import brew
import workspace
from netbuilder import core, model_helper, optimizer
from netbuilder.modeling.initializers import Initializer
from operators.core import threads

TABLES, ROWS, WIDTH, IDS_PER_SAMPLE, HIDDEN = 4, 100_000, 32, 10, (256, 128)


def click_model() -> model_helper.ModelHelper:
    model = model_helper.ModelHelper("clicks")
    fill = Initializer("UniformFill", min=-0.05, max=0.05)
    tables = [model.create_param(f"table{i}", [ROWS, WIDTH], fill) for i in range(TABLES)]
    pooled = [model.net.SparseLengthsSum([table, f"ids{i}", "lengths"]) for i, table in enumerate(tables)]
    x, width = brew.concat(model, pooled, "features", axis=1), TABLES * WIDTH
    for number, size in enumerate(HIDDEN):
        x, width = brew.relu(model, brew.fc(model, x, f"fc{number}", width, size), f"relu{number}"), size
    _, loss = model.net.SoftmaxWithLoss([brew.fc(model, x, "scores", width, 2), "label"], ["chances", "loss"])
    optimizer.SgdOptimizer(0.05).minimize(model, loss)
    return model


def trainer(model: model_helper.ModelHelper, number: int, batch: int) -> core.Net:
    """A copy of the net that shares what the init net makes, with a batch of its own."""
    own = model.net.UsedBlobNames() - model.param_init_net.UsedBlobNames()
    rng = np.random.default_rng(number)
    feeds = {f"ids{i}": rng.integers(0, ROWS, batch * IDS_PER_SAMPLE) for i in range(TABLES)}
    feeds |= {"lengths": np.full(batch, IDS_PER_SAMPLE, np.int32), "label": rng.integers(0, 2, batch, np.int32)}
    for name, value in feeds.items():
        workspace.FeedBlob(f"{number}/{name}", value)
    return model.net.Clone(f"trainer{number}", {name: f"{number}/{name}" for name in own})


def samples_a_second(nets: list[core.Net], steps: int, batch: int) -> float:
    substeps = [core.execution_step(f"run_{net.Name()}", net, num_iter=steps) for net in nets]
    counted, began = workspace.FetchBlob("optimizer_iteration"), time.perf_counter()
    workspace.RunPlan(core.execution_step("hogwild", substeps, concurrent_substeps=True))
    seconds = time.perf_counter() - began
    return (workspace.FetchBlob("optimizer_iteration") - counted).item() * batch / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainers", type=int, default=2)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--steps", type=int, default=500, help="of each trainer in one round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--at-least", type=float, default=0.0, help="exit 1 under this ratio")
    options = parser.parse_args()
    threads.set_count(1)
    model = click_model()
    workspace.RunNetOnce(model.param_init_net)
    nets = [trainer(model, number, options.batch) for number in range(options.trainers)]
    with workspace.engine("compiler"):
        samples_a_second(nets, 2, options.batch)
        first_loss = workspace.FetchBlob("0/loss")
        rounds = [
            [samples_a_second(group, options.steps, options.batch) for group in (nets[:1], nets)]
            for _ in range(options.rounds)
        ]
    one, several = map(statistics.median, zip(*rounds))
    last_loss = max(workspace.FetchBlob(f"{number}/loss") for number in range(options.trainers))
    print(f"1 thread {one:,.0f} samples/s, {options.trainers} threads {several:,.0f}: {several / one:.2f}x")
    print(f"loss {first_loss:.4f} at first, at most {last_loss:.4f} at the end")
    sys.exit(bool(several / one < options.at_least or not last_loss < first_loss))


if __name__ == "__main__":
    main()
