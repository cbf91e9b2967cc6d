"""Every operation of a formula: what it computes, its derivative, and which kernels have it.

A new one needs only a row here. Until a kernel has it, formulas that use it run on torch.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import factorisations
from .expression import Expr, identity, literal, where
from .transforms import displacement

_BOTH = ("numba", "triton")


class Primitive(NamedTuple):
    """A row of the table.

    Attributes:
        evaluate: The operation in torch. None for a leaf, a mark, or one that reads its own shape.
        derivative: From the result's gradient, the result and the arguments, to the arguments'
            gradients. Where it is None, asking for a gradient through the operation is an error.
        kernels: The backends besides torch that have it.
        composite: Replaces `evaluate` where torch itself differentiates or transforms it.
    """

    evaluate: Callable[..., Any] | None
    derivative: Callable[..., Sequence[Expr | None]] | None
    kernels: tuple[str, ...] = ()
    composite: Callable[..., Any] | None = None


def summed_to(gradient: Expr, node: Expr) -> Expr:
    """Undoes broadcasting and summation."""
    for axis in (1, 0):
        if node.shape[axis] == 1:
            gradient = gradient.sum(axis)
    return gradient.expand(node.shape)


def symmetric_part(x: Tensor) -> Tensor:
    return (x + x.mT).mul_(0.5)


def _symmetric_anew(x: Tensor) -> Tensor:
    """Forward mode cannot write to a tangent that it knows to be zero."""
    return (x + x.mT) * 0.5


def _unchanged(g: Expr, y: Expr, a: Expr) -> tuple[Expr]:
    return (g,)


def _to_the_largest(g: Expr, y: Expr, a: Expr) -> tuple[Expr]:
    chosen = where(a < y, 0, 1)
    return (chosen * (g / chosen.sum(1)),)


def _row_products(a: Tensor, b: Tensor) -> Tensor:
    i, j = torch.tril_indices(a.shape[-2], a.shape[-2], device=a.device)
    return a.index_select(-2, i) * b.index_select(-2, j)


def _to_the_rows(g: Expr, y: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    rows = range(a.shape[0])
    pairs = [(i, j) for i in rows for j in rows[: i + 1]]
    left, right = (literal(*[[k == pair[side] for k in rows] for pair in pairs]) for side in (0, 1))
    return left.T @ (g * (right @ b)), right.T @ (g * (left @ a))


def _guarded_div(a: Tensor, b: Tensor) -> Tensor:
    """A division by zero, in a branch that `where` does not take, must not spoil the gradient."""
    return torch.where(b == 0, (a / b).detach(), a / b.masked_fill(b == 0, 1))


def guarded_sqrt(a: Tensor) -> Tensor:
    """The root, whose derivatives at zero are zero."""
    return a.masked_fill(a == 0, 1).sqrt().masked_fill(a == 0, 0)


OPS: dict[str, Primitive] = {
    # Leaves.
    "input": Primitive(None, None, _BOTH),
    "constant": Primitive(None, None, _BOTH),
    "identity": Primitive(None, None, _BOTH),
    # Entry by entry.
    "add": Primitive(torch.add, lambda g, y, a, b: (g, g), _BOTH),
    "sub": Primitive(torch.sub, lambda g, y, a, b: (g, -g), _BOTH),
    "mul": Primitive(torch.mul, lambda g, y, a, b: (g * b, g * a), _BOTH),
    "div": Primitive(
        torch.div, lambda g, y, a, b: (g / b, -summed_to(g * y, b) / b), _BOTH, _guarded_div
    ),
    "minimum": Primitive(
        torch.minimum, lambda g, y, a, b: (where(b < a, 0, g), where(b < a, g, 0)), _BOTH
    ),
    "maximum": Primitive(
        torch.maximum, lambda g, y, a, b: (where(a < b, 0, g), where(a < b, g, 0)), _BOTH
    ),
    "less": Primitive(torch.less, lambda g, y, a, b: (None, None), _BOTH),
    "where": Primitive(
        torch.where, lambda g, y, c, a, b: (None, where(c, g, 0), where(c, 0, g)), _BOTH
    ),
    # Lengths are roots, and the length of a zero vector gets the subgradient zero.
    "sqrt": Primitive(
        torch.sqrt, lambda g, y, a: (where(y > 0, g / (2 * y), 0),), _BOTH, guarded_sqrt
    ),
    "log": Primitive(torch.log, lambda g, y, a: (g / a,), _BOTH),
    "exp": Primitive(torch.exp, lambda g, y, a: (g * y,), _BOTH),
    "pow": Primitive(torch.pow, lambda g, y, a, p: (g * p * y / a, g * y * a.log()), _BOTH),
    "sin": Primitive(torch.sin, lambda g, y, a: (g * a.cos(),), _BOTH),
    "cos": Primitive(torch.cos, lambda g, y, a: (-g * a.sin(),), _BOTH),
    "atan2": Primitive(
        torch.atan2, lambda g, y, a, b: (g * b / (a * a + b * b), -g * a / (a * a + b * b)), _BOTH
    ),
    # Along rows.
    "sum": Primitive(lambda x: x.sum(-1, keepdim=True), _unchanged, _BOTH),
    "max": Primitive(lambda x: x.amax(-1, keepdim=True), _to_the_largest, _BOTH),
    # Whole matrices.
    "matmul": Primitive(torch.matmul, lambda g, y, a, b: (g @ b.T, a.T @ g), _BOTH),
    "symmetric_matmul": Primitive(
        torch.matmul,
        lambda g, y, a, b: (g.symmetric() @ b.T, a.T @ g.symmetric()),
        _BOTH,
        lambda a, b: _symmetric_anew(a @ b),
    ),
    "symmetric": Primitive(
        symmetric_part, lambda g, y, a: (g.symmetric(),), _BOTH, _symmetric_anew
    ),
    "row_products": Primitive(_row_products, _to_the_rows, ("numba",)),
    # Eigenvectors have no derivative where eigenvalues meet; `calculus` goes around both of these.
    "eigh": Primitive(factorisations.eigh, None, _BOTH, factorisations.blind_eigh),
    "cholesky": Primitive(factorisations.cholesky, None, _BOTH),
    # Views.
    "transpose": Primitive(lambda x: x.mT, lambda g, y, a: (g.T,), _BOTH),
    "diagonal": Primitive(
        lambda x: x.diagonal(0, -2, -1).unsqueeze(-2),
        lambda g, y, a: (identity(a.order) * g,),
        _BOTH,
    ),
    "expand": Primitive(None, _unchanged, _BOTH),
    "first": Primitive(lambda both: both[0], None, _BOTH),
    "second": Primitive(lambda both: both[1], None, _BOTH),
    # Marks, which tracing removes: see the methods of `Expr` that set them.
    "kept": Primitive(None, _unchanged),
    "custom": Primitive(None, lambda g, y, *sources: y.payload[1](g)),
    "expansion": Primitive(None, _unchanged),
    "detach": Primitive(torch.detach, lambda g, y: ()),
    # Only inside a traced `Loop`: the sum over a set's points.
    "total": Primitive(None, None, ("triton",)),
    # Only inside expansions.
    "displacement": Primitive(displacement, _unchanged),
}
