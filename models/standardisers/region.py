"""Fields of which only a region counts."""

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from ..layers import Masked
from ..layers.masks import blanked
from .base import Batches, Standardiser


class RegionStandardiser(Standardiser):
    """Takes fields that hold zeros outside their region, and runs a `Masked` network on them.

    It measures nothing.

    Examples:
        >>> field = torch.zeros(1, 1, 3, 2, 2)  # three voxels, of which the first is inside
        >>> field[0, 0, 0] = 5 * torch.eye(2)
        >>> RegionStandardiser(SPD(2), torch.nn.Identity())(field)[0, 0, :, 0, 0]
        tensor([5., 1., 1.])
    """

    def __init__(self, manifold: Manifold, network: nn.Module) -> None:
        super().__init__(Masked(manifold, network))
        self.manifold = manifold

    def fit(self, batches: Batches, classes: Tensor | None = None) -> None:
        pass

    def standardise(self, x: Tensor) -> Tensor:
        return blanked(self.manifold, x, self.region_of(x).unsqueeze(1))

    def other_units(self, batches: Batches) -> Tensor:
        return torch.ones(())

    def region_of(self, x: Tensor) -> Tensor:
        """The mask ``(N, *spatial)`` of stored fields."""
        return x[:, 0].flatten(self.manifold.set_axis + 1).any(-1)

    def forward(self, x: Tensor, **columns: Tensor) -> Tensor:
        """The network's output."""
        return self.network(x, self.region_of(x), **columns)
