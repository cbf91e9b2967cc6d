"""Layers on tensors of shape ``(N, C, *spatial, *point)``."""

from .activation import TangentReLU
from .batch_norm import ArmagnacBatchNorm, ManifoldBatchNorm
from .conv import ManifoldConv1d, ManifoldConv2d, ManifoldConv3d
from .covariance import Covariance
from .domain_norm import ByDomain, ManifoldDomainNorm, adapting
from .dropout import ManifoldDropout
from .head import ManifoldFC, TangentLinear
from .masked import Masked
from .pooling import ManifoldAvgPool1d, ManifoldAvgPool2d, ManifoldAvgPool3d
from .residual import ManifoldResidual
from .sample_norms import ManifoldGroupNorm, ManifoldInstanceNorm, ManifoldLayerNorm
from .spdnet import BiMap, ExpEig, LogEig, ReEig
from .tracking import synchronize_batch_norms

__all__ = [
    "ArmagnacBatchNorm",
    "BiMap",
    "ByDomain",
    "Covariance",
    "ExpEig",
    "LogEig",
    "ManifoldAvgPool1d",
    "ManifoldAvgPool2d",
    "ManifoldAvgPool3d",
    "ManifoldBatchNorm",
    "ManifoldConv1d",
    "ManifoldConv2d",
    "ManifoldConv3d",
    "ManifoldDomainNorm",
    "ManifoldDropout",
    "ManifoldFC",
    "ManifoldGroupNorm",
    "ManifoldInstanceNorm",
    "ManifoldLayerNorm",
    "ManifoldResidual",
    "Masked",
    "ReEig",
    "TangentLinear",
    "TangentReLU",
    "adapting",
    "synchronize_batch_norms",
]
