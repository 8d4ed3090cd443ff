"""Step counters and learning rates, so that a whole training step can be one native call."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from operators.core.arrays import host_number, is_on_gpu
from operators.core.errors import BadInput
from operators.optim.counters import advance, count_in
from operators.optim.policies import curve_of
from operators.optim.rates import rate_at
from workspace.compiler.ir.declined import NotYetComputed, need
from workspace.compiler.ir.graph import Call, Node
from workspace.compiler.trace.recorder import Recorder, traces
from workspace.compiler.trace.tensor import Tensor

_FAR_FROM_OVERFLOW = 1 << 62
_RATES = 256  # worked out at a time
_SPARE_RATES = 128  # another thread may move the counter on between the refill and the look-up


class Unseen:
    """An input that is no tensor. Only a primitive can look inside."""

    def __init__(self, value: Any) -> None:
        self.value, self.is_understood = value, False


@traces(is_on_gpu)
def _(xp: Recorder, x: Tensor) -> bool:
    return xp.on_gpu


@traces(host_number)
def _(xp: Recorder, x: Tensor) -> Tensor:
    return xp.tensor(x.reshape(()).astype(np.float64 if x.dtype.kind == "f" else np.int64).node, weak=True)


def _start_of(xp: Recorder, counter: Tensor) -> tuple[Node, int]:
    """The input that it began as, which is checked, and how often it has been advanced since."""
    need(counter.dtype in (np.int64, np.int32) and counter.size == 1, "it refuses its input")
    node, steps = counter.node.behind_reshapes(), 0
    while node.op in ("call", "map") and node.detail in (Call("increment", in_place=True), "cast"):
        node, steps = node.operands[0].behind_reshapes(), steps + (node.op == "call")
    if node not in xp.actual or node.dtype != counter.dtype:
        raise NotYetComputed("it checks a value that it has computed")
    xp.check((xp.tensor(node).astype(np.uint64) < _FAR_FROM_OVERFLOW).node)
    return node, steps


@traces(count_in)
def _count(xp: Recorder, counter: Tensor, least: int = 0) -> Tensor:
    start, steps = _start_of(xp, counter)
    if steps < least:
        xp.check((xp.tensor(start) >= least - steps).node)
    return xp.tensor(counter.reshape(()).astype(np.int64).node, weak=True)


@traces(advance)
def _(xp: Recorder, counter: Tensor, *mutexes: Any) -> Tensor:
    for mutex in mutexes:
        need(
            isinstance(mutex, Unseen) and isinstance(mutex.value, contextlib.AbstractContextManager), "it has no mutex"
        )
        mutex.is_understood = True
    need(counter.dtype == np.int64, "it counts in an int32")
    _start_of(xp, counter)
    if counter.node.behind_reshapes() not in xp.updatable:
        raise NotYetComputed("it counts in a copy")
    node = xp.graph.fresh("call", [counter.node], counter.shape, np.int64, Call("increment", in_place=True))
    xp.effects[node] = None
    counter.assign(node)
    return counter


class _Rates:
    """A policy is any Python function, so its values for the coming steps are listed ahead."""

    def __init__(self, curve: Callable[[int], float], blob: Any, ahead: int) -> None:
        self._curve, self._blob, self._ahead = curve, blob, ahead
        self.first, self.table = np.zeros((), np.int64), np.zeros(_RATES + _SPARE_RATES, np.float32)
        self._covered = range(0)

    def __call__(self) -> bool:
        if (now := self._blob.read().item() + self._ahead) in self._covered:
            return True
        rates: list[float] = []
        with contextlib.suppress(BadInput, ArithmeticError):  # the reference kernel reports it, once that step comes
            rates.extend(map(self._curve, range(now, now + len(self.table)) if 0 <= now < _FAR_FROM_OVERFLOW else ()))
        self._covered = range(0)
        with np.errstate(all="ignore"):
            self.first[...], self.table[: len(rates)] = now if rates else 0, rates
        self._covered = range(now, now + min(len(rates), _RATES))
        return bool(rates)


@traces(rate_at)
def _(xp: Recorder, counter: Tensor, policy: str, arguments: Mapping[str, Any], context: Any) -> Tensor:
    (start, ahead), curve = _start_of(xp, counter), curve_of(policy, arguments)
    xp.hooks[rates := _Rates(lambda step: arguments["base_lr"] * curve(step), start.detail, ahead)] = None
    first, table = map(xp.array_input, (rates.first, rates.table))
    position = _count(xp, counter) - xp.tensor(first)
    return xp.tensor(xp.graph.node("pick", [table, position.node], (), np.float32, (None,)))
