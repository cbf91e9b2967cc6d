"""Closed-form means of SPD matrices, which need no eigendecomposition of the set."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ...linalg import invm
from ...linalg.calculus import inverse
from ...linalg.engine import Expr, formula
from ...linalg.engine.expression import cholesky
from .estimator import Estimator

if TYPE_CHECKING:
    from ..base import Manifold
    from .pool import Pool


class _Moments(Estimator):
    """Its statistics are arithmetic averages, and are tracked as such."""

    def blend(self, manifold: Manifold, old: Tensor, new: Tensor, momentum: float) -> Tensor:
        return torch.lerp(old, new, momentum)


class ArithmeticMean(_Moments):
    """A, the average of the matrices."""

    def statistics(self, manifold: Manifold, points: Tensor, pool: Pool) -> Tensor:
        return pool.total(if_definite.summed(points, pool.weights))


class HarmonicMean(_Moments):
    """H, the inverse of the average of their inverses."""

    def statistics(self, manifold: Manifold, points: Tensor, pool: Pool) -> Tensor:
        return pool.total(_inverted.summed(points, pool.weights))

    def locate(self, manifold: Manifold, statistics: Tensor, t: Tensor | float) -> Tensor:
        return invm(statistics)


class ArithmeticHarmonicMean(_Moments):
    """H #ₜ A, from the statistics A and H⁻¹. ARMAGNAC learns t; GAH fixes it at ½."""

    size = 2

    def __init__(self, learned: bool) -> None:
        self.learned = learned

    def statistics(self, manifold: Manifold, points: Tensor, pool: Pool) -> Tensor:
        return pool.total(torch.cat(_both.summed(points, pool.weights), pool.axis))

    def locate(self, manifold: Manifold, statistics: Tensor, t: Tensor | float) -> Tensor:
        arithmetic, precision = statistics.chunk(2, manifold.set_axis)
        return manifold.geodesic(invm(precision), arithmetic, t if self.learned else 0.5)


@formula(2, 0)
def if_definite(x: Expr, weight: Expr) -> Expr:
    """The weighted matrix, or NaN unless it is positive definite, which an average would hide."""
    x = x.symmetric()
    return x * (weight + 0 * cholesky(x)[0].trace())


@formula(2, 0)
def _inverted(x: Expr, weight: Expr) -> Expr:
    return inverse(x.symmetric()) * weight


@formula(2, 0, out=(2, 2))
def _both(x: Expr, weight: Expr) -> tuple[Expr, Expr]:
    return x.symmetric() * weight, inverse(x.symmetric()) * weight
