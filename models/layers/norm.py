"""The one normalisation algorithm. The norms differ only in the sets that they pool."""

import math
from typing import Literal, Unpack

import torch
from torch import Tensor, nn

from ..geometry import SPD, Manifold
from ..geometry.means import Pool
from ..geometry.spd import softplus_shift
from ..linalg.engine import common_tensors
from .base import ManifoldLayer, Placement, check_positive
from .masks import blanked, within

Share = Literal["channel", "group", "layer"]
Bias = bool | Literal["softplus"]


class NormOptions(Placement, total=False):
    """The options of every norm; see `ManifoldGroupNorm`."""

    mean: str
    scale: bool
    bias: Bias
    share: Share
    normalize_variance: bool
    eps: float


class ManifoldNorm(ManifoldLayer):
    """Algorithms 1 to 4: centres each set at the origin, scales it there, and moves it by a bias.

    A set is one sample's group of channels, unless a subclass pools otherwise. `ManifoldGroupNorm`
    describes the arguments.
    """

    is_softplus = False  # of earlier pickles too

    def __init__(
        self,
        manifold: Manifold,
        num_groups: int,
        num_channels: int,
        *,
        mean: str = "karcher",
        scale: bool = True,
        bias: Bias = True,
        share: Share = "channel",
        normalize_variance: bool = False,
        eps: float = 1e-5,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(manifold)
        check_positive(num_channels=num_channels, num_groups=num_groups)
        if num_channels % num_groups:
            raise ValueError(f"{num_groups} groups do not divide {num_channels} channels")
        owners = {"channel": num_channels, "group": num_groups, "layer": 1}
        if share not in owners:
            raise ValueError(f"share must be one of {', '.join(owners)}, got {share!r}")
        if not eps >= 0:
            raise ValueError(f"eps must not be negative, got {eps}")
        if isinstance(bias, str) and not (bias == "softplus" and isinstance(manifold, SPD)):
            raise ValueError(
                f"bias must be true, false or, on affine-invariant SPD matrices, 'softplus'; "
                f"got {bias!r} on {manifold}"
            )
        self.is_softplus = bias == "softplus"
        self.num_groups, self.num_channels, self.mean = num_groups, num_channels, mean
        self.share, self.normalize_variance, self.eps = share, normalize_variance, eps
        self.estimator = manifold.estimator(mean)

        def zeros(wanted: bool, *shape: int) -> nn.Parameter | None:
            return nn.Parameter(torch.zeros(shape, **placement)) if wanted else None

        self.log_scale = zeros(scale, owners[share], 1 if manifold.is_lie_group else manifold.dim)
        self.bias = zeros(bool(bias), owners[share], manifold.dim)
        # A set has one mean, so t belongs to a whole group at least.
        self.t_logit = zeros(self.estimator.learned, min(owners[share], num_groups))

    def reset_parameters(self) -> None:
        """Makes the layer only centre again."""
        for parameter in self.parameters(recurse=False):
            nn.init.zeros_(parameter)

    @property
    def t(self) -> Tensor | float:
        """Where the mean lies between the harmonic (0) and the arithmetic one (1)."""
        return 0.5 if self.t_logit is None else self.t_logit.sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        """Normalises `x`, keeping its shape."""
        (x,) = common_tensors([x])
        if (mask := self.mask_of(x)) is None:
            return self.replay(ManifoldNorm._normalise, x)[0]
        (y,) = self.replay(ManifoldNorm._normalise, x, mask.to(x.dtype))
        return blanked(self.manifold, y, mask)

    def _normalise(self, x: Tensor, inside: Tensor | None = None) -> tuple[Tensor]:
        points = self._points(x)
        pool = self._pool(points)
        if pool is not None and inside is not None:
            pool = within(pool, self._sets(inside.reshape(points.shape[:4])))
        mean, variance = self._mean(points, pool), None
        if self.normalize_variance:
            variance = self._variance(self.space.squared_dist(mean, points), pool)
        return (self._normalised(points, mean, variance, pool is not None).reshape(x.shape),)

    def _points(self, x: Tensor) -> Tensor:
        """``(N, groups, size, positions, *point)``, in the chart."""
        leading = self.manifold.leading_shape(self.with_channels(x, self.num_channels))
        size, positions = self.num_channels // self.num_groups, math.prod(leading[2:])
        shape = (leading[0], self.num_groups, size, positions, *self.manifold.point_shape)
        return self.enter(x).reshape(shape)

    def _normalised(
        self, points: Tensor, mean: Tensor, variance: Tensor | None, measured: bool
    ) -> Tensor:
        """Centres, scales and shifts. Points that were `measured` have been checked already."""
        space = self.space
        shift = None
        if self.bias is not None:
            shift = space.from_coordinates(self._spread(self.bias, points))
            shift = softplus_shift(shift) if self.is_softplus else shift
        factors = None if self.log_scale is None else self._spread(self.log_scale, points).exp()
        if self.normalize_variance and variance is not None:
            precision = (variance + self.eps).rsqrt().unsqueeze(-1)
            factors = precision if factors is None else factors * precision
        if factors is not None:
            return self.manifold.affine_from_chart(points, mean, factors, shift)
        points = space.translate(points if measured else space.validated(points), mean, shift)
        return self.manifold.from_chart(points)

    def _pool(self, points: Tensor) -> Pool | None:
        """The weights of a set's points, or None where the sets are not measured."""
        return Pool.equal(self.space, points, points.shape[2] * points.shape[3])

    def _sets(self, x: Tensor) -> Tensor:
        """From ``(N, groups, size, positions, ...)`` to ``(N or 1, groups, 1, points, ...)``."""
        return x.flatten(2, 3).unsqueeze(2)

    def _mean(self, points: Tensor, pool: Pool | None) -> Tensor:
        assert pool is not None
        return self._measure(points, pool)[0]

    def _measure(self, points: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
        return self.estimator.measure(self.space, self._sets(points), pool, self._t_like(points))

    def _t_like(self, like: Tensor) -> Tensor | float:
        return 0.5 if self.t_logit is None else self.t_logit.to(like.dtype).sigmoid().view(-1, 1, 1)

    def _variance(self, squared_distances: Tensor, pool: Pool | None) -> Tensor:
        assert pool is not None
        return pool.average(self._sets(squared_distances), -1)

    def _spread(self, parameter: Tensor, like: Tensor) -> Tensor:
        """Shapes a parameter so that it broadcasts with ``(N, groups, size, positions)``."""
        groups = min(len(parameter), self.num_groups)
        return parameter.to(like.dtype).view(groups, -1, 1, parameter.shape[-1])

    def extra_repr(self) -> str:
        return (
            f"{self.manifold}, groups={self.num_groups}, channels={self.num_channels}, "
            f"mean={self.mean!r}, scale={self.log_scale is not None}, "
            f"bias={'softplus' if self.is_softplus else self.bias is not None}, "
            f"share={self.share!r}, "
            f"normalize_variance={self.normalize_variance}"
        )
