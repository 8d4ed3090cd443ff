"""An operator of your own, with its gradient: Huber's loss, which lets a fitted line ignore wild points.

python tutorials/04_custom_operator.py
"""

import argparse
from collections.abc import Sequence

import course
import numpy as np
from matplotlib.figure import Figure

from netbuilder import brew, core, gradient_checker, model_helper, operators, optimizer, workspace


# The signature is the schema. Positional parameters are input blobs, and `Real` asks for floats of one dtype. Keyword
# parameters are arguments. The body is numpy, which hands these functions on to CuPy when the blobs are on a GPU.
# `traced=True` promises that it depends on nothing but its parameters, so it may be compiled with the rest of a net.
@operators.operator("HuberLoss", traced=True)
def huber_loss(guess: operators.Real, target: operators.Real, *, delta: float = 1.0) -> operators.Real:
    """Half the squared error of each element, which goes on as a straight line beyond `delta`."""
    if guess.shape != target.shape:
        raise operators.BadInput(f"the guess has shape {guess.shape}, but the target has {target.shape}")
    if delta <= 0:
        raise operators.BadInput(f"'delta' is {delta}, but must be positive")
    error = np.abs(guess - target)
    near = np.minimum(error, delta)
    return near * (error - near / 2)


# The backward pass is made of operators, so the derivative is a second one...
@operators.operator("HuberLossGradient", traced=True)
def huber_loss_gradient(
    guess: operators.Real, target: operators.Real, d_loss: operators.Real, *, delta: float = 1.0
) -> operators.Real:
    return d_loss * np.clip(guess - target, -delta, delta)


# ...and a rule says how to wire it. It deals in names, and runs while the net is built. The target gets no gradient.
@huber_loss.gradient
def _(g: operators.Gradient) -> None:
    g.emit(huber_loss_gradient, [*g.inputs, g.of_output()], [g.of(g.inputs[0])])


def try_it(options: argparse.Namespace) -> None:
    """The declaration is enough for running, shape inference and errors. Check a gradient before you trust it."""
    guess, target = np.array([0.25, -1, 4], np.float32), np.zeros(3, np.float32)
    workspace.FeedBlob("guess", guess)
    workspace.FeedBlob("target", target)
    net = core.Net("trial")
    net.add_operator("HuberLoss", ["guess", "target"], "losses", delta=0.5)  # net.HuberLoss(...) works too
    print("Inferred shape:", workspace.InferShapesAndTypes([net])[0]["losses"])
    workspace.RunNetOnce(net)
    print("Losses:", workspace.FetchBlob("losses").tolist())

    checker = gradient_checker.GradientChecker(stepsize=0.01, threshold=0.01, device_option=course.device(options))
    agrees, _, _ = checker.CheckSimple(net.Proto().op[0], [guess, target], 0, [0])
    print(f"The gradient {'matches' if agrees else 'DIFFERS FROM'} finite differences")

    workspace.FeedBlob("target", target[:2])
    try:
        workspace.RunNetOnce(net)
    except RuntimeError as error:
        print(f"A mistake, made on purpose:\n{error}")


def fit_line(robust: bool) -> tuple[float, float]:
    """Our operator trains like any other."""
    model = model_helper.ModelHelper("robust" if robust else "squared")
    line = brew.fc(model, "x", "line", 1, 1, weight_init=("ConstantFill", {}))
    if robust:
        errors = model.net.add_operator("HuberLoss", [line, "y"], "errors", delta=0.5)
    else:
        errors = model.net.SquaredL2Distance([line, "y"], "errors")
    optimizer.SgdOptimizer(0.5).minimize(model, model.net.AveragedLoss(errors, "loss"))
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net, 150)
    return workspace.FetchBlob("line_w").item(), workspace.FetchBlob("line_b").item()


def lesson(options: argparse.Namespace) -> None:
    try_it(options)

    x = np.linspace(-1, 1, 100, dtype=np.float32)[:, None]
    y = 2 * x + 1 + np.random.default_rng(0).normal(0, 0.1, x.shape).astype(np.float32)
    y[-30::5] -= 20
    workspace.FeedBlob("x", x)
    workspace.FeedBlob("y", y)
    print("The points follow y = 2 x + 1, but six are wild.")

    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="x", ylabel="y")
    axes.plot(x, y, "k.")
    for name, robust in ("Squared", False), ("Huber", True):
        slope, offset = fit_line(robust)
        print(f"{name} loss: y = {slope:.2f} x {offset:+.2f}")
        axes.plot(x, slope * x + offset, label=name)
    axes.legend()
    figure.savefig(options.output / "lines.png")
    print("Wrote", options.output / "lines.png")


def main(arguments: Sequence[str] | None = None) -> None:
    course.run(lesson, course.new_parser(__file__, __doc__), arguments)


if __name__ == "__main__":
    main()
