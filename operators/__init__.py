"""The operator library, and what it takes to add to it: see docs/new-operators.md."""

import _netbuilder_guard  # noqa: F401
from operators.core.context import Context
from operators.core.errors import BadInput, NetError, NetWarning
from operators.core.gradient import Gradient, GradientSlice
from operators.core.registry import MANY, Operator, catalogue, operator
from operators.core.types import Alike, AnyReal, Array, Floats, Index, Ints, Mask, Number, Rate, Real, Strings, Text

__all__ = [
    "MANY",
    "Alike",
    "AnyReal",
    "Array",
    "BadInput",
    "Context",
    "Floats",
    "Gradient",
    "GradientSlice",
    "Index",
    "Ints",
    "Mask",
    "NetError",
    "NetWarning",
    "Number",
    "Operator",
    "Rate",
    "Real",
    "Strings",
    "Text",
    "catalogue",
    "operator",
]
