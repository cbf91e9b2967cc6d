"""Defines a manifold of proportions, and trains the library's layers on it."""

from dataclasses import dataclass

import scipy.linalg
import torch
from torch import Tensor, nn

from manifoldnorm.models import Manifold, ManifoldBatchNorm, ManifoldConv1d, TangentLinear


@dataclass(frozen=True)
class Simplex(Manifold):
    """n positive shares that sum to one, such as relative band powers, in Aitchison's geometry.

    A tangent is a change of the shares' logarithms that sums to zero. The group is the simplex
    itself: it multiplies share by share, and rescales.
    """

    n: int
    is_lie_group = True

    @property
    def point_shape(self) -> tuple[int, ...]:
        return (self.n,)

    @property
    def dim(self) -> int:
        return self.n - 1

    def origin(
        self, dtype: torch.dtype | None = None, device: torch.device | None = None
    ) -> Tensor:
        return torch.full((self.n,), 1 / self.n, dtype=dtype, device=device)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return (x.log() + u).softmax(-1)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        change = y.log() - x.log()
        return change - change.mean(-1, keepdim=True)

    def transp(self, x: Tensor, y: Tensor, u: Tensor) -> Tensor:
        return torch.broadcast_tensors(x, y, u)[2]  # the space is flat

    def act(self, g: Tensor, x: Tensor) -> Tensor:
        return self.expmap(x, g.log())

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        x = x if source is None else self.act(1 / source, x)
        return x if shift is None else self.expmap(x, shift)

    def to_coordinates(self, u: Tensor) -> Tensor:
        return u @ self._basis(u).mT

    def from_coordinates(self, coordinates: Tensor) -> Tensor:
        return coordinates @ self._basis(coordinates)

    def _basis(self, like: Tensor) -> Tensor:
        """Orthonormal rows that each sum to zero, ``(n - 1, n)``."""
        return like.new_tensor(scipy.linalg.helmert(self.n))


torch.manual_seed(0)
simplex = Simplex(4)

# Distances, geodesics, samples and means are inherited.
centres = torch.tensor([[0.7, 0.1, 0.1, 0.1], [0.6, 0.2, 0.1, 0.1]])
label = torch.arange(200) % 2
x = simplex.sample(centres[label, None, None].expand(200, 1, 10, 4), 0.5)  # (N, C, time, shares)
print("the mean of class 0:", simplex.mean(x[label == 0].flatten(0, 2)))

# So is every layer.
network = nn.Sequential(
    ManifoldBatchNorm(simplex, 1),
    ManifoldConv1d(simplex, 1, 2, kernel_size=3),
    TangentLinear(simplex, in_points=2 * 8, out_features=2),
)
optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
for _ in range(30):
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(x[:100]), label[:100]).backward()
    optimizer.step()

with torch.no_grad():
    accuracy = (network.eval()(x[100:]).argmax(1) == label[100:]).float().mean().item()
print(f"accuracy on held-out sequences: {accuracy:.2f}")
