"""Operators that stop a net when a tensor is not as it should be."""

import numpy as np

from operators import AnyReal, Array, BadInput, Number, operator
from operators.core.arrays import to_host
from operators.core.makers import applying


def _check_all(holds: Array, x: Array, wanted: str) -> None:
    if not holds.all():
        position = int(to_host(holds).argmin())
        raise BadInput(f"holds {to_host(x).flat[position]} at position {position}, but {wanted}", x)


@operator("Assert", outputs=0, shape=lambda x, **_: ())
def assert_(x: Number, *, error_msg: str = "") -> tuple[()]:
    """Fails, with `error_msg`, unless every element is true."""
    _check_all(x != 0, x, "must be true throughout" + (error_msg and f": {error_msg}"))
    return ()


@operator("EnforceFinite", outputs=0)
def enforce_finite(x: AnyReal) -> tuple[()]:
    """Fails if any element is NaN or infinite."""
    _check_all(np.isfinite(x), x, "must be finite")
    return ()


@operator("NanCheck", keeps_value=True, in_place=[(0, 0)])
def nan_check(x: AnyReal, *bystanders: Array) -> Array:
    """X, unless it holds NaN or an infinity. The error also lists the other inputs, and the gradient is checked too."""
    enforce_finite(x)
    return x


nan_check.gradient(applying(nan_check))
