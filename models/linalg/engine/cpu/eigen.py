"""The symmetric eigenproblem, in either of the layouts that `runs` describes.

Householder reduction and implicit QL (Golub and Van Loan, section 8.3) take a quarter of the
arithmetic of Jacobi's method. Every branch is a selection between lanes, and a lane that has
converged is left untouched, so no matrix depends on its neighbours.

All routines share one matrix `out`: rows 0 to n - 1 hold the eigenvectors, row n the diagonal.
The matrix `work` holds the reflectors in its first n rows, then the off-diagonal, a spare row and
the reflectors' factors. Of a symmetric matrix it keeps the runs up to the diagonal's.
"""

import math

from .compiler import inlined, routine
from .dense import identity
from .memory import Matrix
from .runs import run_count, runs, span
from .vectors import (
    Vector,
    any_lane,
    copysign,
    epsilon,
    exponent,
    fabs,
    full,
    maximum,
    minimum,
    power_of_two,
    run_sum,
    sqrt,
    tiny,
    where,
)

_SWEEPS_PER_EIGENVALUE = 30


@routine
def eigh(out: Matrix, x: Matrix, work: Matrix, n: int) -> None:
    """Writes the eigenvectors of `x` as the first n rows of `out`, and the eigenvalues after."""
    size = poison = full(x, 0.0)
    for i in range(n):
        for j in range(i + 1):
            size = maximum(size, fabs(x[i, j]))
            poison += 0.0 * x[i, j]
    # Scaling by a power of two is exact, and keeps squares in range.
    shift = exponent(minimum(maximum(size, tiny(x)), 1 / tiny(x)))
    scale = power_of_two(0.0 - shift)
    for i in range(n):
        runs(work)[i, i // span(work)] = 0.0
        for j in range(i + 1):
            work[i, j] = x[i, j] * scale
        for j in range(i - i % span(work), i):
            work[j, i] = work[i, j]
    _tridiagonalise(out, work, n)
    _accumulate_reflectors(out, work, n)
    _diagonalise(out, work, n)
    for i in range(n):
        unconverged = fabs(work[n, i]) > 0.0
        out[n, i] = where(unconverged, math.nan, out[n, i] * power_of_two(shift) + poison)


@routine
def _tridiagonalise(out: Matrix, work: Matrix, n: int) -> None:
    """Clears one row at a time with a reflector I - β v vᵀ, leaving v in that row."""
    rows, step, spare = runs(work), span(work), n + 1
    for i in range(n - 1, 1, -1):
        out[n, i], count = work[i, i], run_count(work, i)
        for k in range(i, count * step):
            work[i, k] = 0.0
        squares = _dot(work, i, i, count)
        last = work[i, i - 1]
        length = copysign(sqrt(squares), last)
        reflects = squares > tiny(out) / epsilon(out)
        beta = work[n + 2, i] = where(reflects, 1.0 / (squares + last * length), 0.0)
        work[n, i - 1] = where(reflects, 0.0 - length, 0.0)
        work[i, i - 1] = last + length
        rows[spare, count - 1] = 0.0
        for j in range(i):
            vj, diagonal = work[i, j], j // step
            total = rows[j, diagonal] * rows[i, diagonal]
            for k in range(diagonal):
                total += rows[j, k] * rows[i, k]
                rows[spare, k] += rows[j, k] * vj
            work[spare, j] = run_sum(work, total)
        overlap = _dot(work, spare, i, count) * (0.5 * beta)
        for k in range(count):
            rows[spare, k] = beta * (rows[spare, k] - overlap * rows[i, k])
        for j in range(i):
            vj, qj = work[i, j], work[spare, j]
            for k in range(j // step + 1):
                rows[j, k] = rows[j, k] - vj * rows[spare, k] - qj * rows[i, k]
    out[n, 0] = work[0, 0]
    if n > 1:
        out[n, 1] = work[1, 1]
        work[n, 0] = work[1, 0]
    work[n, n - 1] = 0.0


@inlined
def _dot(x: Matrix, i: int, j: int, count: int) -> Vector:
    """That of the first `count` runs of two rows."""
    rows = runs(x)
    total = full(rows, 0.0)
    for k in range(count):
        total += rows[i, k] * rows[j, k]
    return run_sum(x, total)


@routine
def _accumulate_reflectors(out: Matrix, work: Matrix, n: int) -> None:
    identity(out, n)
    rows, reflectors = runs(out), runs(work)
    for i in range(2, n):
        beta, count = work[n + 2, i], run_count(out, i)
        # Two rows at a time. Row i itself is orthogonal to v, so an odd count may run into it.
        for j in range(0, i, 2):
            upper = lower = full(rows, 0.0)
            for k in range(count):
                upper += rows[j, k] * reflectors[i, k]
                lower += rows[j + 1, k] * reflectors[i, k]
            first, second = run_sum(out, upper) * beta, run_sum(out, lower) * beta
            for k in range(count):
                v = reflectors[i, k]
                rows[j, k] -= first * v
                rows[j + 1, k] -= second * v


@routine
def _diagonalise(out: Matrix, work: Matrix, n: int) -> None:
    top = 0
    for _ in range(_SWEEPS_PER_EIGENVALUE * n):
        top, shift = _deflate(out, work, n, top)
        if top == n - 1:
            return
        _sweep(out, work, n, top, shift)


@inlined
def _deflate(out: Matrix, work: Matrix, n: int, start: int) -> tuple[int, Vector]:
    """Zeroes negligible off-diagonal entries.

    Returns:
        The first row that any lane has still to solve, and Wilkinson's shift at each lane's own.
    """
    eps = epsilon(out)
    top = n - 1
    upper = lower = coupling = full(out, 1.0)
    for i in range(n - 2, start - 1, -1):
        a, b, e = out[n, i], out[n, i + 1], work[n, i]
        coupled = fabs(e) > 0.25 * eps * (fabs(a) + fabs(b)) + eps * eps
        work[n, i] = where(coupled, e, 0.0)
        upper, lower = where(coupled, a, upper), where(coupled, b, lower)
        coupling = where(coupled, e, coupling)
        top = i if any_lane(coupled) else top
    gap, square = 0.5 * (lower - upper), coupling * coupling
    return top, upper - square / (gap + copysign(sqrt(gap * gap + square), gap))


@inlined
def _sweep(out: Matrix, work: Matrix, n: int, top: int, shift: Vector) -> None:
    """Chases the bulge up to row `top`, starting afresh above each zero off-diagonal entry."""
    rows = runs(out)
    s = c = full(out, 1.0)
    p = full(out, 0.0)
    g = out[n, n - 1] - shift
    below = p > 0.0
    for i in range(n - 2, top - 1, -1):
        e = work[n, i]
        coupled = fabs(e) > 0.0
        f, b = s * e, c * e
        squares = f * f + g * g
        rotates = where(coupled, squares, 0.0) > tiny(out) / epsilon(out)
        r = sqrt(squares)
        s, c = where(rotates, f / r, 0.0), where(rotates, g / r, 1.0)
        work[n, i + 1] = where(below, where(rotates, r, g), 0.0)
        g = out[n, i + 1] - p
        r = (out[n, i] - g) * s + 2.0 * b * c
        p = s * r
        out[n, i + 1] = g + p
        g = where(coupled, c * r - b, out[n, i] - shift)
        for k in range(run_count(out, n)):
            u, v = rows[i, k], rows[i + 1, k]
            rows[i, k], rows[i + 1, k] = c * u - s * v, s * u + c * v
        s, below = where(coupled, s, 1.0), coupled
    out[n, top] -= p
    work[n, top] = where(below, g, 0.0)
