"""The class that a manifold derives from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor

from ..linalg.engine import common_tensors
from ..linalg.engine.replay import is_packaged, replayed
from .hooks import LayerHooks
from .means import ESTIMATORS, Estimator, Pool

# Past these sizes Python's share of the time is small.
_MOST_ENTRIES, _LARGEST_POINT = 2**18, 88**2


class Manifold(LayerHooks):
    """A `Geometry` with means and samples, on which every layer works.

    A subclass writes the abstract methods of `Geometry`, and nothing else is required. For speed
    it may name a cheaper `chart`, or override the defaults of `MeanHooks` and `LayerHooks`.

    Attributes:
        estimators: The means that it has, by name.

    Examples:
        >>> from manifoldnorm.models import Sphere
        >>> sphere = Sphere(2)
        >>> x = sphere.sample(sphere.origin(), 0.1, 100)
        >>> bool(sphere.dist(sphere.mean(x), sphere.origin()) < 0.1)
        True
    """

    estimators: ClassVar[Mapping[str, Estimator]] = ESTIMATORS

    def estimator(self, name: str) -> Estimator:
        """Looks up one of `estimators`."""
        if name not in self.estimators:
            raise ValueError(f"{self} has no mean {name!r}; it has {', '.join(self.estimators)}")
        return self.estimators[name]

    def mean(
        self, x: Tensor, weights: Tensor | None = None, dim: int = 0, *, method: str = "karcher"
    ) -> Tensor:
        """The weighted Fréchet mean (Definition 12), or an estimate of it.

        Args:
            x: Points.
            weights: Non-negative, in any scale: one for each point along `dim`, or a tensor that
                broadcasts with all the leading axes.
            dim: A leading axis. Negative numbers count back from the last leading axis.
            method: A key of `estimators`.
        """
        leading = self.leading_shape(x)
        if not -len(leading) <= dim < len(leading) or leading[dim] == 0:
            raise ValueError(
                f"dim={dim} must be a non-empty axis of the leading shape {tuple(leading)}"
            )
        dim, space = dim % len(leading), self.chart
        points = self.to_chart(common_tensors([x])[0]).movedim(dim, len(leading) - 1)
        pool, estimator = Pool.along(space, points, dim, weights), self.estimator(method)

        def measure(points: Tensor, weights: Tensor) -> list[Tensor]:
            return [estimator(space, points, replace(pool, weights=weights))]

        key, operands = (space, estimator, pool.uniform), (points, pool.weights)
        played = replayed(measure, key, operands) if self.is_replayable(points) else None
        (mean,) = played or measure(*operands)
        return self.from_chart(mean.squeeze(len(leading) - 1))

    @property
    def is_packaged(self) -> bool:
        """Whether it holds none of a user's code, which could do what no recording sees."""
        return is_packaged(type(self))

    def is_replayable(self, x: Tensor) -> bool:
        """Whether work on the points `x` is best played from a recording."""
        if torch.compiler.is_compiling() or not (x.is_cpu and self.is_packaged):
            return False
        return x.numel() <= _MOST_ENTRIES and math.prod(self.point_shape) <= _LARGEST_POINT

    def sample(
        self,
        mean: Tensor,
        std: Tensor | float,
        *shape: int,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Draws ``(*shape, *mean.shape)`` points from a Gaussian about `mean`.

        This is Definition 14 as the paper glosses it: a Gaussian in the exponential chart, with
        deviation `std` (a number, or one for each coordinate) and no correction for volume. On a
        flat manifold it is Definition 15 too.
        """
        size = (*shape, *self.leading_shape(mean), self.dim)
        noise = torch.randn(size, generator=generator, dtype=mean.dtype, device=mean.device)
        u = self.transp(
            self.origin(mean.dtype, mean.device), mean, self.from_coordinates(std * noise)
        )
        return self.expmap(mean, u)

    @property
    def chart(self) -> Manifold:
        """An isometric copy in which layers compute, if there is a cheaper one."""
        return self

    def to_chart(self, x: Tensor) -> Tensor:
        return x

    def from_chart(self, x: Tensor) -> Tensor:
        return x

    def affine_from_chart(
        self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None
    ) -> Tensor:
        """The chart's `affine`, then `from_chart`."""
        return self.from_chart(self.chart.affine(x, mean, factors, shift))
