"""Flat manifolds of matrices: a chart carries over the geometry of a vector space."""

from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor

from ..linalg.engine import Expr, formula
from .flat import VectorSpace
from .matrix import MatrixManifold, weighted
from .means import Estimator, Pool


class MatrixSpace(VectorSpace, MatrixManifold):
    """A vector space of n x n matrices."""

    def squared_dist(self, x: Tensor, y: Tensor) -> Tensor:
        return _squared_dist(x, y)

    def average(self, points: Tensor, pool: Pool) -> Tensor:
        return pool.total(weighted.summed(points, pool.weights))

    def affine(self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None) -> Tensor:
        shift = self.origin(x.dtype, x.device) if shift is None else shift
        return _affine(x, mean, self._entry_factors(factors), shift)


class Pullback(MatrixManifold):
    """A subclass writes `chart`, which is a `MatrixSpace`, `to_chart` and `from_chart`.

    Addition in the chart makes it a Lie group, and a tangent vector is a change in the chart.
    """

    is_lie_group = True
    estimators: ClassVar[Mapping[str, Estimator]] = VectorSpace.estimators

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self.from_chart(self.to_chart(x) + self.checked(u)[0])

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return self.to_chart(y) - self.to_chart(x)

    def geodesic(self, x: Tensor, y: Tensor, t: Tensor | float) -> Tensor:
        return self.from_chart(self.chart.geodesic(self.to_chart(x), self.to_chart(y), t))

    def transp(self, x: Tensor, y: Tensor, u: Tensor) -> Tensor:
        return self.chart.transp(*self.checked(x, y, u))

    def act(self, g: Tensor, x: Tensor) -> Tensor:
        return self.expmap(x, self.to_chart(g))

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        source = None if source is None else self.to_chart(source)
        return self.from_chart(self.chart.translate(self.to_chart(x), source, shift))

    def exp_origin(self, u: Tensor) -> Tensor:
        return self.from_chart(u)

    def log_origin(self, x: Tensor) -> Tensor:
        return self.to_chart(x)


def moved(x: Expr, mean: Expr, factor: Expr, shift: Expr) -> Expr:
    """A norm's three steps in a vector space."""
    return (x - mean) * factor + shift


def squared_gap(x: Expr, y: Expr) -> Expr:
    """The squared distance in a vector space."""
    gap = y - x
    return (gap * gap).sum()


_affine = formula(2, 2, 2, 2)(moved)
_squared_dist = formula(2, 2, out=0)(squared_gap)
