"""Correlation matrices of full rank with the off-log metric."""

from collections.abc import Sequence

import torch
from numpy.polynomial import Legendre
from torch import Tensor

from ..linalg.calculus import Spectrum, compose, inverse, spectrum
from ..linalg.engine import Expr, Loop, common_tensors, formula
from ..linalg.engine.door import are_ordinary
from ..linalg.engine.expression import identity, where
from ..linalg.engine.gradient import gradients
from ..linalg.engine.loops import Round
from ..linalg.engine.transforms import concretely
from ..linalg.triangular import with_diagonal
from .base import Manifold
from .pullback import MatrixSpace, Pullback

_ROUNDS = 100
# Nodes of `_sensitivity`: enough for a Newton step, and for a derivative that is exact to the
# condition number times epsilon.
_ROUGH, _EXACT = 6, 14


class Hollow(MatrixSpace):
    """The symmetric n x n matrices with zeros on the diagonal."""

    _has_diagonal = False


class Correlation(Pullback):
    """n x n correlation matrices of full rank, at distance ‖off(logm X) - off(logm Y)‖.

    off zeroes the diagonal, so that for n = 2 this is Fisher's z. Distances do not depend on the
    variables' order. It is a Lie group under addition of off(logm X), and a tangent vector is a
    change of that. Any SPD matrix stands for its correlations: its variances are dropped.

    Archakov and Hansen, "A new parametrization of correlation matrices", arXiv:2012.02395.
    Thanwerdas, "Permutation-invariant log-Euclidean geometries on full-rank correlation matrices",
    SIAM Journal on Matrix Analysis and Applications, 2024.

    Examples:
        >>> import torch
        >>> x = torch.tensor([[1.0, 0.8], [0.8, 1.0]])
        >>> Correlation(2).geodesic(torch.eye(2), x, 0.5)
        tensor([[1.0000, 0.5000],
                [0.5000, 1.0000]])
    """

    _has_diagonal = False

    @property
    def chart(self) -> Manifold:
        return Hollow(self.n)

    def to_chart(self, x: Tensor) -> Tensor:
        return _off_log(*self.checked(x))

    def from_chart(self, x: Tensor) -> Tensor:
        (x,) = common_tensors(self.checked(x))
        # The number of rounds depends on the data, so a compiled graph breaks here.
        find = torch.compiler.disable(_diagonal) if torch.compiler.is_compiling() else _diagonal
        return _completed(x, find(x))


def _correlations(x: Expr) -> Expr:
    scales = 1 / x.diagonal().positive().sqrt()
    return with_diagonal(x * (scales * scales.T), scales * 0 + 1)


@formula(2)
def _off_log(x: Expr) -> Expr:
    return with_diagonal(spectrum(_correlations(x)).map(lambda v: v.positive().log()), 0)


def _diagonal(u: Tensor) -> Tensor:
    """The one diagonal with which the exponential of `u` has ones on its own."""
    return _solved(u.detach()) if are_ordinary([u]) else concretely(_solved, u)


def _solved(u: Tensor) -> Tensor:
    loop = Loop(_round, (torch.finfo(u.dtype).eps,), (1,), None, (1,))
    failure = f"a correlation matrix was not found in {_ROUNDS} iterations"
    return loop([_first_diagonal(u)], [u], _ROUNDS, failure)[0]


def _round(eps: float, state: Sequence[Tensor], items: Sequence[Tensor]) -> Round:
    busy, diagonal = _newton_step(*items, *state, eps)
    return busy, [diagonal], [diagonal]


@formula(2, out=1)
def _first_diagonal(u: Expr) -> Expr:
    return -(1 + 0.5 * (u * u).sum(0)).log()


@formula(2, 1, 0, out=(0, 1))
def _newton_step(u: Expr, diagonal: Expr, eps: Expr) -> tuple[Expr, Expr]:
    """Whether another step is needed to zero the log-variances, and the next diagonal."""
    parts = spectrum(with_diagonal(u, diagonal))
    top = parts.values.max()
    parts = parts._replace(values=parts.values - top)  # so that no power overflows
    variances = _variances(parts)
    miss = variances.log() + top
    worst = abs(miss).max()
    # Far from the solution, Archakov and Hansen's step is the safe one.
    step = where(worst > 2, miss, (variances * miss) @ inverse(_sensitivity(parts, _ROUGH)))
    # This step squares the miss.
    tolerance = 0.1 * eps.sqrt() + 16 * eps * abs(parts.values).max()
    return where(worst > tolerance, 1, 0), diagonal - step


def _variances(parts: Spectrum) -> Expr:
    return (parts.frame * parts.frame * parts.values.exp()).sum(1).T


def _sensitivity(parts: Spectrum, count: int) -> Expr:
    """The derivative of the diagonal of C = expm A in that of A: ∫ Cᵗ ∘ C¹⁻ᵗ dt from 0 to 1.

    Lobatto's rule on `count` nodes takes n³ steps where the exact sum takes n⁴. It errs upwards,
    so a Newton step never overshoots by it.
    """
    legendre, end = Legendre.basis(count - 1), 2 / (count * (count - 1))
    total = identity(parts.x.order) * (_variances(parts) * end)
    for node in legendre.deriv().roots()[: count // 2 - 1]:  # the others mirror these
        first, second = ((parts.values * ((1 + t) / 2)).exp() for t in (node, -node))
        first = first * (end / legendre(node) ** 2)
        total = total + compose(parts.frame, first) * compose(parts.frame, second)
    return total


@formula(2, 1)
def _completed(u: Expr, diagonal: Expr) -> Expr:
    """The exponential of `u` with its `_diagonal`, whose derivatives are implicit."""
    logarithm = with_diagonal(u, diagonal.detached())
    parts, eye = spectrum(logarithm), identity(u.order)
    power = parts.map(lambda v: v.exp())
    compliance = inverse(_sensitivity(parts, _EXACT)).detached()

    def pullback(g: Expr) -> tuple[Expr]:
        (free,) = gradients([power], [g], [logarithm])
        (bound,) = gradients([power], [g - eye * (free.diagonal() @ compliance)], [logarithm])
        return (with_diagonal(bound, 0),)

    def expansion() -> Expr:
        """Each of Newton's steps has the length zero, and makes one more derivative right."""
        corrected, result = logarithm, power
        for _ in range(2):
            corrected = corrected - eye * (result.diagonal().displacement() @ compliance)
            result = spectrum(corrected).map(lambda v: v.exp())
        return _correlations(result)

    return _correlations(power).with_gradient((u,), pullback).with_expansion(expansion)
