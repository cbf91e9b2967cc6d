"""The two iterations of the Karcher mean: one finds it, and the other its gradient.

A round is written once. It runs on tensors or, if the manifold's `LocalModel` is made of formulas,
is traced into a `Loop`'s kernel.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, distributed

from ...linalg.engine import Expr, Loop, formula
from ...linalg.engine.constants import number
from ...linalg.engine.expression import maximum, minimum, where
from ...linalg.engine.loops import Round, has_loop_kernels
from ...linalg.secant import square
from .hooks import MeanHooks
from .local_model import LocalModel
from .pool import Pool

MAX_ITERATIONS = 100
_GRADIENT, _NEWTON = (0.0, 1.0), (0.25, 3.0)  # the `gain` and the `longest` step of `_next_step`
_RATES = (0.02, 20.0)
_Group = distributed.ProcessGroup | None


def descend(manifold: MeanHooks, points: Tensor, pool: Pool) -> Sequence[Tensor]:
    """The mean, the base of the last `LocalModel`, and that model's `parts`.

    This is gradient descent at Barzilai-Borwein rates, as a fixed rate diverges on dispersed sets.
    Where products with the Hessian are cheap, the direction is Newton's.
    """
    base, resolution = manifold.rough_mean(points, pool)
    weights, rank = pool.weights.detach(), len(manifold.point_shape)
    model = manifold.local_model(base, points, weights)
    parts = _traced_parts(model, pool)
    newton = parts is None and model.has_cheap_products
    loop = Loop(
        _descent,
        (manifold, pool.group, torch.finfo(points.dtype).eps, newton),
        (rank, rank, 0, 0, 0, 0),
        None if parts is None else (rank, 0),
        (rank, rank, *(parts or ())),
    )
    still = number(0, points.dtype, points.device, manifold.point_shape)
    start = base, still, resolution, 0, math.inf, 0
    return loop(start, (points, weights), MAX_ITERATIONS, _failure(manifold))


def solve(
    manifold: MeanHooks,
    model: LocalModel,
    pool: Pool,
    target: Tensor,
    tolerance: Tensor | float = 0,
    failure: str = "the Karcher mean's gradient did not converge",
) -> Tensor:
    """Solves Hessian(z) = `target` by conjugate gradients, to a relative `tolerance` or better."""
    target, rank = model.tangent_part(target), len(manifold.point_shape)
    rounding = 16 * torch.finfo(target.dtype).eps
    scaled, size, goal = _scaled(_flat(manifold, target), tolerance, rounding)
    scaled, parts = _shaped(scaled, target), _traced_parts(model, pool)
    loop = Loop(
        _conjugate_gradients,
        (manifold, pool.group, model.ready_for_products() if parts is None else None),
        (rank, rank, rank, 0, 0),
        None if parts is None else (rank, rank, 0, *parts),
        (rank,),
    )
    zero = number(0, target.dtype, target.device, manifold.point_shape)
    items = model.base, model.points, model.weights, *model.parts
    return loop((zero, scaled, scaled, size, goal), items, MAX_ITERATIONS, failure)[0]


def _failure(manifold: MeanHooks) -> str:
    return f"the Karcher mean on {manifold} did not converge in {MAX_ITERATIONS} iterations"


def _traced_parts(model: LocalModel, pool: Pool) -> tuple[int, ...] | None:
    return model.part_ranks if pool.group is None and has_loop_kernels(model.points) else None


def _descent(
    manifold: MeanHooks,
    group: _Group,
    eps: float,
    newton: bool,
    state: Sequence[Any],
    items: Sequence[Any],
) -> Round:
    (base, previous, resolution, *progress), (points, weights) = state, items
    model = manifold.local_model(base, points, weights)
    pool = Pool(weights, manifold.set_axis, False, group)
    residual = pool.total(model.residual)
    if newton:
        tolerance = _newton_tolerance(_flat(manifold, residual), resolution, eps)
        residual = solve(manifold, model, pool, residual, tolerance, _failure(manifold))
    pace = (1.0, *_NEWTON) if newton else (model.first_rate(pool), *_GRADIENT)
    flat = _flat(manifold, residual), _flat(manifold, previous)
    busy, step, *progress = _next_step(*flat, resolution, eps, *pace, *progress)
    moved = model.moved(_shaped(step, residual))
    return busy, (moved, residual, resolution, *progress), (moved, base, *model.parts)


@formula(1, 0, 0, out=0)
def _newton_tolerance(residual: Expr, resolution: Expr, eps: Expr) -> Expr:
    """A step need be no better than a small part of its squared length, or than rounding."""
    length = _dot(residual, residual).sqrt()
    return minimum(maximum(0.01 * length, resolution * eps / length), 0.1)


@formula(1, 1, 0, 0, 0, 0, 0, 0, 0, 0, out=(0, 1, 0, 0, 0))
def _next_step(
    residual: Expr,
    previous: Expr,
    resolution: Expr,
    eps: Expr,
    first_rate: Expr,
    gain: Expr,
    longest: Expr,
    rate: Expr,
    best: Expr,
    stalls: Expr,
) -> tuple[Expr, ...]:
    """Whether a set needs another round, its step, and the next `rate`, `best` and `stalls`.

    The `first_rate` also follows a round that has cut the residual by the factor `gain`.
    """
    length, before = _dot(residual, residual).sqrt(), _dot(previous, previous)
    change = before - _dot(previous, residual)
    rate = where(rate > 0, rate, first_rate)
    secant = where(change > 0, rate * before / change, _RATES[1])
    rate = where(abs(change) > 0, secant, rate)
    rate = where(length < gain * best, first_rate, rate)
    rate = minimum(minimum(maximum(rate, _RATES[0]), _RATES[1]), longest / length)
    # The rounding error is only an estimate, so a set that stalls near it is let go.
    stalls = where(length < 0.9 * best, 0, stalls + 1)
    busy = where(length > resolution * eps * (2 + 2 * stalls), 1, 0)
    # So near the mean, only rounding error keeps one of Newton's steps from shrinking.
    is_near = best < gain * (resolution * eps).sqrt()
    busy = where(is_near, where(length < gain * best, busy, 0), busy) > 0
    # Rounding error says nothing about curvature: the last step must not magnify it.
    rate = where(busy, rate, minimum(rate, 1))
    return where(busy, 1, 0), residual * rate, rate, minimum(best, length), stalls


def _conjugate_gradients(
    manifold: MeanHooks,
    group: _Group,
    model: LocalModel | None,
    state: Sequence[Any],
    items: Sequence[Any],
) -> Round:
    *vectors, size, goal = state
    model = model or manifold.local_model(*items[:3]).given(items[3:])
    product = Pool(model.weights, manifold.set_axis, False, group).total(model.hessian(vectors[2]))
    busy, *found = _next_direction(*(_flat(manifold, u) for u in (product, *vectors)), size, goal)
    result, *vectors = (_shaped(u, product) for u in found)
    return busy, (*vectors, size, goal), (result,)


@formula(1, 0, 0, out=(1, 0, 0))
def _scaled(target: Expr, tolerance: Expr, rounding: Expr) -> tuple[Expr, Expr, Expr]:
    """At unit size no square overflows, and one tolerance fits every set."""
    size = abs(target).max() + (0 * target).sum()
    scaled = target / where(size > 0, size, 1)
    return scaled, size, _dot(scaled, scaled) * square(maximum(tolerance, rounding))


@formula(1, 1, 1, 1, 0, 0, out=(0, 1, 1, 1, 1))
def _next_direction(
    product: Expr, solution: Expr, residual: Expr, direction: Expr, size: Expr, goal: Expr
) -> tuple[Expr, ...]:
    before = _dot(residual, residual)
    rate = where(before > 0, before / _dot(direction, product), 0)
    solution, residual = solution + rate * direction, residual - rate * product
    squared = _dot(residual, residual)
    direction = residual + (squared / before) * direction
    return where(squared > goal, 1, 0), solution * size, solution, residual, direction


def _dot(u: Expr, v: Expr) -> Expr:
    return (u * v).sum()


def _flat(manifold: MeanHooks, u: Any) -> Any:
    """A tangent as a vector, which is how the formulas here take those of any manifold."""
    if isinstance(u, Expr):
        return u
    return u.flatten(manifold.set_axis + 1) if manifold.point_shape else u.unsqueeze(-1)


def _shaped(u: Any, like: Any) -> Any:
    return u if isinstance(u, Expr) else u.view_as(like)
