"""Manifolds whose basic operations are each one formula."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from ..linalg.engine import Formula
from ..linalg.engine.constants import number
from .base import Manifold


class Formulas(NamedTuple):
    """One for each method of the same name."""

    dist: Formula
    squared_dist: Formula
    expmap: Formula
    logmap: Formula
    transp: Formula
    geodesic: Formula


def strictness(like: Tensor) -> Tensor:
    """One over the relative error up to which a point is on its manifold. bfloat16 stays within it.

    As an operand it is below one in a kernel's self-check, whose inputs then give more than NaN.
    """
    return number(50.0, torch.promote_types(like.dtype, torch.float32), like.device)


class FusedManifold(Manifold):
    """Checks shapes, and hands the work to `formulas`."""

    @property
    @abstractmethod
    def formulas(self) -> Formulas:
        """The geometry."""

    def constants(self, like: Tensor) -> tuple[Tensor, ...]:
        """Further operands, which follow a method's own in each of `formulas`."""
        return ()

    def dist(self, x: Tensor, y: Tensor) -> Tensor:
        return self.formulas.dist(*self.checked(x, y), *self.constants(x))

    def squared_dist(self, x: Tensor, y: Tensor) -> Tensor:
        return self.formulas.squared_dist(*self.checked(x, y), *self.constants(x))

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self.formulas.expmap(*self.checked(x, u), *self.constants(x))

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        return self.formulas.logmap(*self.checked(x, y), *self.constants(x))

    def transp(self, x: Tensor, y: Tensor, u: Tensor) -> Tensor:
        return self.formulas.transp(*self.checked(x, y, u), *self.constants(x))

    def geodesic(self, x: Tensor, y: Tensor, t: Tensor | float) -> Tensor:
        return self.formulas.geodesic(*self.checked(x, y), t, *self.constants(x))

    def walk(self, first: Tensor, points: Tensor, steps: Tensor) -> Tensor:
        constants = (x.expand(steps.shape[-1], *x.shape) for x in self.constants(first))
        return self.formulas.geodesic.iterate(first, points, steps, *constants)
