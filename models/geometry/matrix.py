"""What manifolds of square matrices share: the lower triangle as tangent coordinates."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..linalg.engine import Expr, constant, formula
from .base import Manifold
from .shapes import check_size


@dataclass(frozen=True)
class MatrixManifold(Manifold):
    """A manifold of n x n matrices whose tangents at the origin are known by their lower half."""

    n: int

    _mirror = 1  # the upper triangle, as a multiple of the lower one
    _has_diagonal = True

    def __post_init__(self) -> None:
        check_size(type(self).__name__, self.n, 1 if self._has_diagonal else 2)

    @property
    def point_shape(self) -> tuple[int, ...]:
        return self.n, self.n

    @property
    def dim(self) -> int:
        return self.n * (self.n - 1) // 2 + (self.n if self._has_diagonal else 0)

    def origin(
        self, dtype: torch.dtype | None = None, device: torch.device | None = None
    ) -> Tensor:
        return torch.eye(self.n, dtype=dtype, device=device)

    def to_coordinates(self, u: Tensor) -> Tensor:
        slots, lengths = self._layout(u)
        total = u.new_zeros((*self.leading_shape(u), self.dim))
        return total.index_add(-1, slots, (u * lengths).flatten(-2))

    def from_coordinates(self, coordinates: Tensor) -> Tensor:
        if coordinates.shape[-1:] != (self.dim,):
            raise ValueError(f"{self} has {self.dim} coordinates, got {tuple(coordinates.shape)}")
        _, lengths = self._layout(coordinates)
        return self._spread(coordinates) * lengths

    def rescale(self, u: Tensor, factors: Tensor) -> Tensor:
        return _product(u, self._entry_factors(factors))

    def relu(self, x: Tensor) -> Tensor:
        return self.exp_origin(self.log_origin(x).relu()) if self._mirror >= 0 else super().relu(x)

    def dot(self, u: Tensor, v: Tensor) -> Tensor:
        return _dot(u, v)

    def _entry_factors(self, factors: Tensor) -> Tensor:
        return factors.unsqueeze(-1) if factors.shape[-1] == 1 else self._spread(factors)

    def _spread(self, values: Tensor) -> Tensor:
        """Puts each coordinate's value at both of its entries."""
        slots, _ = self._layout(values)
        return values.index_select(-1, slots).unflatten(-1, self.point_shape)

    def _layout(self, like: Tensor) -> tuple[Tensor, Tensor]:
        return _layout(self.n, self._mirror, self._has_diagonal, like.dtype, like.device)


@constant
def _layout(
    n: int, mirror: int, has_diagonal: bool, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each entry's coordinate, and its value in that coordinate's basis matrix."""
    j, extra = torch.arange(n, device=device), 1 if has_diagonal else -1
    i = j.unsqueeze(1)
    row, column = torch.maximum(i, j), torch.minimum(i, j)
    slots = (row * (row + extra) // 2 + column).clamp(max=n * (n + extra) // 2 - 1)
    lower = torch.full((n, n), math.sqrt(0.5) if mirror else 1, dtype=dtype, device=device).tril(-1)
    return slots.flatten(), lower + mirror * lower.mT + (i == j) * int(has_diagonal)


@formula(2, 0)
def weighted(x: Expr, weight: Expr) -> Expr:
    """torch broadcasts and reduces over a few trailing entries several times slower."""
    return x * weight


@formula(2, 2)
def _product(u: Expr, factors: Expr) -> Expr:
    return u * factors


@formula(2, 2, out=0)
def _dot(u: Expr, v: Expr) -> Expr:
    return (u * v).sum()
