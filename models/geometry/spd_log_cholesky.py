"""Symmetric positive definite matrices with the log-Cholesky metric."""

from torch import Tensor

from ..linalg.engine import Expr, formula
from ..linalg.engine.expression import symmetric_matmul, where
from ..linalg.triangular import below_diagonal, cholesky_factor, with_diagonal
from .base import Manifold
from .pullback import MatrixSpace, Pullback, moved, squared_gap


class LowerTriangular(MatrixSpace):
    """The lower triangular n x n matrices."""

    _mirror = 0


class SPDLogCholesky(Pullback):
    """n x n SPD matrices, at distance ‖φ(X) - φ(Y)‖, which needs no eigenvalues.

    φ(X) is the lower Cholesky factor of X with the logarithm taken on its diagonal. This is a Lie
    group under addition of φ, and a tangent vector is a change of φ. Distances depend on the
    variables' order and on their unit.

    Lin, "Riemannian geometry of symmetric positive definite matrices via Cholesky decomposition",
    SIAM Journal on Matrix Analysis and Applications 40(4), 2019.

    Examples:
        >>> import torch
        >>> x = torch.tensor([[1.0, 3.0], [3.0, 10.0]])
        >>> SPDLogCholesky(2).dist(torch.eye(2), x)
        tensor(3.)
    """

    _mirror = 0

    @property
    def chart(self) -> Manifold:
        return LowerTriangular(self.n)

    def dist(self, x: Tensor, y: Tensor) -> Tensor:
        return _dist(*self.checked(x, y))

    def squared_dist(self, x: Tensor, y: Tensor) -> Tensor:
        return _squared_dist(*self.checked(x, y))

    def geodesic(self, x: Tensor, y: Tensor, t: Tensor | float) -> Tensor:
        return _geodesic(*self.checked(x, y), t)

    def to_chart(self, x: Tensor) -> Tensor:
        return _to_chart(*self.checked(x))

    def from_chart(self, x: Tensor) -> Tensor:
        return _from_chart(*self.checked(x))

    def affine_from_chart(
        self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None
    ) -> Tensor:
        shift = self.chart.origin(x.dtype, x.device) if shift is None else shift
        return _affine_from_chart(x, mean, self._entry_factors(factors), shift)


def _log_factor(x: Expr) -> Expr:
    factor = cholesky_factor(x)
    logs = factor.diagonal().log()
    return with_diagonal(factor, logs + 0 * logs.sum().detached())  # one bad pivot spoils them all


def _exp_product(u: Expr) -> Expr:
    factor = with_diagonal(where(below_diagonal(u.order), u, 0), u.diagonal().exp())
    return symmetric_matmul(factor, factor.T)


@formula(2, 2, 2, 2)
def _affine_from_chart(x: Expr, mean: Expr, factor: Expr, shift: Expr) -> Expr:
    return _exp_product(moved(x, mean, factor, shift))


def _squared_length(x: Expr, y: Expr) -> Expr:
    return squared_gap(_log_factor(x), _log_factor(y))


@formula(2, 2, out=0)
def _dist(x: Expr, y: Expr) -> Expr:
    return _squared_length(x, y).sqrt()


@formula(2, 2, 0)
def _geodesic(x: Expr, y: Expr, t: Expr) -> Expr:
    start = _log_factor(x)
    return _exp_product(start + (_log_factor(y) - start) * t)


_to_chart = formula(2)(_log_factor)
_from_chart = formula(2)(_exp_product)
_squared_dist = formula(2, 2, out=0)(_squared_length)
