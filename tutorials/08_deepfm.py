"""From a raw log to a served DeepFM: it stops early, resumes bit for bit, is quantised, and runs in onnxruntime.

python tutorials/08_deepfm.py      # stop it whenever you like: the next run carries on from its last checkpoint
"""

import argparse
from collections.abc import Sequence

import course
import numpy as np
import onnxruntime
import shop_log

from netbuilder import brew, checkpoint, data, measures, model_helper, onnx, optimizer, quantisation, workspace

ROWS, DIM, BATCH_SIZE = 10_000, 16, 256
SAVE_EVERY, PATIENCE = 100, 2  # batches; and epochs without a better loss
CATEGORIES = {
    "user": data.Ids("user", rows=ROWS),
    "city": data.Ids("city", rows=ROWS),
    "query": data.Ids("query", rows=ROWS, split=" "),
    "tags": data.Ids("tags", rows=ROWS, split="|"),
}
INPUTS: dict[str, data.Dense | data.Ids] = {"dense": data.Dense(["discount", "rating"]), **CATEGORIES}


def deepfm(model: model_helper.ModelHelper) -> model_helper.ModelHelper:
    """The logit sums a weight for each category, the dot products of all pairs of fields, and a net over them all."""
    net, terms = model.net, [brew.fc(model, "dense", "dense_term", 2, 1)]
    fields = [brew.fc(model, "dense", "dense_field", 2, DIM)]
    for name in CATEGORIES:
        terms.append(brew.embedding(model, name, f"{name}_term", ROWS, 1, lengths=f"{name}_lengths"))
        fields.append(brew.embedding(model, name, f"{name}_field", ROWS, DIM, lengths=f"{name}_lengths"))
    joined = brew.concat(model, fields, "joined", axis=1)
    square_of_sum, sum_of_squares = net.Sqr(net.Sum(fields, "total")), net.Sum([net.Sqr(field) for field in fields])
    terms.append(net.Scale(net.ReduceSum(net.Sub([square_of_sum, sum_of_squares]), axes=[1]), "pairs", scale=0.5))
    hidden = brew.gelu(model, brew.fc(model, joined, "deep", len(fields) * DIM, 64), "hidden")
    logit = net.Sum([*terms, brew.fc(model, hidden, "deep_term", 64, 1)], "logit")
    brew.auc(model, [logit, "clicked"])
    brew.log_loss(model, [logit, "clicked"])
    return model


def run(model: model_helper.ModelHelper, batch: data.Batch) -> None:
    batch.feed()
    workspace.RunNet(model.net)


def lesson(options: argparse.Namespace) -> None:
    last, best, exported = (options.output / name for name in ("last.safetensors", "best.safetensors", "deepfm.onnx"))
    training_log, held_out_log = options.logs or shop_log.write(options.output, options.rows)
    model = deepfm(model_helper.ModelHelper("deepfm"))
    tester = deepfm(model_helper.ModelHelper("held_out", param_model=model))
    loss = model.net.AveragedLoss(model.net.SigmoidCrossEntropyWithLogits(["logit", "clicked"]), "loss")
    optimizer.AdagradOptimizer(0.05).minimize(model, loss)
    model.param_init_net.set_rand_seed(1)
    workspace.RunNetOnce(model.param_init_net)
    for net in model.net, tester.net:
        workspace.CreateNet(net, input_blobs=net.external_inputs)

    features = {"clicked": data.Label("clicked"), **INPUTS}
    training = data.Reader(training_log, features, BATCH_SIZE, seed=1, model=model)  # its place is in the checkpoints
    held_out = data.Reader(held_out_log, features, BATCH_SIZE)
    losses = checkpoint.restore(model, last)["losses"] if last.exists() else [np.inf]
    while training.epoch < min(np.argmin(losses) + PATIENCE, options.epochs):
        for step, batch in enumerate(training, start=1):
            run(model, batch)
            if step % SAVE_EVERY == 0:
                checkpoint.save(model, last, metadata={"losses": losses})
        for batch in held_out:
            run(tester, batch)
        seen, found = measures.collect(model), measures.collect(tester)
        losses.append(found["log_loss"])
        print(f"Epoch {training.epoch}: loss {seen['log_loss']:.4f}; held out {losses[-1]:.4f}, AUC {found['auc']:.4f}")
        for path in [best, last] if losses[-1] == min(losses) else [last]:
            checkpoint.save(model, path, metadata={"losses": losses})

    checkpoint.restore(model, best)
    small = quantisation.quantise_tables(model, 8, outputs="logit")
    next(iter(held_out)).feed()  # an example, from which the file's inputs get their types
    onnx.export(small, exported, outputs="logit")
    print(f"Wrote the model of epoch {training.epoch}, with 8-bit tables, to {exported}")

    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    workspace.CreateNet(small.net)
    gap = 0.0
    for batch in data.Reader(held_out_log, INPUTS, 1000):  # for a live request, data.batch_of does the same
        run(small, batch)
        gap = max(gap, np.abs(session.run(["logit"], batch)[0] - workspace.FetchBlob("logit")).max())
    print(f"Largest difference of a logit in onnxruntime: {gap:.1e}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = course.new_parser(__file__, __doc__)
    parser.add_argument("--logs", nargs=2, metavar=("TRAINING", "HELD_OUT"), help="files with shop_log.py's columns")
    parser.add_argument("--rows", type=course.positive, default=200_000, help="of the generated log")
    parser.add_argument("--epochs", type=course.positive, default=20, help="at most")
    course.run(lesson, parser, arguments)


if __name__ == "__main__":
    main()
