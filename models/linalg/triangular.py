"""Triangles of a matrix inside formulas, and the Cholesky factor with its derivative."""

from .calculus import sandwich
from .engine.expression import Expr, Operand, cholesky, identity, literal, where


def below_diagonal(n: int) -> Expr:
    """The condition that holds where an entry's row exceeds its column."""
    index = literal(range(n))
    return index < index.T


def with_diagonal(x: Expr, diagonal: Operand) -> Expr:
    """`x`, with a row or a number in place of its diagonal."""
    return where(identity(x.order) > 0, diagonal, x)


def cholesky_factor(x: Expr) -> Expr:
    """The lower L with L Lᵀ the symmetric part of `x`. It holds NaN unless that is definite."""
    x = x.symmetric()
    factor, whitener = cholesky(x)
    upper, whitener = factor.T.kept(), whitener.kept()

    def pullback(g: Expr) -> tuple[Expr]:
        product = upper @ g
        return (sandwich(whitener.T, where(below_diagonal(x.order), product, product.T) * 0.5),)

    return upper.T.with_gradient((x,), pullback)
