"""What an estimator of the mean provides."""

from abc import ABC, abstractmethod

from torch import Tensor

from .hooks import MeanHooks
from .pool import Pool


class Estimator(ABC):
    """Sums a set up in a few statistics, which batch norm can track, and finds the mean from them.

    Attributes:
        size: The number of statistics, each shaped like a point. They take the set's axis.
        learned: Whether `locate` reads its parameter t.
        distributable: Whether it can take a set that is spread across ranks.
        additive: Whether the statistics are arithmetic averages, so that those of several sets can
            be averaged linearly.
    """

    size = 1
    learned = False
    distributable = True
    additive = False

    def __eq__(self, other: object) -> bool:
        """By value, so that a copied layer finds its original's recordings."""
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __call__(self, manifold: MeanHooks, points: Tensor, pool: Pool) -> Tensor:
        return self.measure(manifold, points, pool, 0.5)[0]

    @abstractmethod
    def measure(
        self, manifold: MeanHooks, points: Tensor, pool: Pool, t: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The mean ``(..., 1, *point)`` and the statistics ``(..., size, *point)`` of each set.

        Both are NaN for a set with an invalid point. Only the mean need be differentiable.
        """

    def locate(self, manifold: MeanHooks, statistics: Tensor, t: Tensor | float) -> Tensor:
        """The mean that goes with `statistics`."""
        return statistics

    def summary(self, mean: Tensor, statistics: Tensor) -> Tensor:
        """The first statistic of a set that holds only `mean`, to be averaged along geodesics."""
        return statistics

    def completed(self, manifold: MeanHooks, summary: Tensor) -> Tensor:
        """All the statistics of that set."""
        return summary


class PointEstimator(Estimator):
    """One whose only statistic is the mean itself."""

    @abstractmethod
    def mean(self, manifold: MeanHooks, points: Tensor, pool: Pool) -> Tensor:
        """``(..., K, *point)`` to ``(..., 1, *point)``."""

    def measure(
        self, manifold: MeanHooks, points: Tensor, pool: Pool, t: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        mean = self.mean(manifold, points, pool)
        return mean, mean
