"""Bad ids that a GPU has found, and that the host has yet to hear of.

A failed check sets its device's flag, after which every tuned kernel there does nothing. The host looks at the flags
when it has to wait for the device anyway, and raises the error that the reference kernel would have.
"""

import functools
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.core import checks
from operators.core.arrays import placeholder
from operators.core.errors import OperatorError
from operators.core.types import Shape
from operators.cuda.checks import Finding
from operators.cuda.runtime import brought_to, copy_into
from workspace.graph.nodes import Node

_MOST_UNREAD = 4096  # nets that are run once and never read would otherwise pile up


class Site(NamedTuple):
    """One check of one operator."""

    report: Any
    node: Node
    inputs: Sequence[tuple[Shape, np.dtype[Any]]]
    subject: int
    of: str

    def error(self) -> OperatorError | None:
        """What the check has found since this was last asked."""
        with self.report.device:
            finding, position, value, limit = self.report.tolist()
            self.report.fill(0)
        if finding == Finding.NOTHING:
            return None
        values = [placeholder(*described) for described in self.inputs]
        subject = values[self.subject]
        if finding == Finding.BAD_INDEX:
            return self.node.error(checks.bad_index(subject, position, value, limit, self.of), values)
        if finding == Finding.NEGATIVE_LENGTH:
            return self.node.error(checks.negative_length(subject, position, value), values)
        return self.node.error(checks.wrong_total(subject, value % 2**64, limit, self.of), values)


unread: dict[int, Site] = {}  # in the order in which they first ran, by the address of their report
_flagged: dict[int, Any] = {}  # the flags that may be set, by GPU
_shared: set[int] = set()  # the GPUs whose flags agree
_lock = threading.RLock()


@functools.cache
def _flag(cupy: Any, gpu: int) -> Any:
    with cupy.cuda.Device(gpu):
        return cupy.zeros(1, np.int64)


def flag_of(gpu: int) -> Any:
    with _lock:
        return _flag(sys.modules["cupy"], gpu)


def expect(sites: Mapping[int, Site], gpu: int, *, spreads: bool) -> None:
    """Notes checks that have been queued. If their results may reach other GPUs, a fault `spreads`."""
    with _lock:
        unread.update(sites)
        _flagged[gpu] = flag_of(gpu)
        if spreads:
            _shared.clear()
    if len(unread) > _MOST_UNREAD:
        raise_any()


def share(gpus: Sequence[int]) -> None:
    """Makes a fault on any of these GPUs stop them all, so that replicas stay alike. The host does not wait."""
    with _lock:
        if not unread or _shared.issuperset(gpus):
            return
        _flagged.update({gpu: flag_of(gpu) for gpu in gpus})
        home, *others = (_flagged[gpu] for gpu in gpus)
        with home.device:
            for flag in others:
                home |= brought_to(flag, gpus[0])
        for flag in others:
            copy_into(flag, home)
        _shared.update(gpus)


def _take(flag: Any) -> bool:
    with flag.device:
        is_set = bool(flag.item())
        if is_set:
            flag.fill(0)
    return is_set


def raise_any() -> None:
    """Waits for the checks that have been queued, and raises the error of the first that failed."""
    if not unread:
        return
    with _lock:
        sites, flags = list(unread.values()), list(_flagged.values())
        unread.clear()
        _flagged.clear()
        errors = [site.error() for site in sites] if sum(map(_take, flags)) else []
    if first := next(filter(None, errors), None):
        raise first from None
