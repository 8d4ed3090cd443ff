"""Trains DLRM, a model that predicts clicks, with its gradient descent written out as operators.

python tutorials/dlrm.py                     # generated clicks
python tutorials/dlrm.py --data day_0.gz     # a log in Criteo's format, or its columns in Parquet
"""

import argparse
import itertools
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from click_data import CATEGORIES, COUNTS, GeneratedClicks, LoggedClicks
from course import positive
from tqdm import tqdm

from netbuilder import brew, core, files, measures, model_helper, workspace
from netbuilder.data import Batch

EMBEDDING_SIZE = 16
BOTTOM_LAYERS = [COUNTS, 128, 64, EMBEDDING_SIZE]
TOP_LAYERS = [128, 64]
GENERATED_EXAMPLES = 200_000
EMBEDDING_SPEEDUP = 30.0  # a table's row is in few examples of a batch, so its gradient is small


def add_mlp(
    model: model_helper.ModelHelper, x: core.BlobReference, name: str, sizes: Sequence[int]
) -> core.BlobReference:
    for layer, (size_in, size_out) in enumerate(itertools.pairwise(sizes)):
        x = brew.relu(model, brew.fc(model, x, f"{name}/fc{layer}", size_in, size_out), f"{name}/relu{layer}")
    return x


def add_embedding(model: model_helper.ModelHelper, feature: int, table_rows: int) -> core.BlobReference:
    """Looks up and sums each example's rows. `lengths` says how many ids each example has: here, one."""
    ids, pooled, table = f"ids{feature}", f"embedding{feature}", f"table{feature}"
    fill = ("UniformFill", {"min": -0.1, "max": 0.1})
    return brew.embedding(
        model, ids, pooled, table_rows, EMBEDDING_SIZE, lengths="lengths", table=table, weight_init=fill
    )


def add_interaction(
    model: model_helper.ModelHelper, vectors: list[core.BlobReference]
) -> tuple[core.BlobReference, int]:
    """The first vector, followed by the dot product of every pair of vectors; and the width of that."""
    below_diagonal = np.flatnonzero(np.tri(len(vectors), k=-1)).astype(np.int32)
    pairs = model.param_init_net.Const(below_diagonal, "pairs")
    stacked = brew.concat(model, vectors, "stacked", axis=1, add_axis=1)
    products = model.net.BatchMatMul([stacked, stacked], "products", trans_b=1)
    distinct = model.net.BatchGather([model.net.Flatten(products, "flat_products"), pairs], "distinct_products")
    return brew.concat(model, [vectors[0], distinct], "interaction", axis=1), EMBEDDING_SIZE + len(below_diagonal)


def add_dlrm(model: model_helper.ModelHelper, table_rows: int) -> core.BlobReference:
    """Computes `logit` from `counts` and the ids, and returns the loss against `clicked`."""
    dense = add_mlp(model, core.ScopedBlobReference("counts"), "bottom", BOTTOM_LAYERS)
    embeddings = [add_embedding(model, feature, table_rows) for feature in range(CATEGORIES)]
    interaction, width = add_interaction(model, [dense, *embeddings])
    logit = brew.fc(model, add_mlp(model, interaction, "top", [width, *TOP_LAYERS]), "logit", TOP_LAYERS[-1], 1)
    return model.net.AveragedLoss(model.net.SigmoidCrossEntropyWithLogits([logit, "clicked"], "losses"), "loss")


def add_sgd(model: model_helper.ModelHelper, loss: core.BlobReference, learning_rate: float) -> None:
    """parameter = 1 * parameter + rate * gradient, where the rate is negative and falls as training goes on."""
    gradients = model.AddGradientOperators([loss])
    one = model.param_init_net.ConstantFill([], "one", shape=[1], value=1.0)
    iteration = brew.iter(model, "iteration")
    schedule: dict[str, Any] = {"policy": "inv", "gamma": 0.002, "power": 0.75}
    rate = model.net.LearningRate(iteration, "rate", base_lr=-learning_rate, **schedule)
    table_rate = model.net.LearningRate(iteration, "table_rate", base_lr=-learning_rate * EMBEDDING_SPEEDUP, **schedule)
    for parameter in model.params:
        gradient = gradients[parameter]
        if isinstance(gradient, core.GradientSlice):  # only the rows that were looked up
            model.net.ScatterWeightedSum([parameter, one, gradient.indices, gradient.values, table_rate], parameter)
        else:
            model.net.WeightedSum([parameter, one, gradient, rate], parameter)


def train(net: core.Net, batches: Iterable[Batch], batch_count: int | None) -> int:
    """Returns the number of examples seen."""
    examples, recent_loss = 0, 0.0
    with tqdm(batches, "training", batch_count, unit="batch", disable=None) as progress:  # None: only on a terminal
        for step, batch in enumerate(progress, start=1):
            batch.feed()
            workspace.RunNet(net)
            examples += len(batch["clicked"])
            recent_loss += (float(workspace.FetchBlob("loss")) - recent_loss) / min(step, 100)
            if not np.isfinite(recent_loss):
                sys.exit(f"The loss is {recent_loss} at batch {step}: try a lower --learning-rate.")
            progress.set_postfix_str(f"loss {recent_loss:.4f}", refresh=False)
    return examples


def add_measures(model: model_helper.ModelHelper) -> None:
    """Each run adds its batch to the totals that `measures.collect` reads."""
    brew.log_loss(model, ["logit", "clicked"])
    brew.auc(model, ["logit", "clicked"])


def evaluate(net: core.Net, batches: Iterable[Batch]) -> str:
    examples = clicks = 0
    for batch in batches:
        batch.feed()
        workspace.RunNet(net)
        examples, clicks = examples + len(batch["clicked"]), clicks + int(batch["clicked"].sum())
    if not examples:
        return "Too few examples to hold any out."
    found = measures.collect(net)
    report = f"Held out {examples:,} examples: loss {found['log_loss']:.4f}"
    if not 0 < (share := clicks / examples) < 1:
        return f"{report}; no AUC, since all have the same label"
    guessing = -share * np.log(share) - (1 - share) * np.log(1 - share)
    return f"{report} (the click rate alone gives {guessing:.4f}), AUC {found['auc']:.4f}"


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FILE", help="Criteo's columns in TSV, CSV, gzip or Parquet")
    parser.add_argument(
        "--examples", type=positive, help=f"how many to train on (the whole log, or {GENERATED_EXAMPLES})"
    )
    parser.add_argument("--batch-size", type=positive, default=128)
    parser.add_argument("--table-rows", type=positive, default=20_000, help="categories are hashed into this many rows")
    parser.add_argument("--learning-rate", type=float, default=0.2)
    parser.add_argument("--seed", type=positive, default=1)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse_arguments(arguments)
    model = model_helper.ModelHelper("dlrm")
    loss = add_dlrm(model, options.table_rows)
    tester = model_helper.ModelHelper("dlrm_test", param_model=model)
    tester.net.AppendNet(model.net)  # the same blobs, without the updates that come next
    add_measures(tester)
    add_sgd(model, loss, options.learning_rate)

    model.param_init_net.set_rand_seed(options.seed)
    workspace.RunNetOnce(model.param_init_net)
    for net in model.net, tester.net:
        workspace.CreateNet(net, input_blobs=net.external_inputs)

    sizes = options.batch_size, options.table_rows
    try:
        clicks = (
            LoggedClicks(options.data, options.examples, *sizes)
            if options.data
            else GeneratedClicks(options.examples or GENERATED_EXAMPLES, *sizes, seed=options.seed)
        )
        print(f"Trained on {train(model.net, clicks.training(), clicks.batch_count):,} examples.")
    except files.FileError as error:
        sys.exit(f"error: {error}")
    print(evaluate(tester.net, clicks.held_out()))


if __name__ == "__main__":
    main()
