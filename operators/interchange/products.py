"""Products of tensors, and determinants."""

import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

from operators import MANY, Array, Gradient, Number, Real, operator
from operators.core.arrays import namespace
from operators.core.checks import check_rank, require
from operators.core.interruptions import between_forks
from operators.core.primitives import matmul
from operators.core.stand_ins import primitive
from operators.math.broadcasting import sum_to
from operators.math.declare import gradient_of
from operators.math.products import Batching, batch_mat_mul_gradient

_BROADCASTING = Batching(broadcast=True)


@operator("ONNXMatMul")
def mat_mul(a: Number, b: Number) -> Array:
    """A @ B as in numpy: for integers too, and two vectors give a scalar."""
    left, right, (*batch, rows, columns) = _BROADCASTING.factors(a, b)
    y = matmul(left, right) if a.dtype.kind == "f" else namespace(a).matmul(left, right)
    return y.reshape((*batch, *[rows] * (a.ndim > 1), *[columns] * (b.ndim > 1)))


@gradient_of(mat_mul, outputs=2)
def mat_mul_gradient(a: Real, b: Real, dy: Real) -> tuple[Array, Array]:
    return batch_mat_mul_gradient(a, b, dy, layout=_BROADCASTING)


def _spelled_out(equation: str, operands: Sequence[Array]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with letters in place of the ellipsis."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    require(len(terms) == len(operands), f"the equation '{equation}' is not for {len(operands)} inputs")
    if not arrow:
        once = (letter for letter, count in Counter(left).items() if count == 1 and letter.isalpha())
        result = "..." + "".join(sorted(once))
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    hidden = [max(x.ndim - len(term) + 3, 0) if "..." in term else 0 for term, x in zip(terms, operands)]
    most = max(hidden)
    terms = [term.replace("...", spare[most - count : most]) for term, count in zip(terms, hidden)]
    return terms, result.replace("...", spare[:most])


@primitive
def contract(terms: Sequence[str], result: str, *operands: Array) -> Array:
    xp = namespace(operands[0])
    y = between_forks(xp.einsum, f"{','.join(terms)}->{result}", *operands, optimize=len(operands) > 1)
    return xp.asarray(y).astype(operands[0].dtype, copy=False)


@operator("ONNXEinsum")
def einsum(first: Number, *others: Number, equation: str) -> Array:
    """Sums of products, in Einstein's notation."""
    return contract(*_spelled_out(equation, (first, *others)), first, *others)


def _einsum_gradient(position: int, terms: list[str], result: str, dy: Array, operands: Sequence[Array]) -> Array:
    x, xp = operands[position], namespace(dy)
    factors = [(result, dy), *(pair for i, pair in enumerate(zip(terms, operands)) if i != position)]
    spare = (letter for letter in string.ascii_letters if letter not in "".join(terms))
    letters = ""
    for letter, size in zip(terms[position], x.shape):
        if letter in letters:  # only the diagonal was read
            letters += next(spare)
            factors.append((letter + letters[-1], xp.eye(size, dtype=dy.dtype)))
        else:
            letters += letter
            factors.append((letter, xp.ones(size, dy.dtype)))
    return sum_to(contract([term for term, _ in factors], letters, *(factor for _, factor in factors)), x.shape)


@operator("ONNXEinsumGradient", outputs=(1, MANY))
def einsum_gradient(dy: Real, *operands: Real, equation: str) -> tuple[Array, ...]:
    """The gradient of each of ONNXEinsum's inputs."""
    terms, result = _spelled_out(equation, operands)
    return tuple(_einsum_gradient(position, terms, result, dy, operands) for position in range(len(operands)))


@einsum.gradient
def _(g: Gradient) -> None:
    g.emit(einsum_gradient, [g.of_output(), *g.inputs], [g.of(x) for x in g.inputs])


@operator("ONNXDet")
def determinant(x: Real) -> Array:
    """The determinant of each matrix."""
    check_rank(x, 2, or_more=True)
    require(x.shape[-1] == x.shape[-2], f"has shape {list(x.shape)}, but its matrices must be square", x)
    return between_forks(namespace(x).linalg.det, x.astype(np.float64)).astype(x.dtype)
