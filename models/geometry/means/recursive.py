"""The paper's recursive estimate of the mean."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from .estimator import Estimator

if TYPE_CHECKING:
    from ..base import Manifold
    from .pool import Pool


class RecursiveMean(Estimator):
    """Equation 2. On a curved space it depends on the points' order, and is exact only for two."""

    distributable = False

    def statistics(self, manifold: Manifold, points: Tensor, pool: Pool) -> Tensor:
        axis, count = pool.axis, points.shape[pool.axis]
        steps = recursion_steps(pool.weights.expand(*pool.weights.shape[:-1], count))
        # A single point takes one step to itself, which checks it and broadcasts the weights.
        skipped = min(1, count - 1)
        rest = points.narrow(axis, skipped, count - skipped)
        return manifold.fold(points.select(axis, 0), rest, steps[..., skipped:]).unsqueeze(axis)


def recursion_steps(weights: Tensor) -> Tensor:
    """How far the estimate moves towards each point: its share of the weight so far."""
    so_far = weights.cumsum(-1)
    return weights / so_far.masked_fill(so_far == 0, 1)
