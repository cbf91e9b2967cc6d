"""The PyTorch library: manifolds, and layers that work on any of them."""

from .geometry import SPD, Euclidean, Manifold, SPDLogEuclidean, SpecialOrthogonal, Sphere
from .geometry.means import ConvergenceWarning
from .layers import (
    ArmagnacBatchNorm,
    BiMap,
    LogEig,
    ManifoldBatchNorm,
    ManifoldConv1d,
    ManifoldConv2d,
    ManifoldConv3d,
    ManifoldFC,
    ManifoldGroupNorm,
    ManifoldInstanceNorm,
    ManifoldLayerNorm,
    ReEig,
    TangentReLU,
    synchronize_batch_norms,
)

__all__ = [
    "SPD",
    "ArmagnacBatchNorm",
    "BiMap",
    "ConvergenceWarning",
    "Euclidean",
    "LogEig",
    "Manifold",
    "ManifoldBatchNorm",
    "ManifoldConv1d",
    "ManifoldConv2d",
    "ManifoldConv3d",
    "ManifoldFC",
    "ManifoldGroupNorm",
    "ManifoldInstanceNorm",
    "ManifoldLayerNorm",
    "ReEig",
    "SPDLogEuclidean",
    "SpecialOrthogonal",
    "Sphere",
    "TangentReLU",
    "synchronize_batch_norms",
]
