"""Short ways to write one operator and its inputs."""

import numpy as np

from netbuilder import core
from tests.support.finite_differences import check_gradients


def ints(*values):
    return np.array(values, np.int32)


def floats(*values):
    return np.array(values, np.float32)


def operator_on(name, inputs, outputs=1, **arguments):
    """The operator, from x0, x1... to y0, y1... or the given names; and its inputs by name."""
    named = {f"x{i}": value for i, value in enumerate(inputs)}
    outputs = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    return core.CreateOperator(name, list(named), outputs, **arguments), named


def gradients_agree(name, inputs, of=None, **arguments):
    op, named = operator_on(name, inputs, **arguments)
    check_gradients([op], named, ["y0"], of)
