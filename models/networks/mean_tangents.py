"""The features of ManifoldNet's tangent head."""

from torch import Tensor

from ..layers.base import ManifoldLayer


class MeanTangents(ManifoldLayer):
    """The tangent coordinates at the origin, averaged over each channel's positions."""

    def forward(self, x: Tensor) -> Tensor:
        """``(N, C, *spatial, *point)``, with a spatial axis or more, to ``(N, C × dim)``."""
        tangents = self.space.log_origin(self.enter(x)).flatten(2, self.space.set_axis)
        return self.space.to_coordinates(tangents.mean(2)).flatten(1)
