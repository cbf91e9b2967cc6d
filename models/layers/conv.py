"""Convolution as a weighted Fréchet mean of each window."""

import itertools
import math
from typing import Literal, Unpack, get_args

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from ..linalg.engine import Expr, common_tensors, formula
from .base import Placement, check_positive
from .windows import PaddingMode, Sizes, WindowLayer

Start = Literal["identity", "uniform"]
# What the other points of a window weigh together, beside the chosen one's 1. A root of zero
# would never move, since its square has no slope there.
_LEAK = 0.05


class _ManifoldConv(WindowLayer):
    start: Start = "uniform"  # of earlier pickles

    def __init__(
        self,
        manifold: Manifold,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        *,
        padding: Sizes | Literal["same"] = 0,
        padding_mode: PaddingMode = "replicate",
        mean: str = "recursive",
        start: Start = "identity",
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(manifold, kernel_size, stride, dilation, padding, padding_mode, mean)
        check_positive(in_channels=in_channels, out_channels=out_channels)
        if start not in get_args(Start):
            raise ValueError(f"start must be one of {', '.join(get_args(Start))}, got {start!r}")
        self.in_channels, self.out_channels, self.start = in_channels, out_channels, start
        shape = (out_channels, in_channels, *self.kernel_size)
        self.weight = nn.Parameter(torch.empty(shape, **placement))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draws the weights as `start` says."""
        self.weight.uniform_(0.01, 0.99)
        if self.start == "identity":
            self.weight.mul_(math.sqrt(3 * _LEAK / self.weight[0].numel()))
            places = itertools.product(_from_the_middle(self.kernel_size), range(self.in_channels))
            for roots, (place, channel) in zip(self.weight, itertools.cycle(places)):
                roots[channel, *place] = 1

    def forward(self, x: Tensor) -> Tensor:
        """``(N, in_channels, *spatial, *point)`` to ``(N, out_channels, *spatial, *point)``."""
        (x,) = common_tensors([self.with_channels(x, self.in_channels, self.axes)])
        return self._means(x, _weights(self.weight.to(x.dtype).flatten(1)))

    def extra_repr(self) -> str:
        return f"{self.manifold}, {self.in_channels}, {self.out_channels}, {super().extra_repr()}"


class ManifoldConv1d(_ManifoldConv):
    """Weighted means over windows of a sequence, ``(N, C, T, *point)``.

    Each output is a mean of its window over all input channels, so it commutes with isometries.

    Args:
        manifold: Where the points lie.
        in_channels: C.
        out_channels: The number of means for each window.
        kernel_size: As in `torch.nn`, like `stride`, `dilation`, `device` and `dtype`.
        padding: Positions added on both sides of each axis, or ``"same"``.
        padding_mode: Where they are copied from. A manifold has no zero to pad with.
        mean: A key of the manifold's `estimators`. The recursion goes through a window channel by
            channel, in row-major order.
        start: With ``"identity"``, each output gives about 95% of its weight to one point: the
            first C to the window's middle in their own channel, further ones to its neighbours.
            ``"uniform"`` weights average the window, and a stack of them loses the signal.

    Attributes:
        weight: Unconstrained numbers r, shaped as in `torch.nn`. The mean's weights are r² / Σ r².

    Examples:
        >>> x = SPD(3).sample(torch.eye(3), 0.3, 16, 2, 10)
        >>> ManifoldConv1d(SPD(3), 2, 4, kernel_size=3)(x).shape
        torch.Size([16, 4, 8, 3, 3])
    """

    axes = 1


class ManifoldConv2d(_ManifoldConv):
    """Weighted means over windows of an image, ``(N, C, H, W, *point)``; see `ManifoldConv1d`.

    Examples:
        >>> x = Sphere(2).sample(Sphere(2).origin(), 0.3, 4, 1, 8, 8)
        >>> ManifoldConv2d(Sphere(2), 1, 4, kernel_size=3, padding="same")(x).shape
        torch.Size([4, 4, 8, 8, 3])
    """

    axes = 2


class ManifoldConv3d(_ManifoldConv):
    """Weighted means over windows of a volume, ``(N, C, D, H, W, *point)``; see `ManifoldConv1d`.

    Examples:
        >>> x = SPD(3).sample(torch.eye(3), 0.3, 2, 1, 4, 4, 4)
        >>> ManifoldConv3d(SPD(3), 1, 4, kernel_size=2, stride=2)(x).shape
        torch.Size([2, 4, 2, 2, 2, 3, 3])
    """

    axes = 3


def _from_the_middle(kernel_size: tuple[int, ...]) -> list[tuple[int, ...]]:
    """A window's places, the nearest to its middle first."""
    middle = [(size - 1) // 2 for size in kernel_size]
    return sorted(itertools.product(*map(range, kernel_size)), key=lambda p: math.dist(p, middle))


@formula(1, out=1)
def _weights(roots: Expr) -> Expr:
    squares = roots * roots
    return squares / squares.sum()
