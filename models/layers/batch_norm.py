"""Batch norm."""

from collections.abc import Iterator
from typing import Literal, Unpack, get_args

import torch
from torch import Tensor, distributed, nn

from ..geometry import SPD, Manifold
from ..geometry.means import Pool
from ..linalg.engine.door import is_transformed
from .base import Placement
from .masks import MaskedPool
from .norm import Bias, NormOptions
from .torch_batch_norm import StandIn
from .tracking import SyncGroup, TrackingNorm

Average = Literal["geodesic", "linear"]


class ManifoldBatchNorm(TrackingNorm):
    """Pools all samples and positions in each channel. For the options see `ManifoldGroupNorm`.

    A channel that holds an invalid point gives NaN, and leaves its running statistics as they are.

    Args:
        manifold: Where the points lie.
        num_channels: C, for inputs of shape ``(N, C, *spatial, *point)``, which it keeps.
        momentum: The first batch seeds the running statistics, and each later one moves them by
            this share. With None, all batches count alike.
        average: How a closed-form mean of `SPD` is tracked: along the ``"geodesic"`` to each
            batch's, like every other mean, or by ``"linear"`` averages of the matrices and their
            inverses, which one extreme matrix can rule for long.
        track_running_stats: Without them, eval mode too measures each batch.

    Attributes:
        running_statistics: The estimator's statistics for each channel, in the manifold's chart.
        running_var: The unbiased variance for each channel, if it is normalised.
        has_variance: Whether a batch of two points or more has seeded it.
        num_batches_tracked: For each channel.
        keeps_statistics: Whether eval mode uses them. As in `torch.nn`, to clear
            `track_running_stats` later only freezes them.

    Examples:
        >>> x = SPD(3).sample(100 * torch.eye(3), 0.3, 32)
        >>> centred = ManifoldBatchNorm(SPD(3), num_channels=1)(x)
        >>> torch.allclose(SPD(3).mean(centred), torch.eye(3), atol=1e-4)
        True
    """

    running_statistics: Tensor
    running_var: Tensor | None
    has_variance: Tensor
    num_batches_tracked: Tensor
    keeps_statistics = True
    average: Average = "geodesic"  # of earlier pickles too

    def __init__(
        self,
        manifold: Manifold,
        num_channels: int,
        *,
        momentum: float | None = 0.1,
        average: Average = "geodesic",
        track_running_stats: bool = True,
        **options: Unpack[NormOptions],
    ) -> None:
        super().__init__(manifold, num_channels, momentum, track_running_stats, **options)
        if average not in get_args(Average):
            raise ValueError(f"average must be geodesic or linear, got {average!r}")
        self.keeps_statistics, self.average = track_running_stats, average
        ones = self._statistic(options, num_channels)
        origins = self.space.origin(ones.dtype, ones.device).expand(
            num_channels, self.estimator.size, *self.space.point_shape
        )
        self.register_buffer("running_statistics", origins.clone())
        self.register_buffer("running_var", ones if self.normalize_variance else None)
        self.register_buffer("has_variance", ones < 0 if self.normalize_variance else None)
        self.register_buffer("num_batches_tracked", torch.zeros_like(ones, dtype=torch.long))

    @property
    def running_mean(self) -> Tensor:
        """The point that eval mode centres each channel at, ``(C, *point)``."""
        with torch.no_grad():
            mean = self._mean(self.running_statistics, None)
            return self.manifold.from_chart(mean.flatten(0, 3))

    def reset_running_stats(self) -> None:
        """Forgets every batch, so that the next one seeds the statistics."""
        self.running_statistics.copy_(self.space.origin(self.running_statistics.dtype))
        self.num_batches_tracked.zero_()
        if self.running_var is not None:
            self.running_var.fill_(1)
            self.has_variance.fill_(False)

    def forward(self, x: Tensor) -> Tensor:
        """Normalises `x`, keeping its shape."""
        if self.track_running_stats and self.training and isinstance(x, Tensor):
            self._widen(x.dtype)
        return super().forward(x)

    def _pool(self, points: Tensor) -> Pool | None:
        if self.keeps_statistics and not self.training:
            return None
        count, group = points.shape[0] * points.shape[3], self._group
        if group is not None:
            total = torch.tensor(count, device=points.device)
            distributed.all_reduce(total, group=group)
            count = int(total)
        return Pool.equal(self.space, points, count, group) if count else None

    def _sets(self, x: Tensor) -> Tensor:
        return x.movedim(0, 2).flatten(2, 3).unsqueeze(0)

    def _mean(self, points: Tensor, pool: Pool | None) -> Tensor:
        if pool is None:
            # A copy, since a training step may come before this one's backward pass.
            statistics = self.running_statistics.to(points.dtype, copy=True)[None, :, None]
            return self.estimator.locate(self.space, statistics, self._t_like(points))
        mean, statistics = self._measure(points, pool)
        if self.track_running_stats and self.training:
            self._follow(mean.detach(), statistics.detach(), pool)
        return mean

    def _follow(self, mean: Tensor, statistics: Tensor, pool: Pool) -> None:
        """Moves the running statistics towards a batch's."""
        is_linear = self.average == "linear" and self.estimator.additive
        new = (statistics if is_linear else self.estimator.summary(mean, statistics))[0, :, 0]
        self._widen(new.dtype)
        old, count = self.running_statistics.to(new.dtype), self.num_batches_tracked
        momentum = self._momentum(count.unsqueeze(1) + 1, new)
        if is_linear:
            update = _where(count > 0, torch.lerp(old, new, self.space.per_point(momentum)), new)
        else:
            moved = _where(count > 0, self.space.geodesic(old[:, :1], new, momentum), new)
            update = self.estimator.completed(self.space, moved)
        count += _track(self.running_statistics, update, pool)

    def _variance(self, squared_distances: Tensor, pool: Pool | None) -> Tensor:
        assert self.running_var is not None
        if pool is None:
            return self.running_var.to(squared_distances.dtype, copy=True).view(-1, 1, 1)
        variance = super()._variance(squared_distances, pool)
        if self.track_running_stats and self.training:
            # As in torch.nn it is unbiased, so a single point gives NaN here and is skipped.
            share = pool.weights if pool.uniform else pool.average(pool.weights, -1).flatten()
            new = variance.detach().flatten() / (1 - share)
            momentum = self._momentum(self.num_batches_tracked, new)
            blended = torch.lerp(self.running_var.to(new.dtype), new, momentum)
            update = _where(self.has_variance, blended, new)
            self.has_variance |= _track(self.running_var, update, pool)
        return variance

    def _momentum(self, batches: Tensor, like: Tensor) -> Tensor | float:
        return batches.to(like.dtype).reciprocal() if self.momentum is None else self.momentum

    @property
    def stand_in(self) -> StandIn:
        """What torch's tools for batch norms find among `modules`."""
        return StandIn(self)

    def named_modules(
        self, memo: set[nn.Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, nn.Module]]:
        for name, module in super().named_modules(memo, prefix, remove_duplicate):
            yield name, module
            if module is self:
                yield f"{name}.stand_in".lstrip("."), self.stand_in


def _where(channels: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(channels.view(-1, *[1] * (chosen.ndim - 1)), chosen, other)


def _track(running: Tensor, update: Tensor, pool: Pool) -> Tensor:
    """Updates the channels that have points and finite statistics, and returns which those are."""
    update = update.to(running.dtype)
    valid = (update * 0).reshape(len(running), -1).sum(1) == 0
    if isinstance(pool, MaskedPool):
        valid = valid & ~pool.is_empty.flatten()
    try:
        running.copy_(_where(valid, update, running))
    except RuntimeError as error:
        if not is_transformed():
            raise
        raise RuntimeError(
            "a batch norm cannot update its running statistics under torch.func: call eval(), "
            "set track_running_stats=False, or pass its buffers in as arguments"
        ) from error
    return valid


class ArmagnacBatchNorm(ManifoldBatchNorm):
    """Γ Φ^-½ X Φ^-½ Γ, where Φ = H #ₜ A lies between the batch's harmonic and arithmetic means.

    Both t, from ½, and the SPD bias Γ are learned. No eigendecomposition touches the batch.

    Args:
        n: The matrices' size.
        num_channels: C, for inputs ``(N, C, *spatial, n, n)``. `ManifoldBatchNorm` has the rest.

    Examples:
        >>> norm = ArmagnacBatchNorm(3)
        >>> norm(SPD(3).sample(torch.eye(3), 0.3, 32)).shape, norm.t.item()
        (torch.Size([32, 3, 3]), 0.5)
    """

    def __init__(
        self,
        n: int,
        num_channels: int = 1,
        *,
        momentum: float | None = 0.1,
        average: Average = "geodesic",
        bias: Bias = True,
        track_running_stats: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(
            SPD(n),
            num_channels,
            mean="armagnac",
            scale=False,
            bias=bias,
            momentum=momentum,
            average=average,
            track_running_stats=track_running_stats,
            **placement,
        )


Ranks = SyncGroup  # the name in earlier pickles of a synchronised layer
