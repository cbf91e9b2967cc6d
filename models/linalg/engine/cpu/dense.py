"""Products, copies and the Cholesky factorisation, in both of the layouts in `runs`."""

import math

from .compiler import inlined, routine
from .instructions import Triangle
from .memory import Matrix, matrix
from .runs import run_count, runs, span
from .vectors import VECTOR_BYTES, Vector, full, sqrt, where

Four = tuple[Vector, Vector, Vector, Vector]
Indices = tuple[int, int, int, int]

# Four rows of this depth stay in the first-level cache, and a panel of `b` in the second.
_DEPTH, _PANEL = 64, 64
_TILE_RUNS = 4 if VECTOR_BYTES == 64 else 3  # narrower vectors come with half the registers


@inlined
def _four_from(start: int, size: int) -> Indices:
    """Four indices. Past the edge the last one repeats, which only computes it again."""
    last = size - 1
    return start, min(start + 1, last), min(start + 2, last), min(start + 3, last)


@inlined
def _add_scaled(total: Four, factor: Vector, row: Four) -> Four:
    a, b, c, d = total
    return a + factor * row[0], b + factor * row[1], c + factor * row[2], d + factor * row[3]


@inlined
def _get(x: Matrix, i: int, js: Indices) -> Four:
    return x[i, js[0]], x[i, js[1]], x[i, js[2]], x[i, js[3]]


@inlined
def _put(out: Matrix, i: int, js: Indices, row: Four, count: int = 4) -> None:
    """Stores four values, or three, and then the work on the fourth is compiled away."""
    out[i, js[0]], out[i, js[1]], out[i, js[2]] = row[0], row[1], row[2]
    if count == 4:
        out[i, js[3]] = row[3]


@inlined
def _tile(
    out: Matrix, a: Matrix, b: Matrix, downs: Indices, js: Indices, first: int, end: int, adds: bool
) -> None:
    """The terms from `first` to `end` of four rows at `_TILE_RUNS` runs."""
    (i0, i1, i2, i3), zero = downs, full(out, 0.0)
    s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
    if adds:
        s0, s1, s2, s3 = _get(out, i0, js), _get(out, i1, js), _get(out, i2, js), _get(out, i3, js)
    for k in range(first, end):
        row = _get(b, k, js)
        s0, s1 = _add_scaled(s0, a[i0, k], row), _add_scaled(s1, a[i1, k], row)
        s2, s3 = _add_scaled(s2, a[i2, k], row), _add_scaled(s3, a[i3, k], row)
    _put(out, i0, js, s0, _TILE_RUNS)
    _put(out, i1, js, s1, _TILE_RUNS)
    _put(out, i2, js, s2, _TILE_RUNS)
    _put(out, i3, js, s3, _TILE_RUNS)


@inlined
def _narrow_tile(
    out: Matrix, a: Matrix, b: Matrix, downs: Indices, j: int, first: int, end: int, adds: bool
) -> None:
    """The same at one run."""
    zero = full(out, 0.0)
    total = _get(_turned(out), j, downs) if adds else (zero, zero, zero, zero)
    for k in range(first, end):
        total = _add_scaled(total, b[k, j], _get(_turned(a), k, downs))
    _put(_turned(out), j, downs, total)


@inlined
def _turned(x: Matrix) -> Matrix:
    return matrix(x, x.address, x.across, x.down)


@routine
def matmul(
    out: Matrix,
    a: Matrix,
    b: Matrix,
    rows: int,
    columns: int,
    inner: int,
    symmetric: bool,
    a_triangle: int,
    b_triangle: int,
) -> None:
    """``out = a @ b``, in tiles that stay in registers."""
    into, right, step, count = runs(out), runs(b), span(out), run_count(out, columns)
    panel_runs = _PANEL // (4 * step) * _TILE_RUNS
    for depth in range(0, inner, _DEPTH):
        for panel in range(0, count, panel_runs):
            for i in range(panel * step if symmetric else 0, rows, 4):
                downs = _four_from(i, rows)
                start = max(depth, i if a_triangle == Triangle.UPPER else 0)
                stop = min(depth + _DEPTH, downs[3] + 1 if a_triangle == Triangle.LOWER else inner)
                wanted = run_count(out, downs[3] + 1) if symmetric else count
                j, last = panel, min(panel + panel_runs, wanted)
                while j < last:
                    width = _TILE_RUNS if j + _TILE_RUNS - 1 <= last else 1
                    js = _four_from(j, min(j + width, last))
                    first = max(start, j * step if b_triangle == Triangle.LOWER else 0)
                    end = min(stop, (js[3] + 1) * step if b_triangle == Triangle.UPPER else inner)
                    if width == 1:
                        _narrow_tile(into, a, right, downs, j, first, end, depth > 0)
                    else:
                        _tile(into, a, right, downs, js, first, end, depth > 0)
                    j += width
    if symmetric:
        for i in range(rows):
            for j in range(i):
                out[j, i] = out[i, j]


@routine
def row_products(out: Matrix, a: Matrix, b: Matrix, pairs: int, columns: int) -> None:
    """See `expression.row_products`."""
    i = j = 0
    for pair in range(pairs):
        for k in range(columns):
            out[pair, k] = a[i, k] * b[j, k]
        i, j = (i + 1, 0) if j == i else (i, j + 1)


@routine
def cholesky(out: Matrix, x: Matrix, n: int) -> None:
    """Writes Lᵀ to the first n rows of `out` and L⁻¹ to the next n, where x = L Lᵀ."""
    into, step, count = runs(out), span(out), run_count(out, n)
    zero = full(into, 0.0)
    zeros = zero, zero, zero, zero
    for i in range(n):
        # Row i of both results, before its scaling, is a combination of the rows above.
        diagonal, before = i // step, run_count(out, i)
        for j in range(diagonal, count, 4):
            js = _four_from(j, count)
            total = _get(runs(x), i, js)
            for k in range(i):
                total = _add_scaled(total, 0.0 - out[k, i], _get(into, k, js))
            _put(into, i, js, total)
        pivot = out[i, i]
        scale = 1.0 / sqrt(where(pivot > 0.0, pivot, math.nan))
        for j in range(diagonal, count):
            into[i, j] *= scale
            into[n + i, j] = 0.0
        for j in range(0, before, 4):
            js = _four_from(j, before)
            total = zeros
            for k in range(j * step, i):
                total = _add_scaled(total, out[k, i], _get(into, n + k, js))
            _put(into, n + i, js, _add_scaled(zeros, 0.0 - scale, total))
        for j in range(i):
            out[i, j] = 0.0
        out[n + i, i] = scale


@routine
def identity(out: Matrix, n: int) -> None:
    for i in range(n):
        for j in range(run_count(out, n)):
            runs(out)[i, j] = 0.0
        out[i, i] = 1.0


@routine
def copy(out: Matrix, x: Matrix, rows: int, columns: int) -> None:
    """Makes any view into one that can be read in runs."""
    for i in range(rows):
        if columns == 1:
            runs(out)[i, 0] = x[i, 0]
        else:
            for j in range(columns):
                out[i, j] = x[i, j]
