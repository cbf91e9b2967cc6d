"""The unit sphere."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..linalg import matmul
from ..linalg.engine import Expr, constant, formula
from ..linalg.engine.expression import atan2, where
from ..linalg.engine.gradient import gradients
from ..linalg.slerp import slerp_windows
from .fused import Formulas, FusedManifold
from .means import LocalModel, Pool
from .means.local_model import traced_tangent_part
from .means.recursive import recurse, recursion_steps
from .shapes import check_size

# Below this squared angle, two terms of a series are exact even in float64.
_SMALL = 1e-8


@dataclass(frozen=True)
class Sphere(FusedManifold):
    """The n-sphere: unit vectors with n + 1 entries, at their angle's distance.

    The origin is the vector with all entries equal, and a rotation matrix g acts as g x. All but
    `act` take time linear in n. Opposite points have no logarithm, and give NaN.

    Examples:
        >>> x, y, _ = torch.eye(3)
        >>> Sphere(2).geodesic(x, y, 1 / 3)  # 30° on
        tensor([0.8660, 0.5000, 0.0000])
    """

    n: int

    def __post_init__(self) -> None:
        check_size("Sphere", self.n, 1)

    @property
    def point_shape(self) -> tuple[int, ...]:
        return (self.n + 1,)

    @property
    def dim(self) -> int:
        return self.n

    def origin(
        self, dtype: torch.dtype | None = None, device: torch.device | None = None
    ) -> Tensor:
        return torch.full(self.point_shape, (self.n + 1) ** -0.5, dtype=dtype, device=device)

    @property
    def formulas(self) -> Formulas:
        return Formulas(_dist, _squared_dist, _expmap, _logmap, _transp, _geodesic)

    def act(self, g: Tensor, x: Tensor) -> Tensor:
        return matmul(self.checked(x)[0].unsqueeze(-2), g.mT).squeeze(-2)

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        return _reflect_twice(x, *self._mirrors(x, source, shift))

    def affine(self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None) -> Tensor:
        mirrors, origin = self._mirrors(x, mean, shift), self.origin(x.dtype, x.device)
        scaling = self._padded(factors), self._pivot(x), largest_angle(x.dtype)
        return _affine(x, origin, *mirrors, *scaling)

    def to_coordinates(self, u: Tensor) -> Tensor:
        return _reflect(*self.checked(u), self._pivot(u))[..., :-1]

    def from_coordinates(self, coordinates: Tensor) -> Tensor:
        return _reflect(torch.nn.functional.pad(coordinates, (0, 1)), self._pivot(coordinates))

    def rescale(self, u: Tensor, factors: Tensor) -> Tensor:
        return _rescale(u, self._padded(factors), self._pivot(u), largest_angle(u.dtype))

    def relu(self, x: Tensor) -> Tensor:
        return _relu(x, self.origin(x.dtype, x.device), self._pivot(x))

    def dot(self, u: Tensor, v: Tensor) -> Tensor:
        return _dot(u, v)

    def convolve(self, x: Tensor, windows: Tensor, weights: Tensor, method: str) -> Tensor:
        if method == "recursive" and x.numel():
            return slerp_windows(x, windows, recursion_steps(weights), _geodesic, self._recurse)
        return super().convolve(x, windows, weights, method)

    def convolve_each(self, x: Tensor, windows: Tensor, weights: Tensor, method: str) -> Tensor:
        if method == "recursive":
            return self.convolve(x, windows, weights, method)
        return super().convolve_each(x, windows, weights, method)

    def rough_mean(self, points: Tensor, pool: Pool) -> tuple[Tensor, float]:
        return _direction(
            pool.total(_weighted.summed(points, pool.weights)), self._pivot(points)
        ), 1.0

    def local_model(self, base: Tensor, points: Tensor, weights: Tensor) -> LocalModel:
        return _SphereModel(self, base, points, weights)

    def _recurse(self, x: Tensor, windows: Tensor, steps: Tensor) -> Tensor:
        return recurse(
            self, self.gathered(x, windows), steps.reshape(len(steps), -1, steps.shape[-1])
        )

    def _mirrors(
        self, like: Tensor, source: Tensor | None, shift: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Reflections along two unit vectors make a rotation by twice the angle between them."""
        origin = self.origin(like.dtype, like.device)
        return (
            origin if source is None else _halfway(source, origin, self._pivot(like)),
            origin if shift is None else _expmap(origin, 0.5 * shift),
        )

    def _padded(self, factors: Tensor) -> Tensor:
        return torch.nn.functional.pad(factors.expand(*factors.shape[:-1], self.n), (0, 1))

    def _pivot(self, like: Tensor) -> Tensor:
        return _pivot(self.n + 1, like.dtype, like.device)


def largest_angle(dtype: torch.dtype) -> float:
    """The longest turn that scaling may give: short enough of π for a logarithm to recover it."""
    return math.pi - math.sqrt(torch.finfo(dtype).eps)


@constant
def _pivot(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """The reflection along this unit vector turns the origin onto the last axis."""
    vector = size**-0.5 + (torch.arange(size, device=device) == size - 1).to(dtype)
    return vector / vector.norm()


class _SphereModel(LocalModel):
    """The tangents at the base are their own frame."""

    part_ranks = ()

    def moved(self, step: Tensor) -> Tensor:
        return _moved(self.base, step)

    def covector(self, grad: Tensor) -> Tensor:
        return _project(self.base, grad)

    def hessian(self, v: Tensor) -> Tensor:
        return _log_slope.summed(self.base, self.points, self.weights, self.to_frame(v))

    def gradients(self, v: Tensor, with_weights: bool) -> tuple[Tensor, Tensor | None]:
        points, weights = _log_gradients(self.base, self.points, self.weights, self.to_frame(v))
        return points, weights if with_weights else None

    def to_frame(self, u: Tensor) -> Tensor:
        return _project(self.base, u)

    def from_frame(self, v: Tensor) -> Tensor:
        return _project(self.base, v)

    def tangent_part(self, v: Tensor) -> Tensor:
        return _tangent_part(self.base, v)

    def summed_logs(self, base: Tensor, points: Tensor, weights: Tensor) -> Tensor:
        return _weighted_log.summed(base, points, weights)


def _length(u: Expr) -> Expr:
    return (u * u).sum().sqrt()


def _rejection(x: Expr, u: Expr) -> Expr:
    return u - (x * u).sum() * x


def _reflected(x: Expr, axis: Expr) -> Expr:
    return x - (2 * (x * axis).sum()) * axis


@formula(1, 1, out=1)
def _tangent_part(x: Expr, v: Expr) -> Expr:
    return traced_tangent_part(_rejection, x, v)


def _exp(x: Expr, u: Expr) -> Expr:
    squared = (u * u).sum()
    small = squared < _SMALL
    angle = where(small, 1, squared).sqrt()
    cos = where(small, 1 - squared / 2, angle.cos())
    return cos * x + where(small, 1 - squared / 6, angle.sin() / angle) * u


class _Arc(NamedTuple):
    """From x to y: y's part `across` x, its `squared` length, the cosine, and angle over sine."""

    across: Expr
    squared: Expr
    cos: Expr
    stretch: Expr

    @property
    def bend(self) -> Expr:
        """(1 - θ cot θ) / sin² θ. Its rounding error is small beside 1 / sin² θ, which serves."""
        is_flat = where(self.cos < 0, 1, self.squared) < _SMALL
        return where(is_flat, 1 / 3, (1 - self.stretch * self.cos) / self.squared)


def _arc(x: Expr, y: Expr) -> _Arc:
    cos = (x * y).sum()
    # Subtracting the nearer of x and -x is exact, so the rest keeps its relative accuracy.
    across = _rejection(x, y - where(cos < 0, -1, 1) * x)
    squared = (across * across).sum()
    small = where(cos < 0, 1, squared) < _SMALL
    sin = where(small, 1, squared).sqrt()
    return _Arc(across, squared, cos, where(small, 1 + squared / 6, atan2(sin, cos) / sin))


def _log(x: Expr, y: Expr, scale: Expr | float = 1) -> Expr:
    arc = _arc(x, y)
    return arc.across * (arc.stretch * scale)


@formula(1, 1, out=0)
def _dot(u: Expr, v: Expr) -> Expr:
    return (u * v).sum()


def _angle(x: Expr, y: Expr) -> Expr:
    """Unlike an arccosine, this is accurate near 0 and near π."""
    return 2 * atan2(_length(x - y), _length(x + y))


@formula(1, 1, out=0)
def _squared_dist(x: Expr, y: Expr) -> Expr:
    gap, total, angle = x - y, x + y, _angle(x, y)
    near, far = (gap * gap).sum(), (total * total).sum()
    small = near < _SMALL
    ratio = near / where(small, far, 1)
    return where(small, ratio * (4 - ratio * (8 / 3)), angle * angle)


@formula(1, 1, 0, out=1)
def _weighted_log(x: Expr, y: Expr, weight: Expr) -> Expr:
    return _log(x, y, weight)


@formula(1, 1, 0, 1, out=1)
def _log_slope(x: Expr, y: Expr, weight: Expr, v: Expr) -> Expr:
    """The Hessian is 1 along the arc, and θ cot θ across it."""
    arc = _arc(x, y)
    along = (arc.across * v).sum() * arc.bend
    return v * (arc.stretch * arc.cos * weight) + arc.across * (along * weight)


@formula(1, 1, 0, 1, out=(1, 0))
def _log_gradients(x: Expr, y: Expr, weight: Expr, v: Expr) -> tuple[Expr, ...]:
    return tuple(gradients([_log(x, y, weight)], [v], [y, weight]))


@formula(1, 0, out=1)
def _weighted(x: Expr, weight: Expr) -> Expr:
    return x * weight


@formula(1, 1, out=1)
def _direction(u: Expr, spare: Expr) -> Expr:
    length = _length(u)
    return where(length < 1e-30, spare, u / length)


@formula(1, 1, out=1)
def _moved(x: Expr, step: Expr) -> Expr:
    return _exp(x, _rejection(x, step))


@formula(1, 1, 0, out=1)
def _geodesic(x: Expr, y: Expr, t: Expr) -> Expr:
    return _exp(x, _log(x, y, t))


@formula(1, 1, 1, out=1)
def _transp(x: Expr, y: Expr, u: Expr) -> Expr:
    middle = x + y
    return _reflected(u, middle / _length(middle))


@formula(1, 1, 1, out=1)
def _halfway(x: Expr, origin: Expr, spare: Expr) -> Expr:
    """The midpoint. Opposite the origin, every direction across it gives one."""
    cos, total = (x * origin).sum(), x + origin
    across = _rejection(origin, _rejection(origin, total))
    squared = (across * across).sum()
    # Near the opposite point the sum's part along the origin, 1 + cos, is lost to rounding.
    far = across + origin * (squared / (1 + abs(cos)))
    opposite = squared < 1e-4 * (total * total).sum() + 1e-30
    middle = where(cos < -0.5, where(opposite, _rejection(origin, spare), far), total)
    return middle / _length(middle)


@formula(1, 1, 1, out=1)
def _reflect_twice(x: Expr, first: Expr, second: Expr) -> Expr:
    return _reflected(_reflected(x, first), second)


def _rescaled(u: Expr, factors: Expr, pivot: Expr, limit: Expr) -> Expr:
    coordinates = _reflected(u, pivot) * factors
    return _reflected(coordinates, pivot) * (limit / _length(coordinates).clamp(limit))


@formula(1, 1, 1, 1, 1, 1, 0, out=1)
def _affine(
    x: Expr, origin: Expr, first: Expr, second: Expr, factors: Expr, pivot: Expr, limit: Expr
) -> Expr:
    # Between the mirrors the mean lies opposite the origin.
    u = _rescaled(_log(-origin, _reflected(x, first)), factors, pivot, limit)
    return _reflected(_exp(-origin, u), second)


@formula(1, 1, 1, out=1)
def _relu(x: Expr, origin: Expr, pivot: Expr) -> Expr:
    return _exp(origin, _reflected(_reflected(_log(origin, x), pivot).clamp(0), pivot))


_dist = formula(1, 1, out=0)(_angle)
_rescale = formula(1, 1, 1, 0, out=1)(_rescaled)
_expmap = formula(1, 1, out=1)(_exp)
_logmap = formula(1, 1, out=1)(_log)
_project = formula(1, 1, out=1)(_rejection)
_reflect = formula(1, 1, out=1)(_reflected)
