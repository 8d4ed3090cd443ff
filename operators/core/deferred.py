"""Tensors that a compiled net does not write out unless someone reads them."""

import abc
from typing import Any

import numpy as np

from operators.core.types import Array, Shape


class Deferred(abc.ABC):
    """It owns all the memory that it needs, so later writes to other blobs do not change it."""

    shape: Shape
    dtype: np.dtype[Any]

    @abc.abstractmethod
    def compute(self) -> Array:
        """A new array with the value that the interpreter would have written."""
