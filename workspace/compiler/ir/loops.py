"""Work on memory: what a plan is a list of, and what a back end turns into kernels."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from workspace.compiler.ir.graph import Call
from workspace.compiler.ir.sizes import Dim, Dims, has_symbols, hint, same

WORD = np.dtype(np.int64)
_MOST_TERMS = 1 << 20  # of a frozen product, which lists them all


class Buffer:
    """`size` elements in a row. The plan allocates it, unless it has a `home`: a blob, or an array."""

    __slots__ = ("dtype", "home", "is_constant", "is_kept", "shares", "size")

    def __init__(self, size: Dim, dtype: np.dtype[Any], home: Any = None, is_constant: bool = False) -> None:
        self.size, self.dtype, self.home, self.is_constant = size, dtype, home, is_constant
        self.is_kept = False  # its contents are needed after the run
        self.shares: Buffer | None = None

    @property
    def memory(self) -> "Buffer":
        return self.shares.memory if self.shares else self

    @property
    def bytes(self) -> int:
        return hint(self.size) * self.dtype.itemsize


class Var:
    """A loop's counter, from 0 to `extent`, or between `bounds`. One that is `rigid` cannot become two."""

    __slots__ = ("bounds", "extent", "rigid")

    def __init__(self, extent: Dim, rigid: bool = False, bounds: tuple["Expr", "Expr"] | None = None) -> None:
        self.extent, self.rigid, self.bounds = extent, rigid, bounds


class Expr:
    """A scalar. `op` is a map's function, or one of:

    load: `detail` is an Access.  number: a Python number or a Size.  index: an Affine.
    reduce: a Reduction.  clamp: it lies from 0 to `extent`, and may be a term of an Affine.
    """

    __slots__ = ("detail", "dtype", "op", "operands")
    rigid = True

    def __init__(self, op: str, operands: Sequence["Expr"], dtype: np.dtype[Any], detail: Any = None) -> None:
        self.op, self.operands, self.dtype, self.detail = op, operands, dtype, detail

    @property
    def extent(self) -> Dim:
        return self.detail


class Affine(NamedTuple):
    start: Dim = 0
    terms: tuple[tuple[Var | Expr, Dim], ...] = ()

    @classmethod
    def of(cls, term: Var | Expr) -> "Affine":
        return cls(0, ((term, 1),))

    def step(self, term: Var | Expr) -> Dim:
        for own, factor in self.terms:
            if own is term:
                return factor
        return 0

    def span(self) -> tuple[Dim, Dim]:
        """The least and the greatest value."""
        low = high = self.start
        for term, factor in self.terms:
            if hint(factor) < 0:
                low = low + factor * (term.extent - 1)
            else:
                high = high + factor * (term.extent - 1)
        return low, high


def combined(parts: Iterable[tuple[Affine, Dim]], start: Dim = 0) -> Affine:
    """The sum of the affines, each times its factor."""
    terms: dict[Var | Expr, Dim] = {}
    for part, factor in parts:
        start = start + part.start * factor
        for term, own in part.terms:
            terms[term] = terms[term] + own * factor if term in terms else own * factor
    return Affine(start, tuple(item for item in terms.items() if not same(item[1], 0)))


class Reduction(NamedTuple):
    function: str
    loops: tuple[Var, ...]
    is_along_memory: bool  # a vector holds terms of one result, not a term for each of several


class Access(NamedTuple):
    buffer: Buffer
    at: Affine


def scalars(roots: Iterable[Expr]) -> list[Expr]:
    """Every expression that the roots depend on, through addresses and bounds too. Operands come first."""
    found: dict[Expr, None] = {}

    def visit(x: Expr) -> None:
        if x not in found:
            for other in x.operands or [term for at in affines([x]) for term in indirect(at)]:
                visit(other)
            if x.op == "reduce":
                for var in x.detail.loops:
                    for bound in var.bounds or ():
                        visit(bound)
            found[x] = None

    for root in roots:
        visit(root)
    return list(found)


def affines(found: Iterable[Expr]) -> list[Affine]:
    return [x.detail.at if x.op == "load" else x.detail for x in found if x.op in ("load", "index")]


def indirect(at: Affine) -> Iterator[Expr]:
    return (term for term, _ in at.terms if isinstance(term, Expr))


@dataclass(eq=False)
class Work:
    origin: int = field(default=0, kw_only=True)
    checks: bool = field(default=False, kw_only=True)  # it runs before anything is written, and may refuse
    once: bool = field(default=False, kw_only=True)  # it runs before the first run, and never again
    in_loop: bool = field(default=False, kw_only=True)  # it runs in each of many rounds
    family: object = field(default=None, kw_only=True)  # the members write apart in one buffer

    def reads(self) -> list[Buffer]:
        raise NotImplementedError

    def writes(self) -> list[Buffer]:
        raise NotImplementedError


@dataclass(eq=False)
class Nest(Work):
    """Loops, outermost first, around stores. All values are computed before any is stored. A check stores nothing,
    and refuses if its value is ever false. `in_turn` are loops whose steps may write the same place."""

    loops: list[Var]
    stores: list[tuple[Access | None, Expr]]
    in_turn: Sequence[Var] = ()

    def __post_init__(self) -> None:
        places = [x for target, _ in self.stores if target for x in indirect(target.at)]
        self.scalars = scalars([*places, *(value for _, value in self.stores)])
        self.loads: list[Access] = [x.detail for x in self.scalars if x.op == "load"]

    def reads(self) -> list[Buffer]:
        return [load.buffer for load in self.loads]

    def writes(self) -> list[Buffer]:
        return [target.buffer for target, _ in self.stores if target]


@dataclass(eq=False)
class Walk(Work):
    """Runs `body` for each id in turn, with `position` at its place and `row` at its value.

    With `repeats`, it runs once for each distinct id, and a sum over that Var visits all of the id's places.
    """

    position: Var
    row: Var
    id: Expr
    body: Nest
    repeats: Var | None = None

    def reads(self) -> list[Buffer]:
        return [*self.body.reads(), *(x.detail.buffer for x in scalars([self.id]) if x.op == "load")]

    def writes(self) -> list[Buffer]:
        return self.body.writes()


Axes = tuple[tuple[Dim, Dim], ...]  # the extent and the stride of each, outermost first


class Matrices(NamedTuple):
    """A stack of matrices. Each of its three indices may run over several axes of memory."""

    buffer: Buffer
    start: Dim
    batch: Axes
    lines: Axes  # the rows of the left factor, or the columns of the right
    depth: Axes

    @property
    def batch_step(self) -> Dim:
        """Where the batch has at most one axis."""
        return self.batch[0][1] if self.batch else 0


class Epilogue(NamedTuple):
    """A map of each sum of a product. Its `depth` axes are the columns, along which a step is 1, or 0 in an operand."""

    value: Expr
    operands: Mapping[Expr, Matrices]  # where its loads read; any other load is of the sum
    target: Matrices

    @classmethod
    def storing(cls, out: Buffer, shape: Dims, rows_first: bool) -> "Epilogue":
        batches, rows, columns = shape
        steps = (columns, batches * columns) if rows_first else (rows * columns, columns)
        target = Matrices(out, 0, ((batches, steps[0]),), ((rows, steps[1]),), ((columns, 1),))
        return cls(Expr("load", (), out.dtype, Access(out, Affine())), {}, target)

    def reads(self) -> list[Buffer]:
        return [x.buffer for x in self.operands.values()]


def count_of(axes: Axes) -> Dim:
    return math.prod(extent for extent, _ in axes)


@dataclass(eq=False)
class Product(Work):
    """`out` is [shares, batch, rows, columns]: each share has the sums over its part of the depth.

    The right factor has one axis of columns, and that or its one axis of depth has a stride of 1.
    """

    left: Matrices
    right: Matrices
    out: Buffer
    shares: int
    may_have_zeros: bool  # many of them, in the left factor
    epilogue: Epilogue | None = None  # of a frozen one. It says how `out` lies
    rows_first: bool = False  # of a frozen one: `out` is [rows, batch, columns]

    @property
    def as_matrices(self) -> Dims:
        return count_of(self.left.batch), count_of(self.left.lines), count_of(self.right.lines)

    @property
    def terms(self) -> Dim:
        return count_of(self.left.depth)

    @property
    def is_frozen(self) -> bool:
        """The right factor is the same in every run."""
        buffer, start, batch, *axes = self.right
        is_plain = not (batch[1:] or self.left.batch[1:]) and self.shares == 1 and hint(self.terms) <= _MOST_TERMS
        is_fixed = not has_symbols((start, *axes, () if same(self.right.batch_step, 0) else batch))
        return buffer.is_constant and is_plain and is_fixed

    def reads(self) -> list[Buffer]:
        return [self.left.buffer, self.right.buffer, *(self.epilogue.reads() if self.epilogue else ())]

    def writes(self) -> list[Buffer]:
        return [self.out]


@dataclass(eq=False)
class MinimalFilter(Work):
    """A 3×3 convolution of padded, channels-last `pixels` into `shape`. The weights are given twice, as
    [points, panels, channels, panel]: as their 9 taps, and `transformed` for Winograd's F(2×2, 3×3)."""

    pixels: Buffer
    transformed: Buffer
    taps: Buffer
    out: Buffer
    shape: tuple[Any, ...]
    channels: int
    panel: int
    epilogue: Epilogue | None = None  # it says how `out` lies

    @property
    def as_matrices(self) -> Dims:
        return 1, math.prod(self.shape[:-1]), self.shape[-1]

    def reads(self) -> list[Buffer]:
        return [self.pixels, self.transformed, self.taps, *(self.epilogue.reads() if self.epilogue else ())]

    def writes(self) -> list[Buffer]:
        return [self.out]


@dataclass(eq=False)
class Named(Work):
    """One of the back end's own small kernels."""

    call: Call
    out: Buffer
    inputs: list[Buffer]

    def reads(self) -> list[Buffer]:
        return self.inputs

    def writes(self) -> list[Buffer]:
        return [self.out]
