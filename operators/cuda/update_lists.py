"""Updates a whole list of one GPU's arrays, many of them in each launch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from operators.core.arrays import namespace
from operators.core.types import Array
from operators.cuda import dense
from operators.cuda.launcher import Job

_KERNELS = {"adagrad": dense.adagrad, "adam": dense.adam, "momentum": dense.momentum, "rmsprop": dense.rmsprop}


def update(rule: str, arrays: Mapping[str, Sequence[Array]], numbers: Mapping[str, Any]) -> None:
    """Takes what `workspace.compiler.update_lists.update` takes, on the current device."""
    kernel, params = _KERNELS[rule], arrays["param"]
    cupy, sizes = namespace(params[0]), [param.size for param in params]
    given = {**numbers, **arrays, "count": sizes, "fault": cupy.zeros(1, np.int64), "rate": cupy.ones(1, np.float32)}
    values = (given.get(field.name) for field in kernel.fields)
    columns = [value if isinstance(value, list) else [value] * len(params) for value in values]
    for launch in kernel.prepare([Job(size, row) for size, row in zip(sizes, zip(*columns))]):
        launch.run()
