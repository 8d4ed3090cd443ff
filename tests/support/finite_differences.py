"""Compares a net's gradients with central differences, in float64."""

import numpy as np

import workspace
from netbuilder import core
from tests.conformance.check_operators import fetch_gradient

STEP = 1e-6


def check_gradients(ops, inputs, outputs, of=None, seed=0):
    """Checks d(weighted sum of `outputs`) / d(input), along a random direction for each input in `of`.

    `of` defaults to every floating-point input, and each of them must have a gradient.
    """
    rng = np.random.default_rng(seed)
    inputs = {name: value.astype(np.float64) if value.dtype.kind == "f" else value for name, value in inputs.items()}
    of = [name for name, value in inputs.items() if value.dtype.kind == "f"] if of is None else of

    def run(net, **feeds):
        workspace.ResetWorkspace()
        for name, value in (inputs | feeds).items():
            workspace.FeedBlob(name, np.asarray(value))
        workspace.RunNetOnce(net)
        return workspace.FetchBlobs(outputs)

    forward = core.Net("forward")
    forward.Proto().op.extend(ops)
    weights = {f"{name}_seed": rng.standard_normal(value.shape) for name, value in zip(outputs, run(forward))}
    both = forward.Clone("both")
    gradients = both.AddGradientOperators(dict(zip(outputs, weights)))
    run(both, **weights)
    analytic = {name: fetch_gradient(gradients[name], inputs[name].shape)[1] for name in of}

    for name, gradient in analytic.items():
        assert (gradient.dtype, gradient.shape) == (np.float64, inputs[name].shape), name
        direction = rng.standard_normal(gradient.shape)
        above, below = (run(forward, **{name: inputs[name] + sign * STEP * direction}) for sign in (1, -1))
        numeric = sum(((a - b) * w).sum() for a, b, w in zip(above, below, weights.values())) / (2 * STEP)
        terms = gradient * direction
        np.testing.assert_allclose(terms.sum(), numeric, atol=1e-6 + 1e-5 * np.abs(terms).sum(), rtol=0, err_msg=name)
