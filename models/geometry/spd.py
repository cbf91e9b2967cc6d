"""Symmetric positive definite matrices with the affine-invariant metric."""

import math
from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor

from ..linalg import congruence, expm, invsqrtm, logm, matmul
from ..linalg.calculus import inverse, relative_spectrum, sandwich, spectrum, tangent_spectrum
from ..linalg.engine import Expr, formula
from ..linalg.secant import Secant, square
from .fused import Formulas, FusedManifold
from .matrix import MatrixManifold
from .means import ESTIMATORS, Estimator, LocalModel, Pool, spd_karcher
from .means.moments import ArithmeticHarmonicMean, ArithmeticMean, HarmonicMean, if_definite

_LN2 = math.log(2)
_LINEAR = 60  # from here on, softplus is its argument even in float64


class SPD(FusedManifold, MatrixManifold):
    """n x n SPD matrices, at distance ‖logm(X^-½ Y X^-½)‖.

    The origin is the identity, and an invertible matrix g acts as g X gᵀ.

    Examples:
        >>> x = torch.diag(torch.tensor([3.0, 4.0]).exp())
        >>> round(SPD(2).dist(torch.eye(2), x).item(), 4)
        5.0
    """

    estimators: ClassVar[Mapping[str, Estimator]] = {
        **ESTIMATORS,
        "armagnac": ArithmeticHarmonicMean(learned=True),
        "arithmetic": ArithmeticMean(),
        "harmonic": HarmonicMean(),
        "gah": ArithmeticHarmonicMean(learned=False),
    }

    @property
    def formulas(self) -> Formulas:
        return Formulas(_dist, _squared_dist, _expmap, _logmap, _transp, _geodesic)

    def inner(self, x: Tensor, u: Tensor, v: Tensor) -> Tensor:
        return _inner(*self.checked(x, u, v))

    def act(self, g: Tensor, x: Tensor) -> Tensor:
        return congruence(*self.checked(g, x))

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        factors = [] if shift is None else [expm(0.5 * shift)]
        factors += [] if source is None else [invsqrtm(source)]
        return (
            congruence(matmul(*factors) if len(factors) == 2 else factors[0], x) if factors else x
        )

    def validated(self, x: Tensor) -> Tensor:
        return if_definite(x, 1.0)

    def exp_origin(self, u: Tensor) -> Tensor:
        return expm(u)

    def log_origin(self, x: Tensor) -> Tensor:
        return logm(x)

    def affine(self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None) -> Tensor:
        bias = self.origin(x.dtype, x.device) if shift is None else expm(0.5 * shift)
        return _affine(x, invsqrtm(mean), self._entry_factors(factors), bias)

    def rough_mean(self, points: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
        return spd_karcher.rough_mean(points, pool)

    def local_model(self, base: Tensor, points: Tensor, weights: Tensor) -> LocalModel:
        return spd_karcher.SPDLocalModel(self, base, points, weights)


@formula(2)
def softplus_shift(u: Expr) -> Expr:
    """The shift that translates by Γ = log₂(1 + 2ᵘ), where `u` itself would by Γ = exp(u / 2).

    The two agree to first order at zero, but the softplus grows only linearly.
    """

    def shift(v: Secant) -> Secant:
        excess = v.clamp(_LINEAR) - _LINEAR
        return 2 * ((1 + ((v - excess) * _LN2).exp()).log() / _LN2 + excess).log()

    return spectrum(u).map(shift)


@formula(2, 2, 2, out=0)
def _inner(x: Expr, u: Expr, v: Expr) -> Expr:
    precision = inverse(x.symmetric())
    return ((precision @ u.symmetric()) * (v.symmetric() @ precision)).sum()


def _squared_length(x: Expr, y: Expr) -> Expr:
    return relative_spectrum(x, y).trace(lambda v: square(v.log()))


_squared_dist = formula(2, 2, out=0)(_squared_length)


@formula(2, 2, out=0)
def _dist(x: Expr, y: Expr) -> Expr:
    return _squared_length(x, y).sqrt()


@formula(2, 2)
def _expmap(x: Expr, u: Expr) -> Expr:
    return tangent_spectrum(x, u).map(lambda v: v.exp())


@formula(2, 2)
def _logmap(x: Expr, y: Expr) -> Expr:
    return relative_spectrum(x, y).map(lambda v: v.log())


@formula(2, 2, 0)
def _geodesic(x: Expr, y: Expr, t: Expr) -> Expr:
    return relative_spectrum(x, y).map(lambda v: v.pow(t))


@formula(2, 2, 2)
def _transp(x: Expr, y: Expr, u: Expr) -> Expr:
    """E u Eᵀ with E = (y x⁻¹)^½, which is the midpoint times x⁻¹."""
    midpoint = relative_spectrum(x, y).map(lambda v: v.sqrt())
    return sandwich(midpoint @ inverse(x.symmetric()), u.symmetric())


@formula(2, 2, 2, 2)
def _affine(x: Expr, whitener: Expr, factors: Expr, bias: Expr) -> Expr:
    centred = sandwich(whitener, x.symmetric(), averaged=True)
    u = spectrum(centred).map(lambda v: v.positive().log())
    return sandwich(bias, spectrum(u * factors).map(lambda v: v.exp()))
