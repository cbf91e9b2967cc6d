"""Closed-form means of SPD matrices, which need no eigendecomposition of the set."""

import torch
from torch import Tensor

from ...linalg import invm
from ...linalg.calculus import inverse, relative_spectrum
from ...linalg.engine import Expr, formula
from ...linalg.engine.expression import cholesky
from .estimator import Estimator, PointEstimator
from .hooks import MeanHooks
from .pool import Pool


class ArithmeticMean(PointEstimator):
    """A, the average of the matrices."""

    additive = True

    def mean(self, manifold: MeanHooks, points: Tensor, pool: Pool) -> Tensor:
        return pool.total(if_definite.summed(points, pool.weights))


class HarmonicMean(Estimator):
    """H, the inverse of the average of their inverses, which is the statistic."""

    additive = True

    def measure(
        self, manifold: MeanHooks, points: Tensor, pool: Pool, t: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        unit = _unit(points, pool)
        precision = pool.total(_inverted.summed(points, pool.weights, unit))
        return _harmonic(precision, unit), precision.detach() / manifold.per_point(unit)

    def locate(self, manifold: MeanHooks, statistics: Tensor, t: Tensor | float) -> Tensor:
        return _harmonic(statistics, 1.0)


class ArithmeticHarmonicMean(Estimator):
    """H #ₜ A, from the statistics A and H⁻¹. ARMAGNAC learns t; GAH fixes it at ½."""

    size = 2
    additive = True

    def __init__(self, learned: bool) -> None:
        self.learned = learned

    def measure(
        self, manifold: MeanHooks, points: Tensor, pool: Pool, t: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        unit = _unit(points, pool)
        arithmetic, precision = map(pool.total, _both.summed(points, pool.weights, unit))
        mean = _between(arithmetic, precision, t if self.learned else 0.5, unit)
        unit = manifold.per_point(unit)
        return mean, torch.cat([arithmetic.detach() * unit, precision.detach() / unit], pool.axis)

    def locate(self, manifold: MeanHooks, statistics: Tensor, t: Tensor | float) -> Tensor:
        return _between(*statistics.chunk(2, manifold.set_axis), t if self.learned else 0.5, 1.0)

    def summary(self, mean: Tensor, statistics: Tensor) -> Tensor:
        return mean

    def completed(self, manifold: MeanHooks, summary: Tensor) -> Tensor:
        return torch.cat([summary, invm(summary)], manifold.set_axis)


def _unit(points: Tensor, pool: Pool) -> Tensor:
    """A typical entry of each set, to measure it by. The gradient of H⁻¹ goes with its square."""
    logs = points.detach()[..., 0, 0].log()
    if pool.group is None:
        return logs.mean(-1, keepdim=True).exp()
    return pool.total((logs * pool.weights).sum(-1, keepdim=True)).exp()


@formula(2, 0)
def if_definite(x: Expr, weight: Expr) -> Expr:
    """The weighted matrix, or NaN unless it is positive definite, which an average would hide."""
    x = x.symmetric()
    return x * (weight + 0 * cholesky(x)[0].trace().detached())


@formula(2, 0, 0)
def _inverted(x: Expr, weight: Expr, unit: Expr) -> Expr:
    return inverse(x.symmetric() * (1 / unit.positive())) * weight


@formula(2, 0, 0, out=(2, 2))
def _both(x: Expr, weight: Expr, unit: Expr) -> tuple[Expr, Expr]:
    x = x.symmetric() * (1 / unit.positive())
    return x * weight, inverse(x) * weight


@formula(2, 0)
def _harmonic(precision: Expr, unit: Expr) -> Expr:
    return inverse(precision.symmetric()) * unit


@formula(2, 2, 0, 0)
def _between(arithmetic: Expr, precision: Expr, t: Expr, unit: Expr) -> Expr:
    parts = relative_spectrum(inverse(precision.symmetric()), arithmetic)
    return parts.map(lambda v: v.pow(t)) * unit
