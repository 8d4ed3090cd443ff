"""The few loops that carry a value from one step to the next, and so are no map."""

import ctypes
import functools

import numpy as np

from operators.optim import counters
from workspace.compiler.cpu.compiling import address_of
from workspace.compiler.cpu.launch import REFUSAL, Kernel, Launch
from workspace.compiler.cpu.llvm import Pointer, Value, Variable, as_long_as, least, loop, most, when
from workspace.compiler.ir.loops import Named
from workspace.compiler.ir.sizes import Dim, hint
from workspace.compiler.kernels.functions import FUNCTIONS


def offsets(dtype: str, words: Value, first: Value, last: Value, scratch: Value) -> None:
    """Where each segment starts, and the last one ends. It refuses lengths that do not cut `total` items."""
    out, lengths, count, total, refusal, code = (Pointer.at(words)[i] for i in range(6))
    starts, reached, is_bad = Pointer.at(out), Variable(0), Variable(total < 0)
    starts[0] = 0
    for i in loop(0, count):
        length = Pointer.at(lengths, dtype)[i].to(np.int64)
        is_bad.value |= (length < 0) | (length > total)
        reached.value += length
        starts[i + 1] = least(most(reached.value, 0), total)  # other checks may use them before the run is refused
    with when(is_bad.value | (reached.value != total)):
        Pointer.at(refusal).store_atomic(code)


def segment_ids(words: Value, first: Value, last: Value, scratch: Value) -> None:
    out, starts = Pointer.at(Pointer.at(words)[0], np.int32), Pointer.at(Pointer.at(words)[1])
    for segment in loop(first, last):
        for j in loop(starts[segment], starts[segment + 1]):
            out[j] = segment


def running(function: str, dtype: str, words: Value, first: Value, last: Value, scratch: Value) -> None:
    """Along the middle axis of [outer, count, inner]. An item is one line."""
    out, source, count, inner = (Pointer.at(words)[i] for i in range(4))
    for line in loop(first, last):
        start = line // inner * inner * count + line % inner
        totals, terms = Pointer.at(out, dtype) + start, Pointer.at(source, dtype) + start
        total = Variable(terms[0])
        totals[0] = total.value
        for at in loop(inner, count * inner, inner):
            total.value = totals[at] = FUNCTIONS[function](total.value, terms[at])


def largest(dtype: str, words: Value, first: Value, last: Value, scratch: Value) -> None:
    """The places of each row's k largest, from the largest down. The earlier of equals wins, and NaN beats all.

    Elements below their row's floor are passed over.
    """
    out, source, floors, width, k = (Pointer.at(words)[i] for i in range(5))
    best = Pointer.at(scratch, dtype)
    for row in loop(first, last):
        places, values = Pointer.at(out) + row * k, Pointer.at(source, dtype) + row * width
        floor, held = Pointer.at(floors, dtype)[row], Variable(0)
        for j in loop(0, width):
            with when(~((x := values[j]) < floor)):
                slot = Variable(held.value)

                def rises(x: Value = x, slot: Variable = slot) -> Value:
                    above = best[most(slot.value - 1, 0)]
                    return (slot.value > 0) & ~(x <= above) & (above == above)

                with when((held.value < k) | rises()):
                    slot.value, held.value = least(held.value, k - 1), least(held.value + 1, k)
                    with as_long_as(rises):
                        at = slot.value
                        best[at], places[at], slot.value = best[at - 1], places[at - 1], at - 1
                    best[slot.value], places[slot.value] = x, j


def _count_in(counter: Value) -> None:
    Pointer.at(counter).add_atomic(1)


def increment(words: Value, first: Value, last: Value, scratch: Value) -> None:
    _count_in(Pointer.at(words)[0])


@functools.cache
def _count_atomically_everywhere() -> None:
    """A kernel cannot take a counter's mutex, so from here on those who do must count atomically too."""
    count = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(address_of(_count_in))
    counters.increment = lambda counter: count(counter.ctypes.data)


def launch_named(work: Named) -> Launch:
    name, source = work.call.kernel, work.inputs[0]
    count: Dim = 1
    if name == "offsets":
        kernel = Kernel(offsets, (source.dtype.char,))
        words = [work.out, source, source.size, *work.call.numbers, REFUSAL, work.origin + 1]
    elif name == "segment_ids":
        kernel, words, count = Kernel(segment_ids), [work.out, source], source.size - 1
    elif name == "increment":
        _count_atomically_everywhere()
        kernel, words = Kernel(increment), [work.out]
    else:
        words, count = [work.out, *work.inputs, *work.call.numbers], source.size // work.call.numbers[0]
        settings = (source.dtype.char,) if name == "largest" else (name.removeprefix("running_"), source.dtype.char)
        kernel = Kernel(largest if name == "largest" else running, settings)
    return Launch(name, work, kernel, words, count, hint(source.size + work.out.size) / 2, work.reads(), work.writes())
