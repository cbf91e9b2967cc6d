"""The features of ManifoldNet's tangent head."""

from torch import Tensor

from ..geometry.means import Pool
from ..layers.base import ManifoldLayer
from ..layers.masks import within


class MeanTangents(ManifoldLayer):
    """The tangent coordinates at the origin, averaged over each channel's positions."""

    def forward(self, x: Tensor) -> Tensor:
        """``(N, C, *spatial, *point)``, with a spatial axis or more, to ``(N, C × dim)``."""
        tangents = self.space.log_origin(self.enter(x)).flatten(2, self.space.set_axis)
        if (mask := self.mask_of(x)) is None:
            return self.space.to_coordinates(tangents.mean(2)).flatten(1)
        pool = within(Pool.equal(self.space, tangents, tangents.shape[2]), mask.flatten(2))
        return self.space.to_coordinates(pool.average(tangents).squeeze(2)).flatten(1)
