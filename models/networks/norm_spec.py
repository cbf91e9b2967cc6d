"""A choice of norm, apart from the manifold and the channels that a network puts it on."""

from dataclasses import dataclass
from typing import Literal, get_args

from torch import nn

from ..geometry import SPD, Manifold, SPDLogEuclidean
from ..geometry.spd_log_euclidean import Symmetric
from ..layers import (
    ManifoldBatchNorm,
    ManifoldDomainNorm,
    ManifoldGroupNorm,
    ManifoldInstanceNorm,
    ManifoldLayerNorm,
)
from ..layers.batch_norm import Average
from ..layers.norm import Bias, NormOptions, Share

NormKind = Literal["none", "bn", "gn", "ln", "in", "le-bn", "armagnac", "domain"]


@dataclass(frozen=True)
class NormSpec:
    """Which norm, with which options; see `ManifoldGroupNorm`.

    A network also takes a `kind` alone, such as ``norm="bn"``, for these default options.

    Attributes:
        kind: ``"le-bn"`` is log-Euclidean batch norm, whatever the other layers' metric.
            ``"armagnac"`` is batch norm with that mean and no scale.
        group_size: Channels in a group, for ``"gn"``.
        prior: See `ManifoldDomainNorm`, whose network goes inside a `ByDomain`.

    Examples:
        >>> norm = NormSpec("gn", group_size=4).build(SPD(3), channels=8)
        >>> isinstance(norm, ManifoldGroupNorm)
        True
    """

    kind: NormKind = "none"
    mean: str = "karcher"
    scale: bool = True
    bias: Bias = True
    share: Share = "layer"
    normalize_variance: bool = False
    eps: float = 1e-5
    momentum: float = 0.1
    group_size: int = 4
    prior: float = 0.5
    average: Average = "geodesic"

    @staticmethod
    def of(norm: "NormSpec | NormKind") -> "NormSpec":
        """What a network's `norm` argument stands for."""
        return norm if isinstance(norm, NormSpec) else NormSpec(norm)

    def build(self, manifold: Manifold, channels: int) -> nn.Module:
        """The layer, for `channels` channels on `manifold`."""
        options = NormOptions(
            mean=self.mean,
            scale=self.scale,
            bias=self.bias,
            share=self.share,
            normalize_variance=self.normalize_variance,
            eps=self.eps,
        )
        match self.kind:
            case "none":
                return nn.Identity()
            case "gn":
                if self.group_size < 1 or channels % self.group_size:
                    raise ValueError(
                        f"groups of {self.group_size} do not divide {channels} channels"
                    )
                return ManifoldGroupNorm(manifold, channels // self.group_size, channels, **options)
            case "ln":
                return ManifoldLayerNorm(manifold, channels, **options)
            case "in":
                return ManifoldInstanceNorm(manifold, channels, **options)
            case "domain":
                return ManifoldDomainNorm(
                    manifold, channels, momentum=self.momentum, prior=self.prior, **options
                )
            case "armagnac" if isinstance(manifold, SPD):
                options.update({"mean": "armagnac", "scale": False})
            case "armagnac":
                raise ValueError("norm=armagnac needs SPD matrices with manifold=spd")
            case "le-bn" if isinstance(manifold, SPD):
                manifold = SPDLogEuclidean(manifold.n)
            case "le-bn" if not isinstance(manifold, SPDLogEuclidean | Symmetric):
                raise ValueError("norm=le-bn needs SPD matrices with manifold=spd or spd-le")
            case "bn" | "le-bn":
                pass
            case _:
                raise ValueError(f"unknown norm {self.kind!r}: use {', '.join(get_args(NormKind))}")
        return ManifoldBatchNorm(
            manifold, channels, momentum=self.momentum, average=self.average, **options
        )
