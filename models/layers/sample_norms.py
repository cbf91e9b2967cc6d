"""Group, layer and instance norm: each sample is normalised by itself, in eval mode too."""

from typing import Unpack

from torch import Tensor

from ..geometry import Manifold
from ..geometry.means import Pool
from .norm import ManifoldNorm, NormOptions


class ManifoldGroupNorm(ManifoldNorm):
    """Pools one sample's positions over a group of channels.

    Like every norm, it centres each set of points at the origin, scales the logarithms there, and
    moves the result by a bias (Algorithms 1 to 4). A fresh layer only centres.

    Args:
        manifold: Where the points lie.
        num_groups: Into how many groups the channels fall. A set never spans two groups.
        num_channels: C, for inputs of shape ``(N, C, *spatial, *point)``, which it keeps.
        mean: A key of the manifold's `estimators`.
        scale: Whether to learn a scale: one number on a Lie group, else one for each coordinate.
        bias: Whether to learn a bias, the isometry that moves the origin along a geodesic. On
            `SPD` that is Γ X Γ, with Γ an exponential of the parameter or, under ``"softplus"``,
            its softplus.
        share: Who has a scale and a bias of their own.
        normalize_variance: Whether to divide by the set's deviation, which the paper does not.
        eps: Added to the variance.
        **placement: `device` and `dtype`, as in `torch.nn`.

    Attributes:
        log_scale: The scale's logarithm, or None.
        bias: Tangent coordinates of the point to which the bias takes the origin, or None.
        t_logit: The logit of ARMAGNAC's t, or None.

    Examples:
        >>> x = SPD(3).sample(100 * torch.eye(3), 0.3, 16, 8, 10)
        >>> centred = ManifoldGroupNorm(SPD(3), num_groups=2, num_channels=8)(x)
        >>> torch.allclose(SPD(3).mean(centred[0, :4].flatten(0, 1)), torch.eye(3), atol=1e-4)
        True
    """

    def _pool(self, points: Tensor) -> Pool | None:
        size, positions = points.shape[2:4]
        if size * positions < 2:
            raise ValueError(
                f"{type(self).__name__} needs at least 2 points in a set, as one would collapse to "
                f"the bias; got {size} channel(s) in a group at {positions} position(s)"
            )
        return super()._pool(points)


class ManifoldLayerNorm(ManifoldGroupNorm):
    """Pools one sample's positions over all channels of ``(N, C, *spatial, *point)``.

    For the options see `ManifoldGroupNorm`.

    Examples:
        >>> x = Sphere(2).sample(torch.tensor([1.0, 0, 0]), 0.2, 16, 4, 10)
        >>> ManifoldLayerNorm(Sphere(2), num_channels=4)(x).shape
        torch.Size([16, 4, 10, 3])
    """

    def __init__(
        self, manifold: Manifold, num_channels: int, **options: Unpack[NormOptions]
    ) -> None:
        super().__init__(manifold, 1, num_channels, **options)


class ManifoldInstanceNorm(ManifoldGroupNorm):
    """Pools one sample's positions in each channel of ``(N, C, *spatial, *point)``.

    For the options see `ManifoldGroupNorm`.

    Examples:
        >>> ManifoldInstanceNorm(Euclidean(), num_channels=1)(torch.tensor([[[1.0, 3.0]]])).tolist()
        [[[-1.0, 1.0]]]
    """

    def __init__(
        self, manifold: Manifold, num_channels: int, **options: Unpack[NormOptions]
    ) -> None:
        super().__init__(manifold, num_channels, num_channels, **options)
