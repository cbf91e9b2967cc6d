"""Subspaces, as their orthogonal projectors.

For projectors P and Q with principal angles θ, the eigenvalues of S = P + Q - I are ±cos θ. Every
logarithm and distance here is a bounded function of S.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..linalg import congruence, matmul
from ..linalg.calculus import Spectrum, compose, inverse, sandwich, spectrum
from ..linalg.engine import Expr, constant, formula
from ..linalg.engine.expression import cholesky, identity, symmetric_matmul, where
from ..linalg.rotations import angle_over_sine, largest_turn
from ..linalg.secant import divided_differences, square
from ..linalg.triangular import below_diagonal
from ..linalg.trigonometric import cosine, sine
from .fused import Formulas, FusedManifold, strictness
from .matrix import weighted
from .means import LocalModel, Pool
from .means.local_model import traced_tangent_part
from .shapes import check_size, is_whole
from .sphere import largest_angle


@dataclass(frozen=True)
class Grassmann(FusedManifold):
    """The p-dimensional subspaces of ℝⁿ, each as the n x n matrix that projects onto it.

    The distance is √2 ‖θ‖ for the principal angles θ, the origin spans the first p axes, and an
    orthogonal matrix g acts as g X gᵀ. Where an angle is π/2 there are several shortest geodesics,
    and one of them is taken. A matrix that is plainly no projector gives NaN, as does the rare pair
    with several such angles that rounding leaves undecided.

    Bendokat, Zimmermann and Absil, "A Grassmann manifold handbook", arXiv:2011.13699.

    Examples:
        >>> import torch
        >>> lines = Grassmann(2, 1)
        >>> x = lines.from_basis(torch.tensor([[3.0], [3.0]]))
        >>> lines.dist(lines.origin(), x) / 2**0.5  # π / 4
        tensor(0.7854)
    """

    n: int
    p: int

    def __post_init__(self) -> None:
        check_size("Grassmann", self.n, 2)
        if not is_whole(self.p, 1) or self.p >= self.n:
            raise ValueError(
                f"Grassmann needs a whole number p from 1 to n - 1 = {self.n - 1}, got {self.p!r}"
            )

    @property
    def point_shape(self) -> tuple[int, ...]:
        return self.n, self.n

    @property
    def dim(self) -> int:
        return self.p * (self.n - self.p)

    def origin(
        self, dtype: torch.dtype | None = None, device: torch.device | None = None
    ) -> Tensor:
        return pad(torch.eye(self.p, dtype=dtype, device=device), (0, self.n - self.p) * 2)

    def leading_shape(self, x: Tensor) -> torch.Size:
        if x.shape[-2:] == (self.n, self.p):
            raise ValueError(f"{self} takes projectors: make them of bases with from_basis")
        return super().leading_shape(x)

    def from_basis(self, basis: Tensor) -> Tensor:
        """The subspaces spanned by the columns of `basis`, ``(..., n, p)``. NaN if dependent."""
        if basis.shape[-2:] != (self.n, self.p):
            raise ValueError(
                f"{self} expects bases of shape {(self.n, self.p)}, got {tuple(basis.shape)}"
            )
        return _spanned(basis)

    @property
    def formulas(self) -> Formulas:
        return Formulas(_dist, _squared_dist, _expmap, _logmap, _transp, _geodesic)

    def constants(self, like: Tensor) -> tuple[Tensor, ...]:
        strict = strictness(like)
        return strict, _nudge(self.n, strict.dtype, strict.device)

    def act(self, g: Tensor, x: Tensor) -> Tensor:
        return congruence(*self.checked(g, x))

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        origin = self.origin(x.dtype, x.device)
        turns = [] if shift is None else [_rotation(origin, shift)]
        turns += [] if source is None else [_rotation(origin, -self.log_origin(source))]
        turn = matmul(*turns) if len(turns) == 2 else turns[0] if turns else None
        return x if turn is None else self.act(turn, x)

    def validated(self, x: Tensor) -> Tensor:
        return _validated(x, self.origin(x.dtype, x.device), strictness(x))

    def to_coordinates(self, u: Tensor) -> Tensor:
        (u,), p = self.checked(u), self.p
        return (u[..., p:, :p] + u[..., :p, p:].mT).flatten(-2) * math.sqrt(0.5)

    def from_coordinates(self, coordinates: Tensor) -> Tensor:
        if coordinates.shape[-1:] != (self.dim,):
            raise ValueError(f"{self} has {self.dim} coordinates, got {tuple(coordinates.shape)}")
        block = coordinates.unflatten(-1, (self.n - self.p, self.p)) * math.sqrt(0.5)
        lower = pad(block, (0, self.n - self.p, self.p, 0))
        return lower + lower.mT

    def rescale(self, u: Tensor, factors: Tensor) -> Tensor:
        entries = self.from_coordinates(factors.expand(*factors.shape[:-1], self.dim))
        u, generator = _scaled(u, entries, self.origin(u.dtype, u.device))
        return _shortened(u, largest_turn(generator), largest_angle(u.dtype) / 2)

    def relu(self, x: Tensor) -> Tensor:
        return self.exp_origin(self.log_origin(x).relu())

    def rough_mean(self, points: Tensor, pool: Pool) -> tuple[Tensor, float]:
        """The projector nearest to the arithmetic mean."""
        return _nearest(pool.total(weighted.summed(points, pool.weights)), self.p), float(self.n)

    def local_model(self, base: Tensor, points: Tensor, weights: Tensor) -> LocalModel:
        return _GrassmannModel(self, base, points, weights)


@constant
def _nudge(n: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A symmetric matrix with no pattern, far above rounding error, that decides between geodesics.

    What it adds to a logarithm's error is then about what rounding takes from the length.
    """
    roots = torch.arange(2, n + 2, dtype=dtype, device=device).sqrt()
    return (7 * roots * roots[:, None]).sin() * torch.finfo(dtype).eps ** (2 / 3)


class _GrassmannModel(LocalModel):
    """The tangents at the base are their own frame, and each point is decomposed only once."""

    manifold: Grassmann

    @cached_property
    def _decomposed(self) -> tuple[Tensor, ...]:
        constants = self.manifold.constants(self.base)
        return _decompose.summed(self.base, self.points, self.weights, *constants, count=1)

    @cached_property
    def residual(self) -> Tensor:
        return self._decomposed[0]

    @cached_property
    def parts(self) -> Sequence[Tensor]:
        """The eigenvalues and eigenvectors of each point's S."""
        return self._decomposed[1:]

    @cached_property
    def _slopes(self) -> tuple[Tensor, Tensor, Tensor]:
        return _slopes(self.parts[0])

    def moved(self, step: Tensor) -> Tensor:
        return self.manifold.expmap(self.base, step)

    def covector(self, grad: Tensor) -> Tensor:
        return _tangent(self.base, grad)

    def to_frame(self, u: Tensor) -> Tensor:
        return _tangent(self.base, u)

    def from_frame(self, v: Tensor) -> Tensor:
        return _tangent(self.base, v)

    def tangent_part(self, v: Tensor) -> Tensor:
        return _tangent_part(self.base, v)

    def hessian(self, v: Tensor) -> Tensor:
        curvatures = self._slopes[2]
        return _tangent(self.base, _filtered.summed(self.parts[1], curvatures, self.weights, v))

    def gradients(self, v: Tensor, with_weights: bool) -> tuple[Tensor, Tensor | None]:
        (stretches, slopes, _), vectors = self._slopes, self.parts[1]
        weights = _weight_gradient(vectors, stretches, v) if with_weights else None
        return _filtered(vectors, slopes, self.weights, v), weights


def _across(x: Expr, u: Expr) -> Expr:
    """The part of `u` that maps the subspace to its complement, and back."""
    half = x.symmetric() @ u.symmetric()
    return 2 * (half - half @ x.symmetric()).symmetric()


@formula(2, 2)
def _tangent_part(x: Expr, v: Expr) -> Expr:
    return traced_tangent_part(_across, x, v)


def _if_projector(x: Expr, peer: Expr, strict: Expr) -> Expr:
    """`x`, or NaN unless its eigenvalues and their squares both sum to the rank of `peer`."""
    x, rank = x.symmetric(), peer.trace()
    miss = abs(x.trace() - rank) + abs((x * x).sum() - rank)
    return x * where(miss * strict < rank.sqrt(), 1, math.nan)


def _size(v: Any) -> Any:
    """|v| as a `ScalarFunction`, with the slope zero at zero."""
    return (square(v) + 1e-34).sqrt()


def _stretch(v: Any) -> Any:
    """±θ / sin θ from ±cos θ. The tangent part of this function of S is the logarithm."""
    size = _size(v)
    return v / size * angle_over_sine(size)


def _squared_length(x: Expr, y: Expr, strict: Expr, nudge: Expr) -> Expr:
    """The difference has the eigenvalues ±sin θ, to their relative accuracy."""
    x, y = _if_projector(x, y, strict), _if_projector(y, x, strict)
    ratios = spectrum(x + y - identity(x.order)).map(lambda v: angle_over_sine(_size(v)))
    angles = (y - x) @ ratios
    return (angles * angles).sum()


_squared_dist = formula(2, 2, 0, 2, out=0)(_squared_length)


@formula(2, 2, 0, 2, out=0)
def _dist(x: Expr, y: Expr, *constants: Expr) -> Expr:
    return _squared_length(x, y, *constants).sqrt()


def _tie_break(x: Expr, total: Expr, nudge: Expr) -> tuple[Expr, Expr]:
    """Whether an angle is nearly π/2, and a push that keeps rounding from picking its sign."""
    size, eye = nudge.max(), identity(x.order)
    null = inverse(symmetric_matmul(total, total) + eye * size) * size  # projects on those planes
    push, count = _across(x, sandwich(null, nudge)), null.trace()
    onwards = where((push * total).sum() < 0, -size, size)
    return count > 1, push * (onwards * (count / (push * push).sum()).sqrt())


def _log(x: Expr, y: Expr, strict: Expr, nudge: Expr) -> tuple[Expr, Spectrum]:
    """The logarithm, and the spectrum of S."""
    x, y = _if_projector(x, y, strict), _if_projector(y, x, strict)
    total = x + y - identity(x.order)
    is_tied, push = _tie_break(x.detached(), total.detached(), nudge)
    parts = spectrum(total + where(is_tied, push.detached(), 0))
    # S and the difference have one tangent part, which only the latter has exactly when small.
    log = _across(x, y - x + parts.map(lambda v: _stretch(v) - v))
    # Of several ties one may be left unbroken, which shortens the result.
    cosines = parts.values.detached()
    lost = (square(_stretch(cosines)) * (1 - square(cosines))).sum() - (log * log).sum()
    return log * where(where(is_tied, lost, 0) > 4 * nudge.max().sqrt(), math.nan, 1), parts


@formula(2, 2, 0, 2)
def _logmap(x: Expr, y: Expr, *constants: Expr) -> Expr:
    return _log(x, y, *constants)[0]


def _turn(x: Expr, u: Expr) -> Expr:
    """The rotation that carries `x` along the geodesic of the tangent `u`."""
    angles = spectrum(u)
    return angles.map(cosine) + angles.map(sine) @ (2 * x.symmetric() - identity(x.order))


def _purified(x: Expr) -> Expr:
    """3x² - 2x³ squares the error of a near projector, so that none builds up."""
    return symmetric_matmul(symmetric_matmul(x, x), 3 * identity(x.order) - 2 * x)


def _exp(x: Expr, u: Expr) -> Expr:
    return _purified(sandwich(_turn(x, u), x.symmetric()))


@formula(2, 2, 0, 2)
def _expmap(x: Expr, u: Expr, strict: Expr, _: Expr) -> Expr:
    return _exp(_if_projector(x, x, strict), _across(x, u))


@formula(2, 2, 0, 0, 2)
def _geodesic(x: Expr, y: Expr, t: Expr, *constants: Expr) -> Expr:
    return _exp(x, _log(x, y, *constants)[0] * t)


@formula(2, 2, 2, 0, 2)
def _transp(x: Expr, y: Expr, u: Expr, *constants: Expr) -> Expr:
    return sandwich(_turn(x, _log(x, y, *constants)[0]), u.symmetric())


@formula(2)
def _spanned(basis: Expr) -> Expr:
    """Orthonormalising twice makes up for the squared condition number of the Gram matrix."""
    basis = basis * (1 / abs(basis).max().detached())
    basis = basis @ cholesky(symmetric_matmul(basis.T, basis))[1].detached().T
    correction = inverse(symmetric_matmul(basis.T, basis))
    # It is near the identity, unless only rounding error tells a column from the others.
    return sandwich(basis, correction) * where(abs(correction).max() < 1e3, 1, math.nan)


@formula(2, 2, 2, out=(2, 2))
def _scaled(u: Expr, entries: Expr, origin: Expr) -> tuple[Expr, Expr]:
    """The scaled tangent, and the skew matrix whose exponential is its `_turn`."""
    u = u * entries * math.sqrt(2)
    return u, u * (2 * origin.diagonal() - 1)


@formula(2, 0, 0)
def _shortened(u: Expr, angle: Expr, limit: Expr) -> Expr:
    return u * (limit / angle.clamp(limit))


@formula(2, 0)
def _nearest(x: Expr, rank: Expr) -> Expr:
    parts = spectrum(x)
    gaps = parts.values.T - parts.values
    ahead = where(abs(gaps) > 0, where(gaps > 0, 1, 0), where(below_diagonal(x.order), 1, 0))
    return _purified(compose(parts.frame, where(ahead.sum(0) < rank, 1, 0)))


@formula(2, 2, 0, 0, 2, out=(2, 1, 2))
def _decompose(x: Expr, y: Expr, weight: Expr, *constants: Expr) -> tuple[Expr, ...]:
    log, parts = _log(x, y, *constants)
    return log * weight, parts.values, parts.frame


@formula(1, out=(1, 2, 2))
def _slopes(values: Expr) -> tuple[Expr, ...]:
    """`_stretch`, and in the eigenbasis the factors of the logarithm's two derivatives."""
    stretches, slopes = _stretch(values), divided_differences(_stretch, values)
    cotangents = values * stretches
    return stretches, slopes, cotangents + cotangents.T - slopes


@formula(2, 2, 0, 2)
def _filtered(vectors: Expr, factors: Expr, weight: Expr, v: Expr) -> Expr:
    return sandwich(vectors, factors * weight * sandwich(vectors.T, v))


@formula(2, 1, 2, out=0)
def _weight_gradient(vectors: Expr, stretches: Expr, v: Expr) -> Expr:
    return (sandwich(vectors.T, v).diagonal() * stretches).sum()


_tangent = formula(2, 2)(_across)
_validated = formula(2, 2, 0)(_if_projector)
_rotation = formula(2, 2)(_turn)
