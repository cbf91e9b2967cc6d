"""The Karcher equation on SPD matrices: a good start, and derivatives in closed form."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from ...linalg import congruence
from ...linalg.calculus import compose, relative_spectrum, sandwich
from ...linalg.engine import Expr, formula
from ...linalg.engine.expression import cholesky, identity, symmetric_matmul
from ...linalg.secant import divided_differences
from .local_model import LocalModel
from .pool import Pool

_SMALL = 8


def rough_mean(points: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
    """The GAH mean of the matrices scaled to determinant one, with the mean's exact determinant.

    Also the set's average condition number, roughly, which bounds the rounding error.
    """
    sums = [pool.total(part) for part in _unit_moments.summed(points, pool.weights)]
    return _combine(*sums[:3]), sums[3]


@formula(2, 0, out=(2, 2, 0, 0))
def _unit_moments(x: Expr, weight: Expr) -> tuple[Expr, Expr, Expr, Expr]:
    x, n = x.symmetric(), x.order
    factor, whitener = cholesky(x)
    precision = symmetric_matmul(whitener.T, whitener)
    log_size = factor.diagonal().log().sum() * (2 / n)
    size = log_size.exp()
    condition = (x * precision).trace()
    return x * (weight / size), precision * (weight * size), weight * log_size, weight * condition


@formula(2, 2, 0)
def _combine(arithmetic: Expr, precision: Expr, log_size: Expr) -> Expr:
    _, whitener = cholesky(precision)
    parts = relative_spectrum(symmetric_matmul(whitener.T, whitener), arithmetic)
    roots = parts.values.sqrt()
    log_determinant = 2 * whitener.diagonal().log().sum() + roots.log().sum()
    return compose(parts.frame, roots) * (log_size - log_determinant / arithmetic.order).exp()


class SPDLocalModel(LocalModel):
    """Works in the frame of the base's Cholesky factor, and decomposes each point only once."""

    part_ranks = (2, 2, 1, 2)
    _curvature: Tensor | None = None

    @cached_property
    def _factors(self) -> Sequence[Tensor]:
        return self.parts[:2] if "parts" in vars(self) else _cholesky(self.base)

    @cached_property
    def _decomposed(self) -> tuple[Tensor, ...]:
        operands = self.base, self._factors[1], self.points, self.weights
        return _decompose.summed(*operands, count=2)

    @cached_property
    def parts(self) -> Sequence[Tensor]:
        """The base's factor and its inverse, and the whitened points' eigenvalues and vectors."""
        return *self._factors, *self._decomposed[2:]

    @cached_property
    def residual(self) -> Tensor:
        return self._decomposed[0]

    @property
    def has_cheap_products(self) -> bool:
        """A small matrix in float32 is soon decomposed, and its mean found in a few rounds."""
        return self.points.shape[-1] > _SMALL or self.points.dtype == torch.float64

    def ready_for_products(self) -> Self:
        if self.has_cheap_products:
            self._curvature = _curvature(self.parts[2], self.weights)
        return self

    def first_rate(self, pool: Pool) -> Tensor:
        return _first_rate(pool.total(self._decomposed[1]))

    def moved(self, step: Tensor) -> Tensor:
        return _move(self._factors[0], step)

    def covector(self, grad: Tensor) -> Tensor:
        return _covector(self._factors[0], grad)

    def tangent_part(self, v: Tensor) -> Tensor:
        return v

    def to_frame(self, u: Tensor) -> Tensor:
        return congruence(self._factors[1], u)

    def from_frame(self, v: Tensor) -> Tensor:
        return congruence(self._factors[0], v)

    def hessian(self, v: Tensor) -> Tensor:
        if self._curvature is None:
            return _hessian_anew.summed(*self.parts[2:], self.weights, v)
        return _hessian.summed(self.parts[3], self._curvature, v)

    def gradients(self, v: Tensor, with_weights: bool) -> tuple[Tensor, Tensor | None]:
        points, weights = _gradients(*self.parts[1:], self.weights, v)
        return points, weights if with_weights else None


@formula(2, out=(2, 2))
def _cholesky(base: Expr) -> tuple[Expr, Expr]:
    return cholesky(base)


@formula(2, 2, 2, 0, out=(2, 0, 1, 2))
def _decompose(base: Expr, whitener: Expr, x: Expr, weight: Expr) -> tuple[Expr, ...]:
    """The whitened point's weighted logarithm and log-variance, eigenvalues and eigenvectors."""
    parts = relative_spectrum(base, x)
    vectors, logs = whitener @ parts.frame, parts.values.log()
    centred = logs - logs.sum() / x.order
    variance = (centred * centred).sum() * weight / x.order
    return compose(vectors, logs * weight), variance, parts.values, vectors


@formula(0, out=0)
def _first_rate(variance: Expr) -> Expr:
    """Close to tanh(h) / h, at the typical h of `_curvature`."""
    return 1 / (1 + variance / 3).sqrt()


@formula(2, 2)
def _move(factor: Expr, step: Expr) -> Expr:
    """A step is never longer than 3, so five terms stand in for the exponential of its half."""
    half = step * 0.5
    squared = symmetric_matmul(half, half)
    rest = identity(step.order) * 0.5 + half * (1 / 6) + squared * (1 / 24)
    moved = factor + factor @ (half + symmetric_matmul(squared, rest))
    return symmetric_matmul(moved, moved.T)


@formula(2, 2)
def _covector(factor: Expr, grad: Expr) -> Expr:
    return sandwich(factor.T, grad.symmetric())


@formula(1, 0)
def _curvature(values: Expr, weight: Expr) -> Expr:
    """The Hessian's eigenvalues h coth h, where 2h is a difference of log-eigenvalues."""
    half = values * (0.5 * weight)
    return divided_differences(lambda v: v.log(), values) * (half + half.T)


@formula(2, 2, 2)
def _hessian(vectors: Expr, curvature: Expr, v: Expr) -> Expr:
    return sandwich(vectors, curvature * sandwich(vectors.T, v))


@formula(1, 2, 0, 2)
def _hessian_anew(values: Expr, vectors: Expr, weight: Expr, v: Expr) -> Expr:
    return _hessian.function(vectors, _curvature.function(values, weight), v)


@formula(2, 1, 2, 0, 2, out=(2, 0))
def _gradients(
    whitener: Expr, values: Expr, vectors: Expr, weight: Expr, v: Expr
) -> tuple[Expr, Expr]:
    rotated = sandwich(vectors.T, v)
    slopes = divided_differences(lambda v: v.log(), values) * weight
    return (
        sandwich(whitener.T @ vectors, slopes * rotated),
        (rotated.diagonal() * values.log()).sum(),
    )
