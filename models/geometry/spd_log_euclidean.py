"""Symmetric positive definite matrices with the log-Euclidean metric."""

from torch import Tensor

from ..linalg import expm, logm
from ..linalg.calculus import spectrum
from ..linalg.engine import Expr, formula
from .base import Manifold
from .pullback import MatrixSpace, Pullback, moved


class Symmetric(MatrixSpace):
    """The n x n symmetric matrices: the logarithms of SPD ones."""


class SPDLogEuclidean(Pullback):
    """n x n SPD matrices, at distance ‖logm X - logm Y‖.

    A Lie group, in which an SPD matrix g acts as expm(logm g + logm X). As in the paper, a tangent
    vector is a change of the logarithm. Layers take logarithms once and work on `Symmetric`.

    Examples:
        >>> import torch
        >>> x = torch.stack([torch.eye(2), 9 * torch.eye(2)])
        >>> torch.allclose(SPDLogEuclidean(2).mean(x), 3 * torch.eye(2))
        True
    """

    @property
    def chart(self) -> Manifold:
        return Symmetric(self.n)

    def to_chart(self, x: Tensor) -> Tensor:
        return logm(*self.checked(x))

    def from_chart(self, x: Tensor) -> Tensor:
        return expm(*self.checked(x))

    def affine_from_chart(
        self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None
    ) -> Tensor:
        shift = self.chart.origin(x.dtype, x.device) if shift is None else shift
        return _affine_exp(x, mean, self._entry_factors(factors), shift)


@formula(2, 2, 2, 2)
def _affine_exp(x: Expr, mean: Expr, factor: Expr, shift: Expr) -> Expr:
    return spectrum(moved(x, mean, factor, shift)).map(lambda v: v.exp())
