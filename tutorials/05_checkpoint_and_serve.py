"""From training to serving: save checkpoints, resume from one, export to ONNX, and predict in onnxruntime.

python tutorials/05_checkpoint_and_serve.py
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import course
import images
import numpy as np
import onnxruntime

from netbuilder import brew, checkpoint, model_helper, onnx, optimizer, workspace


def add_layers(model: model_helper.ModelHelper, is_test: bool) -> None:
    """Besides weights, this has batch-norm statistics and dropout's random stream. A resumed run needs them all."""
    x = brew.conv(model, "data", "conv", 1, 16, kernel=3)
    x = brew.relu(model, brew.spatial_bn(model, x, "norm", 16, is_test=is_test), "active")
    x = brew.dropout(model, x, "thinned", ratio=0.2, is_test=is_test)
    brew.fc(model, x, "scores", 16 * 6 * 6, 10)


def start_afresh() -> model_helper.ModelHelper:
    """All that a new process would have: the model as the code builds it, with its initial values."""
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper("digits")
    add_layers(model, is_test=False)
    _, loss = model.net.SoftmaxWithLoss(["scores", "label"], ["belief", "loss"])
    optimizer.AdamOptimizer(0.01, policy="step", stepsize=50, gamma=0.7).minimize(model, loss)
    model.param_init_net.set_rand_seed(1)
    model.net.set_rand_seed(2)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net, input_blobs=["data", "label"])
    return model


def train(model: model_helper.ModelHelper, examples: images.Examples, epochs: range, path: Path | None = None) -> None:
    """The order of the batches is the script's business: here it follows from the epoch, which we save."""
    for epoch in epochs:
        for batch in examples.batches(seed=epoch):
            batch.feed()
            workspace.RunNet(model.net)
        if path:  # saving is atomic, so a crash in the middle leaves the previous checkpoint whole
            checkpoint.save(model, path, metadata={"epochs": epoch + 1})


def stop_and_resume(examples: images.Examples, epochs: int, path: Path) -> model_helper.ModelHelper:
    model = start_afresh()
    train(model, examples, range(epochs))
    unbroken = {name: workspace.FetchBlob(name) for name in model.GetAllParams()}

    train(start_afresh(), examples, range((epochs + 1) // 2), path)  # and then, say, the power fails

    model = start_afresh()
    done = checkpoint.restore(model, path)["epochs"]  # after the init net, whose values it overwrites
    print(f"Resuming from {path} after epoch {done} of {epochs}.")
    train(model, examples, range(done, epochs), path)
    gap = max(np.abs(workspace.FetchBlob(name) - value).max() for name, value in unbroken.items())
    print(f"Largest difference from a run that never stopped: {gap:g}")
    return model


def serve(path: Path, test: images.Examples) -> np.ndarray:
    """A server needs only the file and onnxruntime. The batch size was left open."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    print("The file takes", {given.name: given.shape for given in session.get_inputs()})
    (scores,) = session.run(["scores"], {"data": test.data})
    print(f"Test accuracy in onnxruntime: {np.mean(scores.argmax(axis=1) == test.labels):.2%}")
    return scores


def lesson(options: argparse.Namespace) -> None:
    training, test = images.digits().split()
    saved, exported = options.output / "digits.safetensors", options.output / "digits.onnx"
    model = stop_and_resume(training, options.epochs, saved)

    # Only what `scores` depends on is exported, in test mode: no labels, no gradients and no dropout.
    onnx.export(model, exported, outputs="scores")
    print("Wrote", exported)
    served = serve(exported, test)

    # For a second opinion, a test model takes what it needs from the checkpoint, and ignores Adam's state.
    workspace.ResetWorkspace()
    tester = model_helper.ModelHelper("test")
    add_layers(tester, is_test=True)
    workspace.RunNetOnce(tester.param_init_net)
    checkpoint.restore(tester, saved)
    test.feed()
    workspace.RunNetOnce(tester.net)
    print(f"Largest difference from netbuilder's scores: {np.abs(workspace.FetchBlob('scores') - served).max():.1e}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = course.new_parser(__file__, __doc__)
    parser.add_argument("--epochs", type=course.positive, default=10)
    course.run(lesson, parser, arguments)


if __name__ == "__main__":
    main()
