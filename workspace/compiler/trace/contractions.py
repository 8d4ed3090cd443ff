"""Einstein's sums on stand-ins, as products of two factors at a time."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.core.primitives import matmul
from operators.interchange.products import contract
from workspace.compiler.ir.declined import fit
from workspace.compiler.ir.graph import Along
from workspace.compiler.ir.sizes import Dim
from workspace.compiler.trace.recorder import Recorder, traces


class _Factor(NamedTuple):
    letters: str  # all different
    x: Any

    def in_groups(self, sizes: Mapping[str, Dim], *groups: str) -> Any:
        """With one axis for each group of letters. Those in no group are summed."""
        wanted = "".join(groups)
        x = self.x.transpose([*map(self.letters.index, wanted + _among(self.letters, set(self.letters) - set(wanted)))])
        x = x.sum(tuple(range(len(wanted), x.ndim)), x.dtype)
        return x.reshape([math.prod(map(sizes.__getitem__, group)) for group in groups])


def _among(letters: str, chosen: Iterable[str]) -> str:
    return "".join(filter(set(chosen).__contains__, letters))


def _multiplied(a: _Factor, b: _Factor, kept: set[str], sizes: Mapping[str, Dim]) -> _Factor:
    shared = set(a.letters) & set(b.letters)
    batch, depth = _among(a.letters, shared & kept), _among(a.letters, shared - kept)
    rows, columns = _among(a.letters, kept - shared), _among(b.letters, kept - shared)
    product = matmul(a.in_groups(sizes, batch, rows, depth), b.in_groups(sizes, batch, depth, columns))
    return _Factor(letters := batch + rows + columns, product.reshape([*map(sizes.__getitem__, letters)]))


@traces(contract)
def _(xp: Recorder, terms: Sequence[str], result: str, *operands: Any) -> Any:
    sizes: dict[str, Dim] = {}
    for term, x in zip(terms, operands):
        fit(len(term) == x.ndim and all(map(str.isalpha, term)), "it refuses its input")
        for letter, size in zip(term, x.shape):
            fits = size == x.shape[term.index(letter)] and (size == 1 or sizes.get(letter, 1) in (1, size))
            fit(fits, "it refuses its input")
            sizes[letter] = sizes.get(letter, 1) if size == 1 else size
    fit(len(set(result) & set(sizes)) == len(result), "it refuses its input")
    factors, dtype = list[_Factor](), np.result_type(*(x.dtype for x in operands))
    for term, x in zip(terms, operands):
        letters, node = "".join(dict.fromkeys(term)), xp.asarray(x, dtype).node
        is_ones = (each := node.behind_views()).op == "number" and each.detail == 1
        if not (factors and is_ones and set(term) <= set(result)):  # those only broadcast the result
            alongs = [Along() if size == 1 else Along.axis(letters.index(own)) for own, size in zip(term, x.shape)]
            factors.append(
                _Factor(letters, xp.tensor(xp.graph.view(node, tuple(map(sizes.__getitem__, letters)), alongs)))
            )

    def work(pair: tuple[int, int]) -> Dim:
        return math.prod(sizes[letter] for letter in {*factors[pair[0]].letters, *factors[pair[1]].letters})

    while factors[1:]:
        first, second = min(itertools.combinations(range(len(factors)), 2), key=work)
        b, a = factors.pop(second), factors.pop(first)
        factors.append(_multiplied(a, b, set(result).union(*(x.letters for x in factors)), sizes))
    whole = factors[0].in_groups(sizes, *(_among(letter, factors[0].letters) for letter in result))
    return xp.broadcast_to(whole, [*map(sizes.__getitem__, result)]).astype(operands[0].dtype)
