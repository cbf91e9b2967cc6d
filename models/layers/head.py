"""From points to numbers."""

from typing import Unpack

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from ..geometry.means import Pool
from ..linalg import matmul
from .base import ManifoldLayer, Placement, check_positive
from .masks import within


class ManifoldFC(ManifoldLayer):
    """The distance of each of a sample's points to their mean, which no isometry changes.

    As in the paper it has no weights: follow it with `torch.nn.Linear`.

    Args:
        manifold: Where the points lie.
        mean: A key of the manifold's `estimators`. It runs over channels and positions together.

    Examples:
        >>> x = SPD(3).sample(torch.eye(3), 0.3, 16, 4, 5)
        >>> ManifoldFC(SPD(3))(x).shape
        torch.Size([16, 20])
    """

    def __init__(self, manifold: Manifold, *, mean: str = "karcher") -> None:
        super().__init__(manifold)
        manifold.estimator(mean)
        self.mean = mean

    def forward(self, x: Tensor) -> Tensor:
        """``(N, C, *spatial, *point)`` to ``(N, C * prod(spatial))``."""
        leading = self.manifold.leading_shape(x)
        if leading[1:].numel() < 2:
            raise ValueError(
                "ManifoldFC expects (N, C, *spatial, *point) with at least 2 points in a sample, "
                f"got {tuple(x.shape)} on {self.manifold}"
            )
        points = self.enter(x).flatten(1, len(leading) - 1)
        if (mask := self.mask_of(x)) is None or (masks := self.masks) is None:
            return self.replay(ManifoldFC._distances, points)[0]
        masks.add(mask := mask.flatten(1))
        return self.replay(ManifoldFC._distances_within, points, mask.to(points.dtype))[0]

    def _distances(self, points: Tensor) -> tuple[Tensor]:
        mean = self.space.mean(points, dim=1, method=self.mean)
        return (self.space.dist(mean.unsqueeze(1), points),)

    def _distances_within(self, points: Tensor, inside: Tensor) -> tuple[Tensor]:
        space = self.space
        pool = within(Pool.equal(space, points, points.shape[1]), inside)
        return (space.dist(space.estimator(self.mean)(space, points, pool), points) * inside,)


class TangentLinear(ManifoldLayer):
    """A linear layer on the tangent coordinates at the origin of all of a sample's points.

    Its outputs are a classifier's logits. After a batch or domain norm, the origin stands for the
    data's mean. On `SPD` it is `LogEig` and `torch.nn.Linear` in one.

    Args:
        manifold: Where the points lie.
        in_points: How many a sample has: its channels times its positions.
        out_features: As in `torch.nn.Linear`, like `bias`, `device` and `dtype`.

    Attributes:
        weight: ``(out_features, in_points × manifold.dim)``.

    Examples:
        >>> x = Sphere(9).sample(Sphere(9).origin(), 0.1, 16, 4, 5)
        >>> TangentLinear(Sphere(9), in_points=20, out_features=3)(x).shape
        torch.Size([16, 3])
    """

    def __init__(
        self,
        manifold: Manifold,
        in_points: int,
        out_features: int,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(manifold)
        check_positive(in_points=in_points, out_features=out_features)
        self.in_points, self.out_features = in_points, out_features
        self.weight = nn.Parameter(torch.empty(out_features, in_points * manifold.dim, **placement))
        self.bias = nn.Parameter(torch.empty(out_features, **placement)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the weights as `torch.nn.Linear` does."""
        bound = self.weight.shape[1] ** -0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        """``(N, C, *spatial, *point)`` to ``(N, out_features)``."""
        leading = self.manifold.leading_shape(x)
        if not leading or leading[1:].numel() != self.in_points:
            raise ValueError(
                f"TangentLinear expects (N, C, *spatial, *point) with {self.in_points} point(s) in "
                f"a sample, got {tuple(x.shape)} on {self.manifold}"
            )
        features = self.space.to_coordinates(self.space.log_origin(self.enter(x)))
        if (mask := self.mask_of(x)) is not None:
            features = features * mask.unsqueeze(-1)
        features = features.flatten(1)
        weight = self.weight.to(features.dtype).mT
        y = matmul(features, weight) if len(x) else features @ weight
        return y if self.bias is None else y + self.bias.to(y.dtype)

    def extra_repr(self) -> str:
        return f"{self.manifold}, {self.in_points}, {self.out_features}"
