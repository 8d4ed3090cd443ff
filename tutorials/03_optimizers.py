"""Four ways to train one model: updates written by hand, `minimize`, a schedule, and an optimizer of your own.

python tutorials/03_optimizers.py
"""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

import course
import images
import numpy as np
from matplotlib.figure import Figure

from netbuilder import brew, core, model_helper, optimizer, schedules, stages, workspace

RATE = 0.2


def by_hand(model: model_helper.ModelHelper, loss: core.BlobReference) -> None:
    """An optimizer is only operators. These compute parameter = 1 * parameter + rate * gradient."""
    gradient_of = model.AddGradientOperators([loss])
    one = model.param_init_net.ConstantFill([], "one", shape=[1], value=1.0)
    rate = model.net.LearningRate(brew.iter(model, "step"), "rate", base_lr=-RATE, policy="fixed")  # note the sign
    for parameter in model.params:
        model.net.WeightedSum([parameter, one, gradient_of[parameter], rate], parameter)


def by_minimize(model: model_helper.ModelHelper, loss: core.BlobReference) -> None:
    """One line adds the same backward pass and the same updates. Optimizers take a positive rate."""
    optimizer.SgdOptimizer(RATE).minimize(model, loss)


def with_a_schedule(model: model_helper.ModelHelper, loss: core.BlobReference) -> None:
    """A schedule multiplies the rate, inside the net: here it climbs for 20 steps, and drops after 100 and 200.

    Stages go around any optimizer's update. These two clip each gradient and decay the weights, which makes AdamW.
    """
    schedule = schedules.warmup(20, then=schedules.piecewise_decay([100, 200], [1.0, 0.3, 0.1]))
    around = [stages.clip_norm(1.0), stages.decoupled_weight_decay(0.01)]
    optimizer.AdamOptimizer(0.02, policy=schedule, stages=around).minimize(model, loss)


class Lion(optimizer.Optimizer):
    """Steps by the sign of a blend of the gradient and its running mean. Only `update` is ours to write."""

    def __init__(self, rate: float, blend: float = 0.9, memory: float = 0.99, **options: Any) -> None:
        super().__init__(rate, **options)
        self.blend, self.memory = blend, memory

    def check(self, update: optimizer.Update) -> None:
        update.require_dense("Lion")

    def update(self, update: optimizer.Update) -> None:
        """Called once for each parameter, while the net is built. `update.rate` is already negative."""
        net, number = update.net, update.constant
        mean = update.state("mean")  # zeros like the parameter: the init net makes it, and checkpoints keep it
        blended = update.temporary("blended")
        net.WeightedSum([mean, number(self.blend), update.grad, number(1 - self.blend)], blended)
        sign = net.Sign(blended, update.temporary("sign"))
        net.WeightedSum([update.param, number(1), sign, update.rate], update.param)
        net.WeightedSum([mean, number(self.memory), update.grad, number(1 - self.memory)], mean)


def with_our_own(model: model_helper.ModelHelper, loss: core.BlobReference) -> None:
    """Rates, policies, stages and devices come from the base class."""
    Lion(0.005, policy="step", stepsize=100, gamma=0.5).minimize(model, loss)


WAYS = {"by hand": by_hand, "minimize": by_minimize, "schedule": with_a_schedule, "Lion": with_our_own}


def train(
    add_updates: Callable[[model_helper.ModelHelper, core.BlobReference], None], examples: images.Examples, epochs: int
) -> tuple[list[float], core.Net]:
    """Each epoch's loss, and a net to test with. Every call starts from the same weights and sees the same batches."""
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper("digits")
    hidden = brew.relu(model, brew.fc(model, "data", "hidden", 64, 64), "hidden")
    scores = brew.fc(model, hidden, "scores", 64, 10)
    test_net = model.net.Clone("test")  # taken before the updates are added
    add_updates(model, model.net.SoftmaxWithLoss([scores, "label"], ["belief", "loss"])[1])

    model.param_init_net.set_rand_seed(1)
    workspace.RunNetOnce(model.param_init_net)
    for net in model.net, test_net:
        workspace.CreateNet(net, input_blobs=["data", "label"])  # a promise to feed these before it runs
    curve = []
    for epoch in range(epochs):
        losses = []
        for batch in examples.batches(seed=epoch):
            batch.feed()
            workspace.RunNet(model.net)
            losses.append(workspace.FetchBlob("loss"))
        curve.append(float(np.mean(losses)))
    return curve, test_net


def lesson(options: argparse.Namespace) -> None:
    training, test = images.digits().split()
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="epoch", ylabel="training loss", yscale="log")
    for name, add_updates in WAYS.items():
        curve, test_net = train(add_updates, training, options.epochs)
        print(f"{name:>8}: loss {curve[-1]:.5f}, test accuracy {images.accuracy(test_net, test):.2%}")
        axes.plot(range(1, len(curve) + 1), curve, "o" if add_updates is by_hand else "-", label=name)
    axes.legend()
    figure.savefig(options.output / "losses.png")
    print("Wrote", options.output / "losses.png")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = course.new_parser(__file__, __doc__)
    parser.add_argument("--epochs", type=course.positive, default=15)
    course.run(lesson, parser, arguments)


if __name__ == "__main__":
    main()
