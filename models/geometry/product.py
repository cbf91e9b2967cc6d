"""Products of manifolds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from .base import Manifold
from .means import ESTIMATORS, Estimator, MeanHooks, PointEstimator, Pool


class _ByFactor(PointEstimator):
    """A product's mean is made of its factors' means."""

    def __init__(self, name: str) -> None:
        self.name, self.distributable = name, ESTIMATORS[name].distributable

    def mean(self, manifold: MeanHooks, points: Tensor, pool: Pool) -> Tensor:
        assert isinstance(manifold, Product)
        pairs = zip(manifold.factors, manifold.unpack(points), strict=True)
        return manifold.pack(
            *(m.estimator(self.name)(m, x, replace(pool, axis=m.set_axis)) for m, x in pairs)
        )


@dataclass(frozen=True, init=False, repr=False)
class Product(Manifold):
    """Tuples of points, one on each factor, at the distance √(d₁² + d₂² + …).

    A point is the factors' entries, flattened and joined along one axis as in geoopt: see `pack`
    and `unpack`. It is a Lie group if every factor is. `act` takes an element for each factor.

    Attributes:
        factors: The manifolds. A product among them is replaced by its own.

    Examples:
        >>> import torch
        >>> from manifoldnorm.models import SPD, Sphere
        >>> both = Product(SPD(3), Sphere(2))
        >>> x = both.pack(torch.eye(3).expand(5, 3, 3), torch.tensor([0.0, 0.0, 1.0]))
        >>> x.shape
        torch.Size([5, 12])
        >>> [part.shape for part in both.unpack(both.mean(x))]
        [torch.Size([3, 3]), torch.Size([3])]
    """

    factors: tuple[Manifold, ...]

    estimators: ClassVar[Mapping[str, Estimator]] = {name: _ByFactor(name) for name in ESTIMATORS}

    def __init__(self, *factors: Manifold) -> None:
        if not factors or not all(isinstance(m, Manifold) for m in factors):
            raise TypeError(f"expected manifolds, as in Product(SPD(3), Sphere(2)), got {factors}")
        flat = [f for m in factors for f in (m.factors if isinstance(m, Product) else [m])]
        object.__setattr__(self, "factors", tuple(flat))
        object.__setattr__(self, "is_lie_group", all(m.is_lie_group for m in flat))

    def __repr__(self) -> str:
        return f"Product({', '.join(map(repr, self.factors))})"

    @property
    def point_shape(self) -> tuple[int, ...]:
        return (sum(self._sizes),)

    @property
    def is_packaged(self) -> bool:
        return super().is_packaged and all(m.is_packaged for m in self.factors)

    @property
    def dim(self) -> int:
        return sum(m.dim for m in self.factors)

    def pack(self, *parts: Tensor) -> Tensor:
        """Joins a point or a tangent of each factor. Their leading axes broadcast."""
        rows = [
            x.reshape(*m.leading_shape(x), size)
            for m, x, size in zip(self.factors, self._one_each(parts), self._sizes, strict=True)
        ]
        if any(x.shape[:-1] != rows[0].shape[:-1] for x in rows):
            leading = torch.broadcast_shapes(*(x.shape[:-1] for x in rows))
            rows = [x.expand(*leading, -1) for x in rows]
        return torch.cat(rows, -1)

    def unpack(self, x: Tensor) -> tuple[Tensor, ...]:
        """The inverse of `pack`."""
        leading, rows = self.leading_shape(x), x.split(self._sizes, -1)
        pairs = zip(self.factors, rows, strict=True)
        return tuple(row.reshape((*leading, *m.point_shape)) for m, row in pairs)

    def origin(
        self, dtype: torch.dtype | None = None, device: torch.device | None = None
    ) -> Tensor:
        return self.pack(*(m.origin(dtype, device) for m in self.factors))

    def inner(self, x: Tensor, u: Tensor, v: Tensor) -> Tensor:
        first, *rest = (m.inner(*parts) for m, parts in self._each(x, u, v))
        return sum(rest, first)

    def squared_dist(self, x: Tensor, y: Tensor) -> Tensor:
        first, *rest = (m.squared_dist(*parts) for m, parts in self._each(x, y))
        return sum(rest, first)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self.pack(*(m.expmap(*parts) for m, parts in self._each(x, u)))

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return self.pack(*(m.logmap(*parts) for m, parts in self._each(x, y)))

    def transp(self, x: Tensor, y: Tensor, u: Tensor) -> Tensor:
        return self.pack(*(m.transp(*parts) for m, parts in self._each(x, y, u)))

    def geodesic(self, x: Tensor, y: Tensor, t: Tensor | float) -> Tensor:
        return self.pack(*(m.geodesic(a, b, t) for m, (a, b) in self._each(x, y)))

    def act(self, g: Tensor | Sequence[Tensor], x: Tensor) -> Tensor:
        pairs = zip(self._one_each(g), self._each(x), strict=True)
        return self.pack(*(m.act(element, *parts) for element, (m, parts) in pairs))

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        return self.pack(*(m.translate(*parts) for m, parts in self._each(x, source, shift)))

    def to_coordinates(self, u: Tensor) -> Tensor:
        return torch.cat([m.to_coordinates(*parts) for m, parts in self._each(u)], -1)

    def from_coordinates(self, coordinates: Tensor) -> Tensor:
        if coordinates.shape[-1:] != (self.dim,):
            raise ValueError(f"{self} has {self.dim} coordinates, got {tuple(coordinates.shape)}")
        pairs = zip(self.factors, self._shares(coordinates), strict=True)
        return self.pack(*(m.from_coordinates(share) for m, share in pairs))

    @property
    def chart(self) -> Manifold:
        charts = tuple(m.chart for m in self.factors)
        return self if charts == self.factors else Product(*charts)

    def to_chart(self, x: Tensor) -> Tensor:
        if (chart := self.chart) is self:
            return x
        assert isinstance(chart, Product)
        return chart.pack(*(m.to_chart(*parts) for m, parts in self._each(x)))

    def from_chart(self, x: Tensor) -> Tensor:
        if (chart := self.chart) is self:
            return x
        assert isinstance(chart, Product)
        pairs = zip(self.factors, chart.unpack(x), strict=True)
        return self.pack(*(m.from_chart(part) for m, part in pairs))

    def validated(self, x: Tensor) -> Tensor:
        return self.pack(*(m.validated(*parts) for m, parts in self._each(x)))

    def exp_origin(self, u: Tensor) -> Tensor:
        return self.pack(*(m.exp_origin(*parts) for m, parts in self._each(u)))

    def log_origin(self, x: Tensor) -> Tensor:
        return self.pack(*(m.log_origin(*parts) for m, parts in self._each(x)))

    def relu(self, x: Tensor) -> Tensor:
        return self.pack(*(m.relu(*parts) for m, parts in self._each(x)))

    def rescale(self, u: Tensor, factors: Tensor) -> Tensor:
        pairs = zip(self._each(u), self._shares(factors), strict=True)
        return self.pack(*(m.rescale(part, share) for (m, (part,)), share in pairs))

    def affine(self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None) -> Tensor:
        pairs = zip(self._each(x, mean, shift), self._shares(factors), strict=True)
        return self.pack(*(m.affine(a, b, share, c) for (m, (a, b, c)), share in pairs))

    def convolve(self, x: Tensor, windows: Tensor, weights: Tensor, method: str) -> Tensor:
        return self.pack(*(m.convolve(a, windows, weights, method) for m, (a,) in self._each(x)))

    @property
    def _sizes(self) -> list[int]:
        return [math.prod(m.point_shape) for m in self.factors]

    def _each(self, *tensors: Tensor | None) -> Iterator[tuple[Manifold, tuple[Any, ...]]]:
        """Each factor with its parts of the `tensors`."""
        parts = [[None] * len(self.factors) if x is None else self.unpack(x) for x in tensors]
        return zip(self.factors, zip(*parts, strict=True), strict=True)

    def _shares(self, numbers: Tensor) -> Sequence[Tensor]:
        """Each factor's part of one number for each coordinate, or of one for all."""
        if numbers.shape[-1] == 1:
            return [numbers] * len(self.factors)
        return numbers.split([m.dim for m in self.factors], -1)

    def _one_each(self, parts: Tensor | Sequence[Tensor]) -> Sequence[Tensor]:
        if isinstance(parts, Tensor) or len(parts) != len(self.factors):
            raise ValueError(f"{self} expects {len(self.factors)} tensors, one for each factor")
        return parts
