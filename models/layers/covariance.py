"""From signals to SPD matrices."""

import torch
from torch import Tensor, nn

from ..linalg import matmul
from ..linalg.engine import common_tensors


class Covariance(nn.Module):
    """The covariance of each sample's channels over time, as `torch.cov` estimates it.

    Args:
        shrinkage: The share of the way towards the identity times the mean eigenvalue, as in
            scikit-learn. It makes the matrix of dependent channels, or of a short signal, definite.

    Examples:
        >>> signals = torch.randn(16, 8, 250)
        >>> Covariance(shrinkage=0.01)(signals).shape
        torch.Size([16, 8, 8])
    """

    def __init__(self, shrinkage: float = 0.0) -> None:
        super().__init__()
        if not 0 <= shrinkage <= 1:
            raise ValueError(f"shrinkage must be from 0 to 1, got {shrinkage}")
        self.shrinkage = shrinkage

    def forward(self, x: Tensor) -> Tensor:
        """``(..., channels, time)`` to ``(..., channels, channels)``."""
        (x,) = common_tensors([x])
        if x.ndim < 2 or x.shape[-1] < 2:
            raise ValueError(
                f"Covariance expects (..., channels, time) with 2 time points or more, "
                f"got {tuple(x.shape)}"
            )
        channels, length = x.shape[-2:]
        if length <= channels and not self.shrinkage:
            raise ValueError(
                f"the covariance of {channels} channels over {length} time points is singular: "
                "put time in the last axis, or give a shrinkage"
            )
        centred = x - x.mean(-1, keepdim=True)
        covariance = matmul(centred, centred.mT) / (length - 1)
        if not self.shrinkage:
            return covariance
        identity = torch.eye(channels, dtype=x.dtype, device=x.device)
        return torch.lerp(covariance, mean_eigenvalue(covariance) * identity, self.shrinkage)

    def extra_repr(self) -> str:
        return f"shrinkage={self.shrinkage}"


def mean_eigenvalue(x: Tensor) -> Tensor:
    """Each matrix's, ``(..., 1, 1)``."""
    return x.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None]
