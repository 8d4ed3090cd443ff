"""What the operators on counters, queues and other objects in blobs have in common."""

from typing import Any, TypeVar

from operators.core.arrays import describe, is_array, to_host
from operators.core.checks import require
from operators.cuda.runtime import copy_to, gpu_holding

Handle = TypeVar("Handle")

ON_HOST: dict[str, Any] = {"host_only": True, "effects": True}
ANSWERS_ON_HOST: dict[str, Any] = {**ON_HOST, "host_outputs": (0,)}


def expect(value: object, kind: type[Handle], maker: str) -> Handle:
    require(isinstance(value, kind), f"is {describe(value)}, but must be made by {maker}", value)
    return value  # type: ignore[return-value]


def kept(value: Any) -> Any:
    """A value that outlasts the next write to its blob."""
    return copy_to(value, gpu_holding(value)) if is_array(value) else value


def is_true(condition: Any, name: str) -> bool:
    require(
        is_array(condition) and condition.dtype == bool and condition.size == 1,
        f"the condition '{name}' is {describe(condition)}, but must be one bool",
    )
    return bool(to_host(condition).item())
