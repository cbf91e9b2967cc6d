"""The machine's entrywise operations and reductions."""

from collections.abc import Callable
from typing import Any

from . import elementary
from .compiler import inlined, never_inline, routine, spliced
from .instructions import Op
from .memory import Matrix
from .runs import runs, span
from .vectors import Vector, first_lanes, full, maximum, minimum, product, run_sum, sqrt, where


def _loop(function: Callable[[Vector, Vector, Vector], Vector]) -> Any:
    """A routine that applies `function` to every entry. Loads that it ignores are compiled away."""
    entry = inlined(function)

    @routine
    def loop(out: Matrix, a: Matrix, b: Matrix, c: Matrix, rows: int, columns: int) -> None:
        never_inline()
        for i in range(rows):
            for j in range(columns):
                out[i, j] = entry(a[i, j], b[i, j], c[i, j])

    @inlined
    def apply(out: Matrix, a: Matrix, b: Matrix, c: Matrix, rows: int, columns: int) -> None:
        if rows * columns == 1:  # the call would cost more than the work
            out[0, 0] = entry(a[0, 0], b[0, 0], c[0, 0])
        else:
            loop(out, a, b, c, rows, columns)

    return apply


_add = _loop(lambda a, b, c: a + b)
_sub = _loop(lambda a, b, c: a - b)
_mul = _loop(lambda a, b, c: a * b)
_product_add = _loop(lambda a, b, c: c + product(a, b))
_product_sub = _loop(lambda a, b, c: c - product(a, b))
_div = _loop(lambda a, b, c: a / b)
_minimum = _loop(lambda a, b, c: minimum(a, b))
_maximum = _loop(lambda a, b, c: maximum(a, b))
_less = _loop(lambda a, b, c: where(a < b, full(a, 1.0), 0.0))
_where = _loop(lambda a, b, c: where(a > 0.0, b, c))
_midpoint = _loop(lambda a, b, c: 0.5 * (a + b))
_sqrt = _loop(lambda a, b, c: sqrt(a))
_log = _loop(lambda a, b, c: elementary.log(a))
_exp = _loop(lambda a, b, c: elementary.exp(a))
_pow = _loop(lambda a, b, c: elementary.power(a, b))
_sin = _loop(lambda a, b, c: elementary.sin_cos(a)[0])
_cos = _loop(lambda a, b, c: elementary.sin_cos(a)[1])
_atan2 = _loop(lambda a, b, c: elementary.atan2(a, b))


@inlined
def entrywise(op: int, out: Matrix, a: Matrix, b: Matrix, c: Matrix, rows: int, cols: int) -> None:
    """``out = op(a, b, c)``."""
    args = out, a, b, c, rows, cols
    if op == Op.ADD:
        _add(*args)
    elif op == Op.SUB:
        _sub(*args)
    elif op == Op.MUL:
        _mul(*args)
    elif op == Op.PRODUCT_ADD:
        _product_add(*args)
    elif op == Op.PRODUCT_SUB:
        _product_sub(*args)
    elif op == Op.DIV:
        _div(*args)
    elif op == Op.MINIMUM:
        _minimum(*args)
    elif op == Op.MAXIMUM:
        _maximum(*args)
    elif op == Op.LESS:
        _less(*args)
    elif op == Op.WHERE:
        _where(*args)
    elif op == Op.SYMMETRIC:
        _midpoint(*args)
    elif op == Op.SQRT:
        _sqrt(*args)
    elif op == Op.LOG:
        _log(*args)
    elif op == Op.EXP:
        _exp(*args)
    elif op == Op.POW:
        _pow(*args)
    elif op == Op.SIN:
        _sin(*args)
    elif op == Op.COS:
        _cos(*args)
    else:
        _atan2(*args)


def _row_sums(function: Callable[[Vector, Vector], Vector]) -> Any:
    """A routine that adds up `function` of the entries along each row."""
    term = inlined(function)

    @routine
    def sums(out: Matrix, a: Matrix, b: Matrix, rows: int, length: int) -> None:
        x, y, (whole, rest) = runs(a), runs(b), divmod(length, span(a))
        for i in range(rows):
            # Four partial sums hide the latency of addition, and round less.
            s0 = s1 = s2 = s3 = full(x, 0.0)
            for k in range(0, whole - 3, 4):
                s0, s1 = s0 + term(x[i, k], y[i, k]), s1 + term(x[i, k + 1], y[i, k + 1])
                s2, s3 = s2 + term(x[i, k + 2], y[i, k + 2]), s3 + term(x[i, k + 3], y[i, k + 3])
            for k in range(whole - whole % 4, whole):
                s0 += term(x[i, k], y[i, k])
            if rest:
                s1 += where(first_lanes(x, rest), term(x[i, whole], y[i, whole]), 0.0)
            runs(out)[i, 0] = run_sum(a, (s0 + s1) + (s2 + s3))

    return sums


_sums = _row_sums(lambda a, b: a)
_product_sums = _row_sums(lambda a, b: product(a, b))


@spliced
def reduce_rows(op: int, out: Matrix, a: Matrix, b: Matrix, rows: int, length: int) -> None:
    """The sum or the maximum of each row of `a`, or the sum of its products with `b`."""
    if op == Op.SUM:
        _sums(out, a, b, rows, length)
    elif op == Op.PRODUCT_SUM:
        _product_sums(out, a, b, rows, length)
    else:
        for i in range(rows):
            best = a[i, 0]
            for k in range(1, length):
                best = maximum(a[i, k], best)
            runs(out)[i, 0] = best
