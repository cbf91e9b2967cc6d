"""Layers on tensors of shape ``(N, C, *spatial, *point)``."""

from .activation import TangentReLU
from .batch_norm import ArmagnacBatchNorm, ManifoldBatchNorm, synchronize_batch_norms
from .conv import ManifoldConv1d, ManifoldConv2d, ManifoldConv3d
from .head import ManifoldFC
from .sample_norms import ManifoldGroupNorm, ManifoldInstanceNorm, ManifoldLayerNorm
from .spdnet import BiMap, LogEig, ReEig

__all__ = [
    "ArmagnacBatchNorm",
    "BiMap",
    "LogEig",
    "ManifoldBatchNorm",
    "ManifoldConv1d",
    "ManifoldConv2d",
    "ManifoldConv3d",
    "ManifoldFC",
    "ManifoldGroupNorm",
    "ManifoldInstanceNorm",
    "ManifoldLayerNorm",
    "ReEig",
    "TangentReLU",
    "synchronize_batch_norms",
]
