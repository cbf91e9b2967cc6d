"""Functions of batches of symmetric matrices, shaped ``(..., n, n)``.

They read the symmetric part of their argument. A matrix outside a function's domain gives NaN.
Values and gradients are right at repeated eigenvalues, and nothing is clamped.
"""

from torch import Tensor

from . import calculus
from .calculus import sandwich, spectrum
from .engine import Expr, formula
from .engine.expression import where
from .secant import square


def logm(x: Tensor) -> Tensor:
    """The logarithm of positive definite matrices.

    Examples:
        >>> logm(torch.tensor([[2.0, 1.0], [1.0, 2.0]]))  # the eigenvalues are 3 and 1
        tensor([[0.5493, 0.5493],
                [0.5493, 0.5493]])
    """
    return _logm(x)


def expm(x: Tensor) -> Tensor:
    """The exponential of symmetric matrices.

    Examples:
        >>> expm(torch.tensor([[0.0, 1.0], [1.0, 0.0]]))  # cosh 1 and sinh 1
        tensor([[1.5431, 1.1752],
                [1.1752, 1.5431]])
    """
    return _expm(x)


def sqrtm(x: Tensor) -> Tensor:
    """The positive definite square root.

    Examples:
        >>> sqrtm(torch.tensor([[2.5, 1.5], [1.5, 2.5]]))
        tensor([[1.5000, 0.5000],
                [0.5000, 1.5000]])
    """
    return _sqrtm(x)


def invsqrtm(x: Tensor) -> Tensor:
    """The inverse of the positive definite square root.

    Examples:
        >>> invsqrtm(torch.tensor([[2.5, 1.5], [1.5, 2.5]]))
        tensor([[ 0.7500, -0.2500],
                [-0.2500,  0.7500]])
    """
    return _invsqrtm(x)


def powm(x: Tensor, exponent: Tensor | float) -> Tensor:
    """A power of positive definite matrices. `exponent` broadcasts with the leading axes.

    Examples:
        >>> powm(4 * torch.eye(2), torch.tensor([-1.0, 0.5]))[:, 0, 0]
        tensor([0.2500, 2.0000])
    """
    return _powm(x, exponent)


def invm(x: Tensor) -> Tensor:
    """The inverse of positive definite matrices.

    Examples:
        >>> invm(torch.tensor([[3.0, 1.0], [1.0, 3.0]]))
        tensor([[ 0.3750, -0.1250],
                [-0.1250,  0.3750]])
    """
    return _invm(x)


def clamp_spectrum(x: Tensor, floor: float) -> Tensor:
    """Raises eigenvalues to at least `floor` times their root mean square.

    Examples:
        >>> clamp_spectrum(torch.diag(torch.tensor([7.0, -1.0])), floor=0.1).diag()
        tensor([7.0000, 0.5000])
    """
    return _clamp_spectrum(x, floor)


def congruence(a: Tensor, x: Tensor) -> Tensor:
    """``a @ x @ a.mT`` for `a` of shape ``(..., m, n)``.

    Examples:
        >>> congruence(torch.tensor([[1.0, 2.0]]), torch.eye(2))
        tensor([[5.]])
    """
    return _congruence(a, x)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b`` for any matrices, at full precision whatever autocast and TF32 say.

    Examples:
        >>> with torch.autocast("cpu"):
        ...     matmul(torch.ones(8, 2, 3), torch.ones(3, 4)).dtype
        torch.float32
    """
    return _matmul(a, b)


@formula(2)
def _logm(x: Expr) -> Expr:
    return spectrum(x).map(lambda v: v.positive().log())


@formula(2)
def _expm(x: Expr) -> Expr:
    return spectrum(x).map(lambda v: v.exp())


@formula(2)
def _sqrtm(x: Expr) -> Expr:
    return spectrum(x).map(lambda v: v.positive().sqrt())


@formula(2)
def _invsqrtm(x: Expr) -> Expr:
    return spectrum(x).map(lambda v: 1 / v.positive().sqrt())


@formula(2, 0)
def _powm(x: Expr, exponent: Expr) -> Expr:
    return spectrum(x).map(lambda v: v.positive().pow(exponent))


@formula(2)
def _invm(x: Expr) -> Expr:
    return calculus.inverse(x.symmetric())


@formula(2, 0)
def _clamp_spectrum(x: Expr, floor: Expr) -> Expr:
    parts = spectrum(x)
    largest = abs(parts.values).max().detached()
    unit = where(largest > 0, largest, 1)  # squares stay in range
    size = (parts.trace(lambda v: square(v / unit)) / x.order).sqrt() * largest
    return parts.map(lambda v: v.clamp(floor * size))


@formula(2, 2)
def _congruence(a: Expr, x: Expr) -> Expr:
    return sandwich(a, x.symmetric(), averaged=True)


@formula(2, 2)
def _matmul(a: Expr, b: Expr) -> Expr:
    return a @ b
