"""Blobs, nets, scopes and gradients: the four ideas under everything else. It ends by fitting a line.

python tutorials/01_blobs_and_nets.py
"""

import argparse
from collections.abc import Sequence

import course
import numpy as np

from netbuilder import core, files, workspace


def blobs() -> None:
    """A blob is a named tensor in the workspace. Feeding and fetching copy, so your arrays stay yours."""
    x = np.array([[-1, 2], [3, -4]], np.float32)
    workspace.FeedBlob("x", x)
    x[:] = 0
    print("The blob x is", workspace.FetchBlob("x").tolist())


def nets() -> None:
    """A net is a list of operators, which read and write blobs by name. Building one computes nothing."""
    net = core.Net("first")
    positive = net.Relu("x", "positive")  # net.Operator(inputs, outputs, **arguments) returns the outputs' names
    net.Scale(positive, "doubled", scale=2.0)
    print("Before the run, the workspace has", sorted(workspace.Blobs()))

    workspace.CreateNet(net)  # checks the net, once
    workspace.RunNet(net)  # as often as you like
    print("After it,", sorted(workspace.Blobs()), "and doubled is", workspace.FetchBlob("doubled").tolist())

    # A mistake names the operator, its inputs, and the line that added it. The workspace stays usable.
    workspace.FeedBlob("three", np.ones(3, np.float32))
    mistaken = core.Net("mistaken")
    mistaken.Add(["x", "three"], "total")
    try:
        workspace.RunNetOnce(mistaken)
    except RuntimeError as error:
        print(f"A mistake, made on purpose:\n{error}")


def scopes() -> None:
    """A name scope prefixes the names that you write as strings, so one piece of code can build many parts.

    A BlobReference is a finished name, and passes through unchanged. There are device scopes too: this whole script
    runs in one, and that is all that --gpu changes.
    """
    net, shared = core.Net("scoped"), core.BlobReference("x")
    for side, scale in ("left", 1.0), ("right", -1.0):
        with core.NameScope(side):
            net.Scale(shared, "scaled", scale=scale)
            net.Relu("scaled", "y")
    workspace.RunNetOnce(net)
    for name in "left/y", "right/y":
        print(name, "is", workspace.FetchBlob(name).tolist())


def gradients() -> core.Net:
    """The backward pass is more operators, appended to the same net. So is the update, which makes a run a step."""
    x = np.linspace(-1, 1, 50, dtype=np.float32)[:, None]
    workspace.FeedBlob("x", x)
    workspace.FeedBlob("target", 3 * x - 2)

    init = core.Net("init")  # what happens once has a net of its own
    slope = init.ConstantFill([], "slope", shape=[1, 1], value=0.0)
    offset = init.ConstantFill([], "offset", shape=[1], value=0.0)
    one = init.ConstantFill([], "one", shape=[1], value=1.0)
    rate = init.ConstantFill([], "rate", shape=[1], value=-0.5)

    net = core.Net("line")
    guess = net.FC(["x", slope, offset], "guess")
    loss = net.AveragedLoss(net.SquaredL2Distance([guess, "target"], "errors"), "loss")
    gradient_of = net.AddGradientOperators([loss])
    for parameter in slope, offset:
        net.WeightedSum([parameter, one, gradient_of[parameter], rate], parameter)  # in place
    print("One step is", ", ".join(op.type for op in net.Proto().op))

    workspace.RunNetOnce(init)
    workspace.CreateNet(net)
    workspace.RunNet(net)
    print(f"At first, {gradient_of[offset]} is {workspace.FetchBlob(gradient_of[offset]).item():.3f}")
    workspace.RunNet(net, 100)
    print(f"The fitted line is y = {workspace.FetchBlob(slope).item():.3f} x {workspace.FetchBlob(offset).item():+.3f}")
    return net


def lesson(options: argparse.Namespace) -> None:
    blobs()
    nets()
    scopes()
    files.save_net(gradients(), options.output / "line.pbtxt")  # a net is plain data: open the file and read it
    print("Wrote", options.output / "line.pbtxt")


def main(arguments: Sequence[str] | None = None) -> None:
    course.run(lesson, course.new_parser(__file__, __doc__), arguments)


if __name__ == "__main__":
    main()
