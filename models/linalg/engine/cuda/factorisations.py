"""The eigensolver and the Cholesky factorisation, unrolled so that a matrix stays in registers."""

from functools import reduce
from itertools import combinations

import numpy as np

from .writer import ONE, ZERO, Writer

_MOST_SWEEPS = 30


def eigh(code: Writer, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvectors as rows and eigenvalues as a row, by cyclic Jacobi rotations.

    Every sweep is the same straight-line code, where QL would need to index registers.
    """
    n = len(x)
    lower = [(i, j) for i in range(n) for j in range(i + 1)]
    poison = code.let(" + ".join(f"zero * {x[entry]}" for entry in lower))
    size = reduce(code.maximum, [code.let(f"tl.abs({x[entry]})") for entry in lower])
    size = code.maximum(size, code.constant(float(code.info.tiny)))
    # Only the exponent's bits are kept: scaling by a power of two is exact.
    mantissa, bits = code.info.nmant, code.bits
    exponent = f"{size}.to(tl.int{bits}, bitcast=True) >> {mantissa} << {mantissa}"
    scale = code.let(f"({exponent}).to(tl.float{bits}, bitcast=True)")
    inverse = code.div(ONE, scale)

    a = np.empty((n, n), object)
    for i, j in lower:
        a[i, j] = a[j, i] = code.let(f"{x[i, j]} * {inverse}")
    vectors = np.array(
        [
            [code.let(f"{scale} * zero + {ONE if i == j else ZERO}") for j in range(n)]
            for i in range(n)
        ],
        object,
    )
    sweeps = code.let(f"tl.full([], {_MOST_SWEEPS if n > 1 else 0}, tl.int32)")
    with code.block(f"while {sweeps} > 0"):
        for p, q in combinations(range(n), 2):
            _rotate(code, a, vectors, p, q)
        pending = " | ".join(_matters(code, a, p, q) for p, q in combinations(range(n), 2))
        code.line(f"{sweeps} = ({sweeps} - 1) * tl.max(({pending or 'zero > 0'}).to(tl.int32))")
    values = [code.let(f"{a[i, i]} * {scale} + {poison}") for i in range(n)]
    return vectors, np.array([values], object)


def _matters(code: Writer, a: np.ndarray, p: int, q: int) -> str:
    """Whether an entry is more than rounding error. Once none is, a matrix is left untouched."""
    relative, absolute = code.constant(code.info.eps / 4), code.constant(float(code.info.eps) ** 2)
    return (
        f"(tl.abs({a[p, q]}) > {relative} * (tl.abs({a[p, p]}) + tl.abs({a[q, q]})) + {absolute})"
    )


def _rotate(code: Writer, a: np.ndarray, vectors: np.ndarray, p: int, q: int) -> None:
    entry, matters = a[p, q], code.let(_matters(code, a, p, q))
    gap = code.let(f"({a[q, q]} - {a[p, p]}) * 0.5")
    root = code.let(f"tl.sqrt({gap} * {gap} + {entry} * {entry})")
    tan = code.let(f"{entry} / tl.where({gap} < 0, {gap} - {root}, {gap} + {root})")
    tan = code.let(f"tl.where({matters}, {tan}, zero)")
    cos = code.div(ONE, code.sqrt(f"one + {tan} * {tan}"))
    sin = code.let(f"{tan} * {cos}")
    code.line(f"{a[p, p]} -= {tan} * {entry}")
    code.line(f"{a[q, q]} += {tan} * {entry}")
    code.line(f"{entry} = tl.where({matters}, zero, {entry})")
    others = [k for k in range(len(a)) if k not in (p, q)]
    for u, v in [
        *zip(a[p, others], a[q, others], strict=True),
        *zip(vectors[p], vectors[q], strict=True),
    ]:
        code.line(f"{u}, {v} = {cos} * {u} - {sin} * {v}, {sin} * {u} + {cos} * {v}")


def cholesky(code: Writer, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lᵀ and L⁻¹, where x = L Lᵀ."""
    n = len(x)
    upper, inverse = np.full((n, n), ZERO, object), np.full((n, n), ZERO, object)
    for i in range(n):
        above = upper[:i, i]
        row = [
            code.let(f"{x[i, j]} - {code.dot(zip(above, upper[:i, j], strict=True))}")
            for j in range(i, n)
        ]
        pivot = f"tl.where({row[0]} > 0, {row[0]}, {code.constant(np.nan)})"
        scale = inverse[i, i] = code.div(ONE, code.sqrt(pivot))
        upper[i, i:] = [code.let(f"{entry} * {scale}") for entry in row]
        for j in range(i):
            total = code.dot(zip(above, inverse[:i, j], strict=True))
            inverse[i, j] = code.let(f"-{scale} * {total}")
    return upper, inverse
