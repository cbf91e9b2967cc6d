"""The machine's entrywise operations and reductions."""

from . import elementary
from .compiler import inlined, routine
from .instructions import Op
from .memory import Matrix
from .vectors import Vector, full, maximum, minimum, sqrt, where


@inlined
def entrywise(op: int, out: Matrix, a: Matrix, b: Matrix, c: Matrix, rows: int, cols: int) -> None:
    """``out = op(a, b, c)``. Each operation has its own inner loop, free of branches."""
    for i in range(rows):
        if op == Op.MUL:
            for j in range(cols):
                out[i, j] = a[i, j] * b[i, j]
        elif op == Op.ADD:
            for j in range(cols):
                out[i, j] = a[i, j] + b[i, j]
        elif op == Op.SUB:
            for j in range(cols):
                out[i, j] = a[i, j] - b[i, j]
        elif op == Op.DIV:
            for j in range(cols):
                out[i, j] = a[i, j] / b[i, j]
        elif op == Op.SYMMETRIC:
            for j in range(cols):
                out[i, j] = 0.5 * (a[i, j] + b[i, j])
        elif op == Op.WHERE:
            for j in range(cols):
                out[i, j] = where(a[i, j] > 0.0, b[i, j], c[i, j])
        elif op == Op.LESS:
            for j in range(cols):
                out[i, j] = where(a[i, j] < b[i, j], full(a, 1.0), 0.0)
        elif op == Op.MINIMUM:
            for j in range(cols):
                out[i, j] = minimum(a[i, j], b[i, j]) + _nan_of(a[i, j])
        elif op == Op.MAXIMUM:
            for j in range(cols):
                out[i, j] = maximum(a[i, j], b[i, j]) + _nan_of(a[i, j])
        elif op == Op.SQRT:
            for j in range(cols):
                out[i, j] = sqrt(a[i, j])
        elif op == Op.LOG:
            for j in range(cols):
                out[i, j] = elementary.log(a[i, j])
        elif op == Op.EXP:
            for j in range(cols):
                out[i, j] = elementary.exp(a[i, j])
        elif op == Op.POW:
            for j in range(cols):
                out[i, j] = elementary.power(a[i, j], b[i, j])
        elif op == Op.SIN:
            for j in range(cols):
                out[i, j] = elementary.sin_cos(a[i, j])[0]
        elif op == Op.COS:
            for j in range(cols):
                out[i, j] = elementary.sin_cos(a[i, j])[1]
        elif op == Op.ATAN2:
            for j in range(cols):
                out[i, j] = elementary.atan2(a[i, j], b[i, j])
        else:
            for j in range(cols):
                out[i, j] = 1.0 if i == j else 0.0


@inlined
def _nan_of(x: Vector) -> Vector:
    """NaN where `x` is, and zero elsewhere."""
    return 0.0 * minimum(1.0, maximum(-1.0, x))


@routine
def reduce_rows(op: int, out: Matrix, a: Matrix, rows: int, length: int) -> None:
    """The sum or the maximum of each row."""
    for i in range(rows):
        if op == Op.MAX:
            best = a[i, 0]
            for k in range(1, length):
                best = maximum(a[i, k], best)
            out[i, 0] = best
        else:
            # Four partial sums hide the latency of addition, and round less.
            s0 = s1 = s2 = s3 = full(a, 0.0)
            for k in range(0, length - 3, 4):
                s0, s1, s2, s3 = s0 + a[i, k], s1 + a[i, k + 1], s2 + a[i, k + 2], s3 + a[i, k + 3]
            for k in range(length - length % 4, length):
                s0 += a[i, k]
            out[i, 0] = (s0 + s1) + (s2 + s3)
