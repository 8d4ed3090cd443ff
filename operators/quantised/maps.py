"""Caffe2's Int8 operators that compute on the values of their codes, and round the result again."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import AnyReal
from operators.core.checks import require
from operators.core.int8 import QuantisedTensor
from operators.math.functions import sigmoid
from operators.nn.softmax import softmax
from operators.quantised.grids import Output, codes_of, int8_operator
from operators.vision.pooling import average_pools
from operators.vision.regions import SampledBins, roi_align
from operators.vision.window import Window

_IN_PLACE: dict[str, Any] = {"in_place": [(0, 0)], "ignores": ("order",)}


def _checked(x: Any) -> QuantisedTensor:
    codes_of(x)
    return x


def _declare(relu: bool) -> None:
    def total(first: Any, *others: Any, output: Output) -> QuantisedTensor:
        parts = [_checked(x) for x in (first, *others)]
        for x in others:
            require(x.shape == first.shape, f"has shape {list(x.shape)}, but must have {list(first.shape)}", x)
        return output.of(functools.reduce(np.add, (x.values() for x in parts)), relu=relu)

    def add(a: Any, b: Any, *, output: Output) -> QuantisedTensor:
        return total(a, b, output=output)

    def average_pool(x: Any, *, window: Window, count_include_pad: bool | None = None, output: Output) -> Any:
        counts_padding = output.counts_padding(count_include_pad)
        means = average_pools[0](_checked(x).steps(), window=window, count_include_pad=counts_padding)
        return output.of(means, x.grid.scale, relu)

    suffix, words = "Relu" * relu, " and Relu" * relu
    total.__doc__, add.__doc__ = f"Sum{words} of Int8 tensors.", f"Add{words} of two Int8 tensors of one shape."
    average_pool.__doc__ = f"AveragePool{words} of an Int8 tensor. Padding counts, unless the engine is DNNLOWP."
    for name, kernel in ("Sum", total), ("Add", add):
        int8_operator(name + suffix, in_place=[(0, 0), (1, 0)], ignores=("order",))(kernel)
    int8_operator("AveragePool" + suffix)(average_pool)


_declare(relu=False)
_declare(relu=True)


@int8_operator("LeakyRelu", **_IN_PLACE)
def leaky_relu(x: Any, *, alpha: float = 0.01, output: Output) -> QuantisedTensor:
    """LeakyRelu of an Int8 tensor."""
    steps = _checked(x).steps()
    return output.of(np.where(steps < 0, alpha * steps, steps), x.grid.scale)


@int8_operator("Sigmoid", **_IN_PLACE)
def int8_sigmoid(x: Any, *, output: Output) -> QuantisedTensor:
    """Sigmoid of an Int8 tensor."""
    return output.of(sigmoid(_checked(x).values()))


@int8_operator("Softmax", **_IN_PLACE)
def int8_softmax(x: Any, *, axis: int = 1, output: Output) -> QuantisedTensor:
    """Softmax of an Int8 tensor."""
    return output.of(softmax(_checked(x).values(), axis=axis))


@dataclass(frozen=True)
class _Bins(SampledBins):
    order: str = "NHWC"


@int8_operator("RoIAlign")
def int8_roi_align(x: Any, rois: AnyReal, *, bins: _Bins, output: Output) -> QuantisedTensor:
    """RoIAlign of an Int8 tensor."""
    return output.of(roi_align(_checked(x).steps(), rois.astype(np.float32, copy=False), bins=bins), x.grid.scale)
