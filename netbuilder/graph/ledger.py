"""What optimizers note about a net that they add to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from operators.proto.caffe2_pb2 import DeviceOption


@dataclass(frozen=True)
class Facts:
    """What is known of a parameter while the nets are being built."""

    device: DeviceOption | None = None
    shape: tuple[int, ...] | None = None
    dtype: np.dtype[Any] | None = None


@dataclass
class Ledger:
    """Each net has one, shared by all the optimizers that add to it."""

    # Of an init net
    facts: dict[str, Facts] = field(default_factory=dict)
    state: dict[str, None] = field(default_factory=dict)  # in the order of creation
    optional_state: set[str] = field(default_factory=set)  # which a checkpoint may lack
    originals: dict[str, str] = field(default_factory=dict)  # of parameters that a checkpoint may hold as one
    named_constants: dict[str, float] = field(default_factory=dict)
    # Of a train net: who has been applied to a parameter and its gradient, and whether only to the gradient
    applied: dict[tuple[str, str, bool], str] = field(default_factory=dict)
    accumulated_runs: int | None = None  # between two updates
    accumulated_parts: dict[str, list[Any]] = field(default_factory=dict)  # of a table's gradient, read in its place
