"""A convolutional net, built with brew and trained on real images. It plots its curves and draws its net.

python tutorials/02_convnet.py                                             # scikit-learn's digits
python tutorials/02_convnet.py --data /usr/share/datasets/fashion-mnist    # Debian's dataset-fashion-mnist
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path

import course
import images
import mnist_files
import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from netbuilder import brew, core, model_helper, net_drawer, optimizer, workspace


def add_convnet(model: model_helper.ModelHelper, shape: Sequence[int], classes: int, is_test: bool) -> None:
    """Each brew helper adds an operator to `model.net`, and fills for its parameters to `model.param_init_net`."""
    x, (channels, height, width) = core.BlobReference("data"), shape
    with brew.arg_scope([brew.conv], kernel=3, pad=1):  # defaults for every call inside
        for layer, filters in enumerate([32, 64], start=1):
            x = brew.conv(model, x, f"conv{layer}", channels, filters)
            x = brew.max_pool(model, brew.relu(model, x, x), f"pool{layer}", kernel=2, stride=2)
            channels, height, width = filters, height // 2, width // 2
    x = brew.relu(model, brew.fc(model, x, "hidden", channels * height * width, 128), "hidden")
    x = brew.dropout(model, x, "thinned", ratio=0.25, is_test=is_test)
    brew.fc(model, x, "scores", 128, classes)


def train_epoch(net: core.Net, examples: images.Examples, epoch: int) -> list[float]:
    """Returns each step's loss. `disable=None` shows the bar only on a terminal."""
    losses = []
    for batch in tqdm(
        examples.batches(seed=epoch), f"epoch {epoch}", examples.batch_count(), leave=False, disable=None
    ):
        batch.feed()
        workspace.RunNet(net)
        losses.append(float(workspace.FetchBlob("loss")))
    return losses


def plot(losses: Sequence[float], accuracies: Sequence[float], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    left.semilogy(np.linspace(0, len(accuracies), len(losses)), losses, linewidth=0.5)
    left.set(xlabel="epoch", ylabel="loss of each training batch")
    right.plot(range(1, len(accuracies) + 1), accuracies, marker="o")
    right.set(xlabel="epoch", ylabel="test accuracy")
    figure.savefig(path)
    print("Wrote", path)


def draw(net: core.Net, path: Path) -> None:
    graph = net_drawer.GetPydotGraph(net, rankdir="TB")
    path.write_text(graph.to_string(), encoding="utf-8")
    print("Wrote", path)
    if shutil.which("dot") is None:
        print(
            "Graphviz's `dot` program is not on the PATH, so there is no picture of the net; any DOT viewer shows it."
        )
        return
    graph.write_svg(path.with_suffix(".svg"))
    print("Wrote", path.with_suffix(".svg"))


def lesson(options: argparse.Namespace) -> None:
    training, test = mnist_files.read(options.data) if options.data else images.digits().split()
    shape, classes = training.data.shape[1:], int(max(training.labels.max(), test.labels.max())) + 1
    if min(shape[1:]) < 4:
        raise course.BadData(f"the images are {shape[1]} x {shape[2]}, but pooling twice needs at least 4 x 4")
    epochs = options.epochs or (3 if options.data else 15)

    # The training model: the layers, a loss, and an optimizer whose rate falls in a line to zero.
    model = model_helper.ModelHelper("train")
    add_convnet(model, shape, classes, is_test=False)
    _, loss = model.net.SoftmaxWithLoss(["scores", "label"], ["belief", "loss"])
    steps = epochs * training.batch_count()
    optimizer.AdamOptimizer(0.003, policy="poly", power=1.0, max_iter=steps).minimize(model, loss)

    # The test model makes no parameters. It names the same blobs, so it sees the weights as they are trained.
    tester = model_helper.ModelHelper("test", init_params=False)
    add_convnet(tester, shape, classes, is_test=True)

    model.param_init_net.set_rand_seed(1)
    model.net.set_rand_seed(2)
    workspace.RunNetOnce(model.param_init_net)
    next(training.batches()).feed()  # a net can be created once all that it reads exists
    workspace.CreateNet(model.net)
    workspace.CreateNet(tester.net)
    print(model.summary())
    draw(tester.net, options.output / "net.dot")

    losses, accuracies = [], []
    for epoch in range(1, epochs + 1):
        losses += (recent := train_epoch(model.net, training, epoch))
        accuracies.append(images.accuracy(tester.net, test))
        print(f"Epoch {epoch}: training loss {np.mean(recent):.4f}, test accuracy {accuracies[-1]:.2%}")
    plot(losses, accuracies, options.output / "curves.png")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = course.new_parser(__file__, __doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="four files in MNIST's format, gzipped or not")
    parser.add_argument("--epochs", type=course.positive, help="default: 15, or 3 with --data")
    course.run(lesson, parser, arguments)


if __name__ == "__main__":
    main()
