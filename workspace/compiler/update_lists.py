"""Updates a whole list of host arrays in one native call.

A rule is traced into one flat loop, which serves every length. A table of its launches is kept for each list of sizes,
so that a step only fills in the addresses.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.core.types import Array
from operators.optim.list_rules import RULES
from workspace.compiler.cpu import pool
from workspace.compiler.cpu.headers import addresses_of, are_plain
from workspace.compiler.cpu.launch import Launch
from workspace.compiler.ir.graph import Node
from workspace.compiler.ir.loops import Affine, Buffer, Nest, Var
from workspace.compiler.ir.sizes import Facts, Size
from workspace.compiler.kernels.nests import launch_nest
from workspace.compiler.plan.indexing import Indexer, Layout
from workspace.compiler.program import Table
from workspace.compiler.trace import arithmetic  # noqa: F401  it declares its rules
from workspace.compiler.trace.recorder import Recorder

__all__ = ["are_plain", "update"]

_TRACED_LENGTH = 1 << 16
_DOUBLE = np.dtype(np.float64)
_KEPT_LISTS = 256


class Form(NamedTuple):
    """The rule's arguments by name. A 0 or a 1 for the whole list is `fixed`, since a rule may branch on it."""

    rule: str
    tensors: tuple[str, ...]
    numbers: tuple[str, ...]
    fixed: tuple[tuple[str, float], ...]


@functools.cache
def traced(form: Form, dtype: np.dtype[Any]) -> Nest:
    """A buffer's `home` is its column: one for each of the tensors, and then one for a row of the numbers."""
    xp, layouts, given = Recorder(Facts(), has_halves=False), dict[Node, Layout](), dict[str, Any](form.fixed)
    length, row = xp.facts.symbol("length", _TRACED_LENGTH), Buffer(len(form.numbers), _DOUBLE, len(form.tensors))
    for column, name in enumerate(form.tensors):
        given[name] = xp.tensor(node := xp.graph.fresh("input", (), (length,), dtype))
        layouts[node] = Layout.in_order(Buffer(length, dtype, column), node.shape)
    for place, name in enumerate(form.numbers):
        given[name] = xp.tensor(node := xp.graph.fresh("input", (), (), _DOUBLE), weak=True)
        given[name].usually, layouts[node] = True, Layout(row, (), place)
    indexer, index = Indexer(layouts), (Affine.of(element := Var(length)),)
    results = RULES[form.rule](**given)
    stores = [(layouts[given[name].node].at(index), indexer.at(xp.lift(x).node, index)) for name, x in results.items()]
    return Nest([element], [*stores])


@functools.cache
def _launch_of(form: Form, dtype: np.dtype[Any]) -> Launch:
    return launch_nest(traced(form, dtype))


def word_at(word: Any, sizes: Sequence[int], position: int) -> Any:
    """A word of the traced rule, for one position. A buffer's `home` is then the place of its address."""
    if isinstance(word, Buffer):
        return Buffer(sizes[position], word.dtype, word.home * len(sizes) + position)
    return sizes[position] if isinstance(word, Size) else word


def _new_table(form: Form, sizes: Sequence[int], itemsizes: Sequence[int], threads: int) -> Table:
    """It is filled with the addresses of one column after another."""
    by_itemsize = {itemsize: _launch_of(form, np.dtype(f"f{itemsize}")) for itemsize in set(itemsizes)}

    def launch_at(position: int) -> Launch:
        first, size = by_itemsize[itemsizes[position]], sizes[position]
        words, time = [word_at(word, sizes, position) for word in first.words], first.time * size / _TRACED_LENGTH
        return dataclasses.replace(first, words=words, count=size, time=time, reads=(), writes=(), slices={})

    return Table(list(map(launch_at, range(len(sizes)))), threads, lambda buffer: buffer.home, rounds=1)


@functools.lru_cache(_KEPT_LISTS)
def _idle_tables(*_: object) -> list[Table]:
    return []


def described(rule: str, arrays: Mapping[str, Sequence[Array]], numbers: Mapping[str, Any]) -> tuple[Form, Array]:
    """With a row of the numbers for each position."""
    fixed = {name: float(x) for name, x in numbers.items() if not isinstance(x, list) and x in (0, 1)}
    form = Form(rule, tuple(arrays), tuple(name for name in numbers if name not in fixed), tuple(fixed.items()))
    rows = np.empty((len(arrays["param"]), len(form.numbers)))
    for place, name in enumerate(form.numbers):
        rows[:, place] = numbers[name]
    return form, rows


def update(rule: str, arrays: Mapping[str, Sequence[Array]], numbers: Mapping[str, Any]) -> None:
    """Both mappings are keyed by the names of the rule's arguments. A number may be a list, with one for each position.

    There is at least one parameter. The arrays at one position are contiguous, and alike in size and dtype.
    """
    params = arrays["param"]
    form, rows = described(rule, arrays, numbers)
    key = form, tuple([x.size for x in params]), tuple([x.itemsize for x in params]), pool.resize()
    idle = _idle_tables(*key)
    try:
        table = idle.pop()  # so that two threads never fill one table
    except IndexError:
        table = _new_table(*key)
    row_addresses = rows.ctypes.data + rows.strides[0] * np.arange(len(params))
    table.fill(np.concatenate([addresses_of(list(arrays.values())), row_addresses]))
    table.run()
    idle.append(table)
