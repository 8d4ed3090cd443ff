"""Makes large, empty and non-finite inputs from those of a recorded case, by asking the interpreter what it accepts."""

import itertools

import numpy as np

import workspace
from tests.support.rounding import is_float

_FACTORS = 37, 19, 7, 3  # odd, so that a loop has whole vectors and a rest
_MOST_ELEMENTS = 40_000


def accepts(net, inputs, most_elements=np.inf):
    space = workspace.C.Workspace()
    for name, value in inputs.items():
        space.feed_blob(name, value)
    try:
        with workspace.engine("interpreter"):
            space.run(net)
    except RuntimeError:
        return False
    return all(np.size(blob.value) <= most_elements for blob in space.blobs.values() if blob.is_tensor())


def _groups_of_axes(inputs):
    """Axes that may have to grow together: those of one size, of two sizes, and the first or last of each input."""
    axes = [(name, axis, size) for name, x in inputs.items() for axis, size in enumerate(np.shape(x))]
    sizes = list(dict.fromkeys(size for *_, size in reversed(axes) if size > 1))
    for chosen in [*itertools.combinations(sizes, 1), *itertools.combinations(sizes, 2)]:
        yield {(name, axis) for name, axis, size in axes if size in chosen}
    yield {(name, axis) for name, axis, size in axes if axis == 0 and size > 1}
    yield from ({(name, axis)} for name, axis, size in reversed(axes) if size > 1)


def _repeated(inputs, axes, factor):
    def grown(name, x):
        return np.tile(x, [factor if (name, axis) in axes else 1 for axis in range(x.ndim)])

    return {name: grown(name, x) if np.ndim(x) else x for name, x in inputs.items()}


def scaled_up(net, inputs, rng):
    """Floats are drawn from the case's own values. So they stay in its domain, and no index is hidden by a period."""
    large, done = inputs, set()
    for axes in _groups_of_axes(inputs):
        for factor in _FACTORS if axes and not axes & done else ():
            most = max(np.size(x) * factor ** sum(own == name for own, _ in axes) for name, x in large.items())
            if most <= _MOST_ELEMENTS:
                if accepts(net, grown := _repeated(large, axes, factor), 8 * _MOST_ELEMENTS):
                    large, done = grown, done | axes
                break
    drawn = {name: rng.choice(x.ravel(), x.shape) for name, x in large.items() if is_float(x) and x.size > 1}
    return large | drawn if accepts(net, large | drawn) else large


def emptied(net, inputs):
    found = (_repeated(inputs, axes, 0) for axes in _groups_of_axes(inputs) if axes)
    return list(itertools.islice((each for each in found if accepts(net, each)), 2))


def with_non_finite(inputs, rng):
    """For each input of floats in turn, so that one NaN does not hide the others."""
    for name, x in inputs.items():
        if is_float(x) and x.size > 3:
            odd = x.copy()
            odd.flat[rng.choice(x.size, 3, replace=False)] = np.nan, np.inf, -np.inf
            yield inputs | {name: odd}
