"""Operators for looking into a running net: printing, timing, and failing on purpose."""

import os
import sys
import time
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Real, operator
from operators.core.arrays import describe, is_array, placeholder
from operators.core.checks import require
from operators.core.registry import same_position
from operators.runtime.handles import ANSWERS_ON_HOST, ON_HOST, expect

_DEFAULT_LIMIT = 1000


def _log(line: str, suffix: str, context: Context) -> None:
    """Adds a line to a file in the root folder that is named after the input. The first run empties the file."""
    name = context.inputs[0].replace("/", "_").replace("\\", "_")
    path = os.path.join(context.workspace.root_folder, name + suffix)
    try:
        with open(path, "a" if context.state.get("logging") else "w", encoding="utf-8") as file:
            file.write(line + "\n")
    except OSError as error:
        raise BadInput(f"cannot write '{path}': {error.strerror}") from None
    context.state["logging"] = True


def _shown(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    return f"{item:g}" if isinstance(item, float) else str(item)


@operator("Print", outputs=0, **ON_HOST)
def print_(value: Any, *, context: Context, to_file: bool = False, limit: int = 0, every_n: int = 1) -> None:
    """Writes a blob's shape and first values to standard error, or to `<blob>.log` in the root folder."""
    require(every_n > 0, f"every_n is {every_n}, but must be positive")
    runs = context.state["runs"] = context.state.get("runs", 0) + 1
    if (runs - 1) % every_n:
        return
    line = f"Blob {context.inputs[0]} is {describe(value)}"
    if is_array(value):
        kind = {"float32": "float", "float64": "double", "object": "string"}.get(value.dtype.name, value.dtype.name)
        dims = "".join(f"{size}," for size in value.shape)
        items = ",".join(map(_shown, value.ravel()[: limit if limit > 0 else _DEFAULT_LIMIT].tolist()))
        line = f"Tensor {context.inputs[0]} of type {kind}. Dims: ({dims}): {items}"
    if to_file:
        _log(line, ".log", context)
    else:
        print(line, file=sys.stderr)


@operator("Summarize", outputs=(0, 1), shape=lambda x, **_: placeholder((4,), x.dtype), effects=True)
def summarize(x: Real, *, context: Context, to_file: bool = False) -> Array:
    """The minimum, maximum, mean and sample standard deviation. `to_file` adds them to `<blob>.summary`."""
    require(x.size, "is empty, so it has no statistics", x)
    wide = x.astype(np.float64)
    deviation = wide.std(ddof=1 if x.size > 1 else 0)
    summary = np.stack([wide.min(), wide.max(), wide.mean(), deviation]).astype(x.dtype)
    if to_file:
        _log(" ".join(map(_shown, summary.tolist())), ".summary", context)
    return summary


class Timer:
    def __init__(self, name: str) -> None:
        self.name = name
        self.began: int | None = time.perf_counter_ns()


def _elapsed(value: object, stop: bool) -> Array:
    timer = expect(value, Timer, "TimerBegin")
    if timer.began is None:
        raise BadInput("has been stopped already", timer)
    nanoseconds = time.perf_counter_ns() - timer.began
    timer.began = None if stop else timer.began
    return np.array(nanoseconds, np.int64)


@operator("TimerBegin", **ON_HOST)
def timer_begin(*, context: Context, counter_name: str = "") -> Timer:
    """Starts a timer."""
    return Timer(counter_name or context.outputs[0])


@operator("TimerGet", **ANSWERS_ON_HOST)
def timer_get(timer: object) -> Array:
    """The nanoseconds since a timer started."""
    return _elapsed(timer, stop=False)


@operator("TimerGetAndEnd", **ANSWERS_ON_HOST)
def timer_get_and_end(timer: object) -> Array:
    """Stops a timer, and gives its nanoseconds."""
    return _elapsed(timer, stop=True).reshape(1)


@operator("TimerEnd", outputs=0, **ON_HOST)
def timer_end(timer: object) -> None:
    """Stops a timer."""
    _elapsed(timer, stop=True)


@operator("WallClockTime", **ANSWERS_ON_HOST)
def wall_clock_time() -> Array:
    """The nanoseconds since 1970 began."""
    return np.array(time.time_ns(), np.int64)


@operator("GetAllBlobNames", **ANSWERS_ON_HOST)
def get_all_blob_names(*, context: Context, include_shared: bool = True) -> Array:
    """The names of the workspace's blobs, with or without those of its parent."""
    return np.array([name.encode() for name in context.workspace.blob_names(include_shared)], object)


@operator("FeedBlob", **ON_HOST)
def feed_blob(*, value: bytes) -> bytes:
    """Puts a string into a blob."""
    return value


@operator("Free", outputs="tensors...", in_place=same_position, any_device=True, effects=True)
def free(first: object, *rest: object, context: Context) -> tuple[None, ...]:
    """Empties blobs, which releases their memory."""
    require(context.inputs == context.outputs, "its outputs must be its inputs")
    for name in context.outputs:
        context.workspace.store(name, None)
    return (None,) * len(context.outputs)


def _declare_failure(name: str) -> None:
    @operator(name, outputs=0, **ON_HOST)
    def fail(*, message: str = "it fails on purpose") -> None:
        """Always fails, with `message`."""
        raise BadInput(message)


for _name in ("Fail", "ThrowException", "ThrowChildThreadException"):
    _declare_failure(_name)
