"""Fields of which only a region counts."""

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from .base import Batches, Standardiser


class RegionStandardiser(Standardiser):
    """Takes fields that hold zeros outside their region, and puts the origin there.

    It measures nothing.

    Examples:
        >>> field = torch.zeros(1, 1, 3, 2, 2)  # three voxels, of which the first is inside
        >>> field[0, 0, 0] = 5 * torch.eye(2)
        >>> RegionStandardiser(SPD(2), torch.nn.Identity())(field)[0, 0, :, 0, 0]
        tensor([5., 1., 1.])
    """

    def __init__(self, manifold: Manifold, network: nn.Module | None = None) -> None:
        super().__init__(network)
        self.manifold = manifold

    def fit(self, batches: Batches, classes: Tensor | None = None) -> None:
        pass

    def standardise(self, x: Tensor) -> Tensor:
        inside = x.flatten(self.manifold.set_axis + 1).any(-1)
        return torch.where(
            self.manifold.per_point(inside), x, self.manifold.origin(x.dtype, x.device)
        )

    def other_units(self, batches: Batches) -> Tensor:
        return torch.ones(())
