"""Splits nested dicts and lists into JSON and numeric arrays, and joins them again."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from operators.core.arrays import is_array
from operators.core.types import Array
from operators.cuda.runtime import brought_to, gpu_holding

PREFIX = "!!state/"


def split(tree: Any, arrays: dict[str, Array]) -> Any:
    """Something that JSON can hold. The arrays that it refers to are added to `arrays`."""
    if isinstance(tree, dict):
        return {"dict": {key: split(value, arrays) for key, value in tree.items()}}
    if isinstance(tree, (list, tuple)):
        return [split(item, arrays) for item in tree]
    if isinstance(tree, bytes):
        return {"bytes": split(np.frombuffer(tree, np.uint8), arrays)}
    if not is_array(tree):
        return tree.item() if isinstance(tree, np.generic) else tree
    if tree.dtype.kind == "O":
        ends = np.cumsum([len(text) for text in tree.flat], dtype=np.int64).reshape(tree.shape)
        return {"strings": split([b"".join(tree.flat), ends], arrays)}
    name = f"{PREFIX}{len(arrays)}"
    arrays[name] = tree
    return {"array": [name, gpu_holding(tree)]}


def _strings(joined: bytes, ends: Array) -> Array:
    edges = [0, *ends.ravel().tolist()]
    return np.array([joined[start:end] for start, end in itertools.pairwise(edges)], object).reshape(ends.shape)


def join(tree: Any, read: Callable[[str], Array], gpus: Callable[[int], bool]) -> Any:
    """The reverse of `split`. An array goes back to its GPU if `gpus` allows that one."""
    if isinstance(tree, list):
        return [join(item, read, gpus) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((kind, content),) = tree.items()
    if kind == "dict":
        return {key: join(value, read, gpus) for key, value in content.items()}
    if kind == "array":
        name, gpu = content
        return brought_to(read(name), gpu if gpu is not None and gpus(gpu) else None)
    parts = join(content, read, gpus)
    return parts.tobytes() if kind == "bytes" else _strings(*parts)
