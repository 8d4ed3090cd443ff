"""The debugging switch that stops a net at its first NaN or infinity."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from operators.core.arrays import is_array, to_host
from workspace.blob import Blob
from workspace.graph.nodes import Node

is_on = os.environ.get("NETBUILDER_STOP_AT_NAN", "") not in ("", "0")
_allows_infinity = False


@contextmanager
def stop_at_nan(allow_infinity: bool = False) -> Iterator[None]:
    """Inside the block, the first operator that reads or makes a NaN or an infinity raises an error.

    Every net runs in the interpreter meanwhile, in all threads. NETBUILDER_STOP_AT_NAN=1 does this for a whole script.
    """
    global is_on, _allows_infinity
    before = is_on, _allows_infinity
    is_on, _allows_infinity = True, allow_infinity
    try:
        yield
    finally:
        is_on, _allows_infinity = before


def _finding(value: Any) -> str | None:
    if not is_array(value) or value.dtype.kind != "f":
        return None
    array = to_host(value)
    bad = np.isnan(array) if _allows_infinity else ~np.isfinite(array)
    if not bad.any():
        return None
    first = int(np.argmax(bad))
    position = f" at {list(map(int, np.unravel_index(first, array.shape)))}" if array.ndim else ""
    return f"{array.flat[first]}{position} ({np.count_nonzero(bad)} of its {array.size} values are like that)"


def check(node: Node, blobs: Sequence[Blob], reads: Sequence[Blob], wording: str) -> None:
    """`wording` makes the complaint from a blob's `name` and what was `found` in it."""
    for blob in blobs:
        if found := _finding(blob.read()):
            raise node.error(wording.format(name=blob.name, found=found), [each.read() for each in reads])
