"""A manifold written outside the library, with only the methods that it must have."""

from dataclasses import dataclass

import torch

from manifoldnorm.models import Manifold


@dataclass(frozen=True)
class Torus(Manifold):
    """n angles."""

    n: int
    is_lie_group = True

    @property
    def point_shape(self):
        return (self.n,)

    @property
    def dim(self):
        return self.n

    def origin(self, dtype=None, device=None):
        return torch.zeros(self.n, dtype=dtype, device=device)

    def expmap(self, x, u):
        return x + u - 2 * torch.pi * ((x + u) / (2 * torch.pi)).round()

    def logmap(self, x, y):
        return self.expmap(y, -x)

    def transp(self, x, y, u):
        return u + 0 * (x + y)

    def act(self, g, x):
        return self.expmap(g, x)

    def translate(self, x, source, shift):
        x = x if source is None else self.logmap(source, x)
        return x if shift is None else self.expmap(x, shift)

    def to_coordinates(self, u):
        return u

    def from_coordinates(self, coordinates):
        return coordinates
