"""The language of formulas: symbolic small matrices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, SupportsFloat

Shape = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Expr:
    """One matrix of a batch. A vector is a single row, and a scalar is 1 x 1.

    Arithmetic is entrywise and broadcasts, as in torch.
    """

    op: str
    args: tuple[Expr, ...]
    shape: Shape
    payload: Any = None

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("a formula is traced once for all matrices: choose with where(...), not if")

    def __eq__(self, other: object) -> bool:
        raise TypeError("a formula compares only with < and >")

    def __add__(self, other: Operand) -> Expr:
        return _binary("add", self, other)

    def __sub__(self, other: Operand) -> Expr:
        return _binary("sub", self, other)

    def __rsub__(self, other: float) -> Expr:
        return entrywise("sub", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return _binary("mul", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return _binary("div", self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return entrywise("div", other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Expr:
        return self * -1

    def __abs__(self) -> Expr:
        return maximum(self, -self)

    def __lt__(self, other: Operand) -> Expr:
        return entrywise("less", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return entrywise("less", other, self)

    def __matmul__(self, other: Expr) -> Expr:
        if self.shape[1] != other.shape[0]:
            raise ValueError(f"cannot multiply matrices of shapes {self.shape} and {other.shape}")
        return Expr("matmul", (self, other), (self.shape[0], other.shape[1]))

    @property
    def T(self) -> Expr:
        """The transpose."""
        return self.args[0] if self.op == "transpose" else Expr("transpose", (self,), self._flipped)

    @property
    def _flipped(self) -> Shape:
        return self.shape[1], self.shape[0]

    @property
    def order(self) -> int:
        """The number of rows of a square matrix."""
        if self.shape != self._flipped:
            raise ValueError(f"expected square matrices, got {self.shape[0]} x {self.shape[1]}")
        return self.shape[0]

    def sqrt(self) -> Expr:
        return entrywise("sqrt", self)

    def log(self) -> Expr:
        return entrywise("log", self)

    def exp(self) -> Expr:
        return entrywise("exp", self)

    def sin(self) -> Expr:
        return entrywise("sin", self)

    def cos(self) -> Expr:
        return entrywise("cos", self)

    def pow(self, exponent: Operand) -> Expr:
        """The power of a positive base."""
        return entrywise("pow", self, exponent)

    def clamp(self, floor: Operand) -> Expr:
        """Raises entries to at least `floor`; NaN stays NaN."""
        return where(self < floor, floor, self)

    def positive(self) -> Expr:
        """Turns entries that are not positive into NaN."""
        return where(self > 0, self, math.nan)

    def sum(self, axis: int | None = None) -> Expr:
        """Sums along an axis, or along both, keeping them."""
        return self._reduce("sum", axis)

    def max(self) -> Expr:
        """The largest entry."""
        return self._reduce("max", None)

    def _reduce(self, op: str, axis: int | None) -> Expr:
        if axis is None:
            return self._reduce(op, 1)._reduce(op, 0)
        if self.shape[axis] == 1:
            return self
        return Expr(op, (self,), (self.shape[0], 1)) if axis else self.T._reduce(op, 1).T

    def total(self) -> Expr:
        """The sum over a set's points, inside a `Loop`."""
        return Expr("total", (self,), self.shape)

    def expand(self, shape: Shape) -> Expr:
        return self if shape == self.shape else Expr("expand", (self,), shape)

    def diagonal(self) -> Expr:
        """The diagonal, as a row."""
        return Expr("diagonal", (self,), (1, self.order))

    def trace(self) -> Expr:
        return self.diagonal().sum()

    def symmetric(self) -> Expr:
        """The symmetric part."""
        if self.op in ("symmetric", "symmetric_matmul"):
            return self
        return Expr("symmetric", (self,), (self.order, self.order))

    def kept(self) -> Expr:
        """Marks a value that the backward pass reads from memory instead of computing it again."""
        return Expr("kept", (self,), self.shape)

    def detached(self) -> Expr:
        """This value, passing no gradient."""
        return Expr("detach", (self,), self.shape)

    def displacement(self) -> Expr:
        """Zero, with this value's derivatives: the variable of an expansion."""
        return Expr("displacement", (self,), self.shape)

    def with_gradient(self, sources: Sequence[Expr], pullback: Pullback) -> Expr:
        """This value, with `pullback` mapping its gradient to those of `sources`."""
        return Expr("custom", (self,), self.shape, (tuple(sources), pullback))

    def with_expansion(self, expansion: Callable[[], Expr]) -> Expr:
        """This value, for which `composite` computes its second-order Taylor `expansion`."""
        return Expr("expansion", (self,), self.shape, cache(expansion))


Operand = Expr | float
Pullback = Callable[[Expr], Sequence[Expr | None]]


def as_expression(x: Operand) -> Expr:
    """`x`, or a constant for a number."""
    return x if isinstance(x, Expr) else Expr("constant", (), (1, 1), (float(x),))


def entrywise(op: str, *operands: Operand) -> Expr:
    """Applies `op` entry by entry, broadcasting the operands."""
    args = tuple(map(as_expression, operands))
    rows, columns = (max(x.shape[axis] for x in args) for axis in (0, 1))
    if any(x.shape[0] not in (1, rows) or x.shape[1] not in (1, columns) for x in args):
        raise ValueError(f"shapes {' and '.join(str(x.shape) for x in args)} do not match")
    return Expr(op, args, (rows, columns))


def _binary(op: str, a: Expr, b: Operand) -> Expr:
    """Leaves an operand of another class, such as a `Secant`, its turn."""
    return entrywise(op, a, b) if isinstance(b, Expr | SupportsFloat) else NotImplemented


def where(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    return entrywise("where", condition, then, otherwise)


def minimum(a: Operand, b: Operand) -> Expr:
    """The smaller entries. Like `maximum`, it keeps a NaN in `b`, but perhaps not one in `a`."""
    return entrywise("minimum", a, b)


def maximum(a: Operand, b: Operand) -> Expr:
    return entrywise("maximum", a, b)


def atan2(y: Expr, x: Expr) -> Expr:
    return entrywise("atan2", y, x)


def identity(n: int) -> Expr:
    return Expr("identity", (), (n, n), n)


def literal(*rows: Sequence[float]) -> Expr:
    """A small constant matrix."""
    entries = tuple(float(entry) for row in rows for entry in row)
    return Expr("constant", (), (len(rows), len(rows[0])), entries)


def symmetric_matmul(a: Expr, b: Expr) -> Expr:
    """``a @ b`` where that is known to be symmetric: half the work, and exactly symmetric."""
    return Expr("symmetric_matmul", (a, b), (a @ b).shape)


def row_products(a: Expr, b: Expr) -> Expr:
    """``a[i] * b[j]`` for each pair of rows with j ≤ i, in the order of `torch.tril_indices`."""
    if a.shape != b.shape:
        raise ValueError(f"shapes {a.shape} and {b.shape} do not match")
    rows, columns = a.shape
    return Expr("row_products", (a, b), (rows * (rows + 1) // 2, columns))


def eigh(x: Expr) -> tuple[Expr, Expr]:
    """The eigenvalues (a row, in any order) and eigenvectors (columns) of a symmetric matrix.

    The eigenvalues are NaN if an entry is not finite. Neither result has a derivative.
    """
    n = x.order
    both = Expr("eigh", (x,), (n + 1, n))
    return Expr("second", (both,), (1, n)), Expr("first", (both,), (n, n)).T


def cholesky(x: Expr) -> tuple[Expr, Expr]:
    """The lower Cholesky factor of a symmetric matrix, and the factor's inverse.

    Both hold NaN unless `x` is positive definite. Neither has a derivative.
    """
    n = x.order
    both = Expr("cholesky", (x,), (2 * n, n))
    return Expr("first", (both,), (n, n)).T, Expr("second", (both,), (n, n))
