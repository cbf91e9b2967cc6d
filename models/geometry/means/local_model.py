"""The Karcher equation near one point, with the derivatives that implicit gradients need."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor

from ...linalg.engine import Expr
from ...linalg.engine.expression import where
from ..interface import Geometry
from .pool import Pool

_KEPT_SHARE = 0.01  # see `LocalModel.tangent_part`


def traced_tangent_part(project: Callable[[Expr, Expr], Expr], x: Expr, v: Expr) -> Expr:
    """`LocalModel.tangent_part` inside a formula, given the projection onto the tangents at `x`."""
    tangent = project(x, v)
    return where(abs(tangent).max() < _KEPT_SHARE * abs(v).max(), 0, project(x, tangent))


class LocalModel:
    """The weighted sum of the logarithms of this rank's `points` at `base`.

    Tangents are expressed in an orthonormal frame at the base. Derivatives come from autograd, so
    this class serves any manifold; a subclass may know them in closed form.

    Attributes:
        part_ranks: The ranks of `parts`, in a subclass whose `residual`, `first_rate`, `moved`,
            `hessian` and `parts` do nothing but call formulas. They are then traced into kernels.
    """

    part_ranks: ClassVar[tuple[int, ...] | None] = None

    def __init__(self, manifold: Geometry, base: Tensor, points: Tensor, weights: Tensor) -> None:
        self.manifold, self.base, self.points, self.weights = manifold, base, points, weights

    @cached_property
    def residual(self) -> Tensor:
        """The sum, which is zero at the mean."""
        return self.residual_at(self.base, self.points, self.weights)

    @cached_property
    def parts(self) -> Sequence[Tensor]:
        """What the derivatives can use of the work on `residual`."""
        return ()

    def given(self, parts: Sequence[Tensor]) -> Self:
        """This model, with the `parts` that an equal one has found."""
        self.parts = parts
        return self

    @property
    def has_cheap_products(self) -> bool:
        """Whether `hessian` costs so much less than `residual` that Newton's steps pay."""
        return False

    def ready_for_products(self) -> Self:
        """This model, once it has worked out what all calls of `hessian` share."""
        return self

    def first_rate(self, pool: Pool) -> Tensor | float:
        """The inverse of a typical eigenvalue of the Hessian, if that is known."""
        return 1.0

    def moved(self, step: Tensor) -> Tensor:
        """The point that `step` leads to."""
        return self.manifold.expmap(self.base, self.from_frame(step))

    def covector(self, grad: Tensor) -> Tensor:
        """The gradient with respect to a step, given the one with respect to the base's entries."""
        step, base, _ = self._graph
        return torch.autograd.grad(base, step, grad, retain_graph=True)[0]

    def tangent_part(self, v: Tensor) -> Tensor:
        """`v` without the normal part that rounding left in it, on which the Hessian is singular.

        If a second projection still takes most of a vector away, it was all rounding (Kahan).
        Otherwise a third leaves a normal part that is rounding even beside what remains.
        """
        tangent = self.to_frame(self.from_frame(v))
        axes = tuple(range(self.manifold.set_axis + 1, 0))
        sizes = [u.abs().amax(axes, keepdim=True) if axes else u.abs() for u in (tangent, v)]
        return self.to_frame(self.from_frame(tangent)).masked_fill(
            sizes[0] < _KEPT_SHARE * sizes[1], 0
        )

    def hessian(self, v: Tensor) -> Tensor:
        """By how much the residual falls along `v`."""
        step, _, residual = self._graph
        return -torch.autograd.grad(residual, step, v, retain_graph=True)[0]

    def gradients(self, v: Tensor, with_weights: bool) -> tuple[Tensor, Tensor | None]:
        """The gradients of ``dot(residual, v)`` for the points and weights, perhaps broadcast."""
        points = self.points.detach().requires_grad_()
        weights = self.weights.detach().requires_grad_(with_weights)
        with torch.enable_grad():
            residual = self.residual_at(self.base, points, weights)
        grads = torch.autograd.grad(residual, [points, weights][: 1 + with_weights], v)
        return grads[0], grads[1] if with_weights else None

    def to_frame(self, u: Tensor) -> Tensor:
        """A linear isometry from the tangents at the base."""
        return self._project(self.manifold.transp(self.base, self._origin, u))

    def from_frame(self, v: Tensor) -> Tensor:
        """The inverse of `to_frame`."""
        return self.manifold.transp(self._origin, self.base, self._project(v))

    def summed_logs(self, base: Tensor, points: Tensor, weights: Tensor) -> Tensor:
        logs = self.manifold.logmap(base, points) * self.manifold.per_point(weights)
        return logs.sum(self.manifold.set_axis, keepdim=True)

    def residual_at(self, base: Tensor, points: Tensor, weights: Tensor) -> Tensor:
        """`residual` as a differentiable function, in this model's frame."""
        return self.to_frame(self.summed_logs(base, points, weights))

    def _project(self, v: Tensor) -> Tensor:
        return self.manifold.from_coordinates(self.manifold.to_coordinates(v))

    @property
    def _origin(self) -> Tensor:
        return self.manifold.origin(self.base.dtype, self.base.device)

    @cached_property
    def _graph(self) -> tuple[Tensor, Tensor, Tensor]:
        """A zero step, with the base and the residual as functions of it, to first order."""
        step = torch.zeros_like(self.base, requires_grad=True)
        with torch.enable_grad():
            base = self.base + self.from_frame(step)
            return step, base, self.residual_at(base, self.points, self.weights)
