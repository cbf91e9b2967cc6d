"""The real line."""

from dataclasses import dataclass

from torch import Tensor

from .flat import VectorSpace


@dataclass(frozen=True)
class Euclidean(VectorSpace):
    """Points are numbers, so tensors are shaped as for `torch.nn`, and g acts by addition.

    Examples:
        >>> import torch
        >>> Euclidean().mean(torch.tensor([1.0, 2.0, 6.0]))
        tensor(3.)
    """

    @property
    def point_shape(self) -> tuple[int, ...]:
        return ()

    @property
    def dim(self) -> int:
        return 1

    def dist(self, x: Tensor, y: Tensor) -> Tensor:
        return (y - x).abs()

    def squared_dist(self, x: Tensor, y: Tensor) -> Tensor:
        return (y - x).square()

    def to_coordinates(self, u: Tensor) -> Tensor:
        return u.unsqueeze(-1)

    def from_coordinates(self, coordinates: Tensor) -> Tensor:
        return coordinates.squeeze(-1)
