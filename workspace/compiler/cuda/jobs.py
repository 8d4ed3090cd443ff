"""A job is the body of a device function, with the words that it reads. One launch does many jobs side by side.

The body sees its words as `w`, its own number among the job's `threads` as `thread`, and the run's words as `run`.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from operators.core.gpu_kernels import BLOCK
from workspace.compiler.ir.loops import Buffer, Work
from workspace.compiler.ir.sizes import Dim, hint
from workspace.devices.faults import ORIGIN_BITS

MOST_BLOCKS = 4096  # of one job: enough to fill a card, and threads stride over the rest

RUN_WORDS = f"""
struct Run {{ const u64* fault; u64* refusal; u64 ticket; }};
__device__ void refuse(const Run& run, i64 origin) {{ atomicMin(run.refusal, run.ticket << {ORIGIN_BITS} | origin); }}
#define EACH(i, count, lanes) for (i64 i = thread / (lanes); i < (count); i += threads / (lanes))
#define LANES_MASK(lanes) (unsigned((1ull << (lanes)) - 1) << (threadIdx.x & 31 & -(lanes)))
"""


class Gate(enum.Enum):
    """When a job does nothing."""

    NEVER = "false"
    AFTER_A_FAULT = "~*run.fault"
    UNLESS_THIS_RUN_FAILED = f"*run.fault >> {ORIGIN_BITS} != run.ticket"


@dataclass(eq=False)
class Job:
    """A word is a whole number, a size, or the address of a buffer. No result depends on the number of `threads`."""

    name: str
    work: Work
    body: str
    words: Sequence[Any]
    threads: Dim
    reads: Sequence[Buffer]
    writes: Sequence[Buffer]

    def __post_init__(self) -> None:
        self.once = self.work.once
        self.gate = Gate.NEVER if self.once or self.work.checks else Gate.AFTER_A_FAULT

    @property
    def text(self) -> str:
        return f"if ({self.gate.value}) return;\n{self.body}"

    @property
    def blocks(self) -> int:
        most = 1 if self.gate is Gate.UNLESS_THIS_RUN_FAILED else MOST_BLOCKS
        return min(max(-(-hint(self.threads) // BLOCK), 1), most)
