"""Rotation matrices."""

import torch
from torch import Tensor

from ..linalg import matmul
from ..linalg.rotations import largest_turn, rotation_exp, rotation_log
from . import rotations3
from .matrix import MatrixManifold, weighted
from .means import LocalModel, Pool
from .sphere import largest_angle


class SpecialOrthogonal(MatrixManifold):
    """The Lie group SO(n), with the distance ‖logm(Xᵀ Y)‖. A rotation g acts as g X.

    Examples:
        >>> import torch
        >>> quarter_turn = torch.tensor([[0.0, -1.0], [1.0, 0.0]])
        >>> SpecialOrthogonal(2).geodesic(torch.eye(2), quarter_turn, 0.5)
        tensor([[ 0.7071, -0.7071],
                [ 0.7071,  0.7071]])
    """

    is_lie_group = True
    _mirror, _has_diagonal = -1, False

    def squared_dist(self, x: Tensor, y: Tensor) -> Tensor:
        u = self._relative_log(x, y)
        return self.dot(u, u)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return matmul(x, rotation_exp(self._at_origin(x, u)))

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return matmul(x, self._relative_log(x, y))

    def geodesic(self, x: Tensor, y: Tensor, t: Tensor | float) -> Tensor:
        if self.n == 3:
            return rotations3.geodesic(*self.checked(x, y), t)
        return matmul(x, rotation_exp(self.per_point(t) * self._relative_log(x, y)))

    def transp(self, x: Tensor, y: Tensor, u: Tensor) -> Tensor:
        half = rotation_exp(0.5 * self._relative_log(x, y))
        return matmul(matmul(x, half), matmul(self._at_origin(x, u), half))

    def act(self, g: Tensor, x: Tensor) -> Tensor:
        return matmul(*self.checked(g, x))

    def translate(self, x: Tensor, source: Tensor | None, shift: Tensor | None) -> Tensor:
        x = x if source is None else self._at_origin(source, x)
        return x if shift is None else matmul(rotation_exp(shift), x)

    def exp_origin(self, u: Tensor) -> Tensor:
        return rotation_exp(u)

    def log_origin(self, x: Tensor) -> Tensor:
        return rotation_log(x)

    def rescale(self, u: Tensor, factors: Tensor) -> Tensor:
        u, limit = super().rescale(u, factors), largest_angle(u.dtype)
        return super().rescale(u, (limit / largest_turn(u).clamp(min=limit)).unsqueeze(-1))

    def walk(self, first: Tensor, points: Tensor, steps: Tensor) -> Tensor:
        if self.n == 3:
            return rotations3.geodesic.iterate(first, points, steps)
        return super().walk(first, points, steps)

    def affine(self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None) -> Tensor:
        if self.n != 3 or factors.shape[-1] > 1:
            return super().affine(x, mean, factors, shift)
        turn = self.origin(x.dtype, x.device) if shift is None else rotation_exp(shift)
        return rotations3.affine(x, mean, factors.squeeze(-1), largest_angle(x.dtype), turn)

    def rough_mean(self, points: Tensor, pool: Pool) -> tuple[Tensor, float]:
        """The rotation nearest to the arithmetic mean."""
        resolution = 2.0 * self.n
        if self.n == 3:
            return rotations3.nearest(pool.total(weighted.summed(points, pool.weights))), resolution
        left, _, right = torch.linalg.svd(pool.average(points).nan_to_num(0, 0, 0))
        right[..., -1, :] *= (left.det() * right.det()).sign().unsqueeze(-1)
        return matmul(left, right), resolution

    def local_model(self, base: Tensor, points: Tensor, weights: Tensor) -> LocalModel:
        return (_ThreeModel if self.n == 3 else _LeftFrameModel)(self, base, points, weights)

    def _at_origin(self, x: Tensor, y: Tensor) -> Tensor:
        return matmul(self.checked(x, y)[0].mT, y)

    def _relative_log(self, x: Tensor, y: Tensor) -> Tensor:
        # Taken from the difference, so that close rotations keep their relative accuracy.
        return rotation_log(
            self._at_origin(x, self.checked(y)[0] - x) + self.origin(x.dtype, x.device)
        )


class _LeftFrameModel(LocalModel):
    """Left translation gives a frame without the logarithm that transport takes."""

    def to_frame(self, u: Tensor) -> Tensor:
        v = matmul(self.base.mT, u)
        return 0.5 * (v - v.mT)

    def from_frame(self, v: Tensor) -> Tensor:
        return matmul(self.base, 0.5 * (v - v.mT))


class _ThreeModel(rotations3.Model, _LeftFrameModel):
    pass
