"""Hyperbolic space.

At r from the origin entries have the size eʳ, so a Minkowski product loses e²ʳ epsilons. No formula
here takes one: each works on the spatial entries, from differences or as seen from the origin.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..linalg import matmul
from ..linalg.engine import Expr, formula
from ..linalg.engine.expression import literal, where
from ..linalg.engine.gradient import gradients
from ..linalg.stacked import stacked
from .fused import Formulas, FusedManifold, strictness
from .means import LocalModel, Pool
from .shapes import check_size

# Below this squared length, two terms of a series are exact even in float64.
_SMALL = 1e-8


@dataclass(frozen=True)
class Hyperbolic(FusedManifold):
    """The Lorentz model of curvature -1: vectors (√(1 + ‖s‖²), s) with n + 1 entries, time first.

    The distance is arccosh(x₀y₀ - x₁y₁ - … - xₙyₙ), the origin is (1, 0, …, 0), and a Lorentz
    matrix g acts as g x. A vector off the hyperboloid gives NaN. At r from the origin, errors stay
    near cosh r epsilons, which is how far rounding its entries moves a point.

    Examples:
        >>> import torch
        >>> plane = Hyperbolic(2)
        >>> x = plane.exp_origin(plane.from_coordinates(torch.tensor([[3.0, 0.0], [-1.0, 0.0]])))
        >>> round(plane.dist(x[0], x[1]).item(), 4)
        4.0
        >>> plane.mean(x)  # cosh 1, sinh 1
        tensor([1.5431, 1.1752, 0.0000])
    """

    n: int

    def __post_init__(self) -> None:
        check_size("Hyperbolic", self.n, 1)

    @property
    def point_shape(self) -> tuple[int, ...]:
        return (self.n + 1,)

    @property
    def dim(self) -> int:
        return self.n

    def origin(
        self, dtype: torch.dtype | None = None, device: torch.device | None = None
    ) -> Tensor:
        return pad(torch.ones(1, dtype=dtype, device=device), (0, self.n))

    @property
    def formulas(self) -> Formulas:
        return Formulas(_dist, _squared_dist, _expmap, _logmap, _transp, _geodesic)

    def constants(self, like: Tensor) -> tuple[Tensor, ...]:
        return (strictness(like),)

    def inner(self, x: Tensor, u: Tensor, v: Tensor) -> Tensor:
        return _inner(*self.checked(x, u, v), strictness(x))

    def act(self, g: Tensor, x: Tensor) -> Tensor:
        return matmul(self.checked(x)[0].unsqueeze(-2), g.mT).squeeze(-2)

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        source = self.origin(x.dtype, x.device) if source is None else source
        return _translate(*self.checked(x, source), self._target(x, shift), strictness(x))

    def to_coordinates(self, u: Tensor) -> Tensor:
        return self.checked(u)[0][..., 1:]

    def from_coordinates(self, coordinates: Tensor) -> Tensor:
        return self.checked(pad(coordinates, (1, 0)))[0]

    def exp_origin(self, u: Tensor) -> Tensor:
        return _exp_origin(*self.checked(u))

    def log_origin(self, x: Tensor) -> Tensor:
        return _log_origin(*self.checked(x), strictness(x))

    def affine(self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None) -> Tensor:
        factors = self.from_coordinates(factors.expand(*factors.shape[:-1], self.n))
        return _affine(x, mean, factors, self._target(x, shift), strictness(x))

    def validated(self, x: Tensor) -> Tensor:
        return self.translate(x, None, None)

    def relu(self, x: Tensor) -> Tensor:
        return _relu(x, strictness(x))

    def rough_mean(self, points: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
        return _centroid(
            *map(pool.total, _moments.summed(points, pool.weights, strictness(points)))
        )

    def local_model(self, base: Tensor, points: Tensor, weights: Tensor) -> LocalModel:
        return _HyperbolicModel(self, base, points, weights)

    def _target(self, like: Tensor, shift: Tensor | None) -> Tensor:
        return self.origin(like.dtype, like.device) if shift is None else self.exp_origin(shift)


class _HyperbolicModel(LocalModel):
    """The frame is the origin's, carried to the base. `rough_mean` has checked the points."""

    part_ranks = ()

    @cached_property
    def _sums(self) -> tuple[Tensor, Tensor]:
        return _log_and_curvature.summed(self.base, self.points, self.weights)

    @cached_property
    def residual(self) -> Tensor:
        return self._sums[0]

    def first_rate(self, pool: Pool) -> Tensor:
        return _reciprocal(pool.total(self._sums[1]))

    def moved(self, step: Tensor) -> Tensor:
        return _moved(self.base, step)

    def covector(self, grad: Tensor) -> Tensor:
        return _covector(self.base, grad)

    def tangent_part(self, v: Tensor) -> Tensor:
        return v

    def hessian(self, v: Tensor) -> Tensor:
        return _hessian.summed(self.base, self.points, self.weights, v)

    def gradients(self, v: Tensor, with_weights: bool) -> tuple[Tensor, Tensor | None]:
        points, weights = _log_gradients(self.base, self.points, self.weights, v)
        return points, weights if with_weights else None


def _dot(u: Expr, v: Expr) -> Expr:
    return (u * v).sum(1)


def _time_axis(like: Expr) -> Expr:
    return literal([1] + [0] * (like.shape[1] - 1))


def _spatial(u: Expr) -> Expr:
    return u * literal([0] + [1] * (u.shape[1] - 1))


class _Point(NamedTuple):
    """A point's time, and its entries with zero in the time's place."""

    time: Expr
    space: Expr

    @classmethod
    def above(cls, space: Expr) -> Self:
        time = (1 + _dot(space, space)).sqrt()
        return cls(time.with_gradient([space], lambda g: [space * (g / time)]), space)

    @classmethod
    def read(cls, x: Expr) -> Self:
        """The given time is ignored: near the light cone, its rounding would move the point."""
        return cls.above(_spatial(x))

    def entries(self) -> Expr:
        return self.space + _time_axis(self.space) * self.time

    def tangent(self, w: Expr) -> Expr:
        """The tangent here whose spatial entries are `w`."""
        return w + _time_axis(w) * (_dot(self.space, w) / self.time)

    def pulled(self, w: Expr) -> Expr:
        """That tangent, carried to the origin."""
        return w - self.space * (_dot(self.space, w) / (self.time * (1 + self.time)))

    def boosted(self, time: Expr | float, w: Expr) -> Expr:
        """The spatial entries of (`time`, `w`) after the boost that takes the origin here."""
        return w + self.space * (_dot(self.space, w) / (1 + self.time) + time)


def _if_points(value: Expr, strict: Expr | None, *vectors: Expr) -> Expr:
    """`value`, or NaN if the time of one of the `vectors` is too far off."""
    if strict is None:
        return value
    misses = (_dot(x, _time_axis(x)) / _Point.read(x).time - 1 for x in vectors)
    first, *rest = (miss * miss for miss in misses)
    result = where(sum(rest, first) * (strict * strict) < 1, value, math.nan)
    return result.with_gradient([value], lambda g: [g])


class _Pair:
    """Two points at the distance d.

    Attributes:
        gap: The spatial entries of y - x, and `lapse` its time.
        excess: cosh d - 1.
    """

    def __init__(self, x: Expr, y: Expr, strict: Expr | None = None) -> None:
        self.start, self.end = start, end = _Point.read(x), _Point.read(y)
        self.gap = gap = end.space - start.space
        self.lapse = lapse = _dot(gap, start.space + end.space) / (start.time + end.time)

        # Where x₀y₀ - (1 + x·y) cancels, it is taken from the difference of the two squares.
        times, overlap = start.time * end.time, 1 + _dot(start.space, end.space)
        pulled = start.pulled(gap)
        near = _dot(pulled, pulled) * (start.time * start.time / (times + overlap))
        excess = _if_points(where(2 * overlap < times, times - overlap, near), strict, x, y).kept()

        def pullback(g: Expr) -> list[Expr]:
            cross = gap * start.time - start.space * lapse
            return [cross * (-g / start.time), cross * (g / end.time)]

        self.excess = excess.with_gradient([start.space, end.space], pullback)

    def seen(self) -> Expr:
        """The spatial entries of y, after the boost that takes x to the origin."""
        return self.gap - self.start.space * ((self.lapse + self.excess) / (1 + self.start.time))

    def log(self, scale: Expr | float = 1) -> Expr:
        """The logarithm of y at x, carried to the origin."""
        return self.seen() * (_shrinkage(self.excess) * scale)


def _over_sinh(power: Expr) -> Expr:
    """d / sinh d from eᵈ, which is rounded once and used twice, so that its error cancels."""
    return 2 * power * power.log() / ((power - 1) * (power + 1))


def _squared_sinh(excess: Expr) -> Expr:
    return excess * (excess + 2)


def _power(excess: Expr) -> Expr:
    """eᵈ."""
    return 1 + excess + _squared_sinh(excess).sqrt()


def _shrinkage(excess: Expr) -> Expr:
    """d / sinh d."""
    small = excess < _SMALL / 2
    value = where(small, 1 - excess * (1 / 3), _over_sinh(_power(excess))).kept()
    slope = where(small, -1 / 3, (1 - (1 + excess) * value) / _squared_sinh(excess))
    return value.with_gradient([excess], lambda g: [g * slope])


def _squared_length(excess: Expr) -> Expr:
    shrinkage = _shrinkage(excess)
    value = shrinkage * shrinkage * _squared_sinh(excess)
    return value.with_gradient([excess], lambda g: [2 * g * shrinkage])


def _growth(squared: Expr) -> Expr:
    """sinh d / d from d²."""
    small = squared < _SMALL
    value = where(small, 1 + squared * (1 / 6), 1 / _over_sinh(squared.sqrt().exp())).kept()
    cosh = (1 + squared * value * value).sqrt()
    slope = where(small, 1 / 6, (cosh - value) / (2 * squared))
    return value.with_gradient([squared], lambda g: [g * slope])


def _exp(v: Expr) -> _Point:
    """At the origin."""
    return _Point.above(v * _growth(_dot(v, v)))


def _placed(x: _Point, z: _Point) -> Expr:
    """z, after the boost that takes the origin to x."""
    return _Point.above(x.boosted(*z)).entries()


@stacked(1, 1, 0, out=0)
def _dist(x: Expr, y: Expr, strict: Expr) -> Expr:
    excess = _Pair(x, y, strict).excess
    sinh = _squared_sinh(excess).sqrt()
    value = _shrinkage(excess) * sinh
    return value.with_gradient([excess], lambda g: [where(sinh > 0, g / sinh, sinh)])


@stacked(1, 1, 0, out=0)
def _squared_dist(x: Expr, y: Expr, strict: Expr) -> Expr:
    return _squared_length(_Pair(x, y, strict).excess)


@stacked(1, 1, 1, 0, out=0)
def _inner(x: Expr, u: Expr, v: Expr, strict: Expr) -> Expr:
    base = _Point.read(x)
    return _if_points(_dot(base.pulled(_spatial(u)), base.pulled(_spatial(v))), strict, x)


@stacked(1, 1, 0)
def _expmap(x: Expr, u: Expr, strict: Expr) -> Expr:
    base = _Point.read(x)
    base = base._replace(time=_if_points(base.time, strict, x))
    return _placed(base, _exp(base.pulled(_spatial(u))))


@stacked(1, 1, 0)
def _logmap(x: Expr, y: Expr, strict: Expr) -> Expr:
    pair = _Pair(x, y, strict)
    return pair.start.tangent((pair.gap - pair.start.space * pair.excess) * _shrinkage(pair.excess))


@stacked(1, 1, 0, 0)
def _geodesic(x: Expr, y: Expr, t: Expr, strict: Expr) -> Expr:
    """(sinh((1 - t) d) x + sinh(t d) y) / sinh d, with the sum of the two weights found as one."""
    pair = _Pair(x, y, strict)
    excess, whole = pair.excess, _power(pair.excess)
    part = whole.pow(t)
    both = where(excess < _SMALL / 2, 1 - t * (1 - t) * excess, (part + whole / part) / (1 + whole))
    taken = t * _growth(t * t * _squared_length(excess)) * _shrinkage(excess)
    return _Point.above(pair.start.space * both + pair.gap * taken).entries()


@stacked(1, 1, 1, 0)
def _transp(x: Expr, y: Expr, u: Expr, strict: Expr) -> Expr:
    """By way of the origin, turning back by the angle that this detour encloses."""
    start, end = _Point.read(x), _Point.read(y)
    a, b = (point.space * (1 / (1 + point.time)) for point in (start, end))  # in Poincaré's ball
    gap, cos = b - a, _if_points(1 - _dot(a, b), strict, x, y)

    def turned(v: Expr) -> Expr:
        return a * _dot(gap, v) - gap * _dot(a, v)

    v = start.pulled(_spatial(u))
    once, size = turned(v), cos * cos + _dot(a, turned(gap))
    return end.tangent(end.boosted(0, v + (once * cos + turned(once)) * (2 / size)))


@stacked(1, 1, 1, 0)
def _translate(x: Expr, source: Expr, target: Expr, strict: Expr) -> Expr:
    return _placed(_Point.read(target), _Point.above(_Pair(source, x, strict).seen()))


@stacked(1, 1, 1, 1, 0)
def _affine(x: Expr, mean: Expr, factors: Expr, target: Expr, strict: Expr) -> Expr:
    return _placed(_Point.read(target), _exp(_Pair(mean, x, strict).log() * factors))


@stacked(1)
def _exp_origin(u: Expr) -> Expr:
    return _exp(_spatial(u)).entries()


@stacked(1, 0)
def _log_origin(x: Expr, strict: Expr) -> Expr:
    time, space = _Point.read(x)
    return space * _shrinkage(_if_points(_dot(space, space) / (1 + time), strict, x))


@stacked(1, 0)
def _relu(x: Expr, strict: Expr) -> Expr:
    return _exp(_log_origin.function(x, strict).clamp(0)).entries()


@stacked(1, 0, 0, out=(1, 0))
def _moments(x: Expr, weight: Expr, strict: Expr) -> tuple[Expr, Expr]:
    point = _Point.read(x)
    return point.entries() * _if_points(weight, strict, x), point.time.log() * weight


@stacked(1, 0, out=(1, 0))
def _centroid(total: Expr, log_time: Expr) -> tuple[Expr, Expr]:
    """The arithmetic mean, scaled onto the hyperboloid, and a bound on the true mean's time."""
    time, space = _dot(total, _time_axis(total)), _spatial(total)
    size = (time * time - _dot(space, space)).clamp(1).sqrt()
    return _Point.above(space / size).entries(), log_time.exp()


@stacked(1, 1, 0, out=(1, 0))
def _log_and_curvature(x: Expr, y: Expr, weight: Expr) -> tuple[Expr, Expr]:
    """The weighted logarithm, and the weighted mean of the eigenvalues of `_hessian`."""
    pair, n = _Pair(x, y), x.shape[1] - 1
    across = _shrinkage(pair.excess) * (1 + pair.excess)
    return pair.log(weight), (across * (1 - 1 / n) + 1 / n) * weight


@formula(0, out=0)
def _reciprocal(x: Expr) -> Expr:
    return 1 / x


@stacked(1, 1)
def _moved(x: Expr, step: Expr) -> Expr:
    return _placed(_Point.read(x), _exp(step))


@stacked(1, 1)
def _covector(x: Expr, grad: Expr) -> Expr:
    return _Point.read(x).boosted(_dot(grad, _time_axis(grad)), _spatial(grad))


@stacked(1, 1, 0, 1)
def _hessian(x: Expr, y: Expr, weight: Expr, v: Expr) -> Expr:
    """Its eigenvalues are 1 towards the point, and d coth d across."""
    pair = _Pair(x, y)
    excess, log = pair.excess, pair.log()
    across, squared = _shrinkage(excess) * (1 + excess), _squared_length(excess)
    bend = where(squared < _SMALL, 1 / 3, (across - 1) / squared)
    return v * (across * weight) - log * (_dot(log, v) * bend * weight)


@stacked(1, 1, 0, 1, out=(1, 0))
def _log_gradients(x: Expr, y: Expr, weight: Expr, v: Expr) -> tuple[Expr, ...]:
    return tuple(gradients([_Pair(x, y).log(weight)], [v], [y, weight]))
