"""The layers of SPDNet (Huang and Van Gool, 2017), for matrices with any leading shape."""

import math
from typing import Unpack

import torch
from torch import Tensor, nn

from ..geometry import SPD
from ..linalg import clamp_spectrum, congruence, expm, invsqrtm, logm, matmul
from ..linalg.engine import common_tensors
from .base import Placement, check_positive
from .covariance import mean_eigenvalue


class BiMap(nn.Module):
    """Wᵀ X W, where W has orthonormal columns or, if the layer widens, orthonormal rows.

    Widening gives the new directions X's mean eigenvalue. So the result is definite, has X's
    condition number, and follows its scale.

    Args:
        in_features: The input's size: it is ``(..., in_features, in_features)``.
        out_features: The output's.

    Attributes:
        weight: An unconstrained ``(in_features, out_features)`` matrix. W is its polar factor.

    Examples:
        >>> x = SPD(8).sample(torch.eye(8), 0.3, 16)
        >>> BiMap(8, 4)(x).shape, BiMap(8, 12)(x).shape
        (torch.Size([16, 4, 4]), torch.Size([16, 12, 12]))
    """

    def __init__(self, in_features: int, out_features: int, **placement: Unpack[Placement]) -> None:
        super().__init__()
        check_positive(in_features=in_features, out_features=out_features)
        self.in_features, self.out_features = in_features, out_features
        self.weight = nn.Parameter(torch.empty(in_features, out_features, **placement))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draws W uniformly."""
        # torch has no QR decomposition in half precision.
        self.weight.copy_(nn.init.orthogonal_(common_tensors([self.weight])[0]))

    @property
    def projection(self) -> Tensor:
        """Wᵀ."""
        widens = self.out_features > self.in_features
        rows = self.weight if widens else self.weight.mT
        rows = matmul(invsqrtm(matmul(rows, rows.mT)), rows)
        return rows.mT if widens else rows

    def forward(self, x: Tensor) -> Tensor:
        """``(..., in_features, in_features)`` to ``(..., out_features, out_features)``."""
        (x,) = common_tensors(SPD(self.in_features).checked(x))
        projection = self.projection.to(x.dtype)
        if self.out_features <= self.in_features:
            return congruence(projection, x)
        # A sum of two congruences stays definite, however W's rounding compares with X's spectrum.
        identity = torch.eye(self.out_features, dtype=x.dtype, device=x.device)
        rest = identity - matmul(projection, projection.mT)
        return congruence(projection, x) + mean_eigenvalue(x) * matmul(rest, rest.mT)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}"


class ReEig(nn.Module):
    """Raises eigenvalues to at least `eps` times their root mean square.

    The floor follows each matrix's scale, so volts and microvolts are treated alike. It also
    repairs singular and indefinite matrices, all but zero. It keeps the shape ``(..., n, n)``.

    Examples:
        >>> singular = torch.ones(2, 2)
        >>> bool(torch.linalg.eigvalsh(ReEig(eps=0.01)(singular))[0] > 0.01)
        True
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
    """The logarithm of SPD matrices ``(..., n, n)``.

    Args:
        flatten: Whether to return its n(n + 1)/2 orthonormal coordinates instead of the matrix.

    Examples:
        >>> LogEig(flatten=True)(torch.eye(3))
        tensor([0., 0., 0., 0., 0., 0.])
    """

    def __init__(self, flatten: bool = False) -> None:
        super().__init__()
        self.flatten = flatten

    def forward(self, x: Tensor) -> Tensor:
        """``(..., n, n)`` to the same shape, or to ``(..., n(n + 1)/2)``."""
        u = logm(x)
        return SPD(u.shape[-1]).to_coordinates(u) if self.flatten else u


class ExpEig(nn.Module):
    """The exponential of symmetric matrices ``(..., n, n)``, which undoes `LogEig`.

    Args:
        unflatten: Whether the input is their n(n + 1)/2 orthonormal coordinates instead.

    Examples:
        >>> ExpEig(unflatten=True)(torch.zeros(3))
        tensor([[1., 0.],
                [0., 1.]])
    """

    def __init__(self, unflatten: bool = False) -> None:
        super().__init__()
        self.unflatten = unflatten

    def forward(self, u: Tensor) -> Tensor:
        """``(..., n, n)``, or ``(..., n(n + 1)/2)``, to ``(..., n, n)``."""
        if not self.unflatten:
            return expm(u)
        count = u.shape[-1] if u.ndim else 0
        n = math.isqrt(2 * count)
        if not count or n * (n + 1) != 2 * count:
            raise ValueError(f"expected n(n + 1)/2 coordinates for some n, got {tuple(u.shape)}")
        return expm(SPD(n).from_coordinates(*common_tensors([u])))
