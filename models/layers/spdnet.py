"""The layers of SPDNet (Huang and Van Gool, 2017), for matrices with any leading shape."""

import torch
from torch import Tensor, nn

from ..geometry import SPD
from ..linalg import clamp_spectrum, congruence, invsqrtm, logm, matmul
from .base import check_positive


class BiMap(nn.Module):
    """Wᵀ X W, where W has orthonormal columns.

    Attributes:
        weight: An unconstrained ``(in_features, out_features)`` matrix. W is its polar factor.
    """

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        check_positive(in_features=in_features, out_features=out_features)
        if out_features > in_features:
            raise ValueError(
                f"BiMap from {in_features} up to {out_features} would give singular matrices"
            )
        self.in_features, self.out_features = in_features, out_features
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(in_features, out_features)))

    @property
    def projection(self) -> Tensor:
        """Wᵀ."""
        transposed = self.weight.mT
        return matmul(invsqrtm(matmul(transposed, self.weight)), transposed)

    def forward(self, x: Tensor) -> Tensor:
        """``(..., in_features, in_features)`` to ``(..., out_features, out_features)``."""
        SPD(self.in_features).checked(x)
        return congruence(self.projection.to(torch.promote_types(x.dtype, torch.float32)), x)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}"


class ReEig(nn.Module):
    """Raises eigenvalues to at least `eps` times their root mean square.

    The floor follows each matrix's scale, so volts and microvolts are treated alike. It also
    repairs singular and indefinite matrices, all but zero.
    """

    def __init__(self, eps: float = 1e-4) -> None:
        super().__init__()
        if not eps > 0:
            raise ValueError(f"eps must be positive, got {eps}")
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        """Keeps the shape ``(..., n, n)``."""
        return clamp_spectrum(x, self.eps)

    def extra_repr(self) -> str:
        return f"eps={self.eps}"


class LogEig(nn.Module):
    """The matrix logarithm.

    Args:
        flatten: Whether to return its n(n + 1)/2 orthonormal coordinates instead of the matrix.
    """

    def __init__(self, flatten: bool = False) -> None:
        super().__init__()
        self.flatten = flatten

    def forward(self, x: Tensor) -> Tensor:
        """``(..., n, n)`` to the same shape, or to ``(..., n(n + 1)/2)``."""
        u = logm(x)
        return SPD(u.shape[-1]).to_coordinates(u) if self.flatten else u
