"""The residual connection."""

import math
from typing import Unpack

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from .base import ManifoldLayer, Placement
from .checkpointing import checkpointed


class ManifoldResidual(ManifoldLayer):
    """Goes a learned fraction of the way from x to ``block(x)``, along the geodesic.

    It commutes with isometries if the block does. A fresh layer is near the identity, so signals
    and gradients pass through many of them.

    Args:
        manifold: Where the points lie.
        block: Maps points to points, and keeps their shape.
        step: The first fraction, between 0 and 1. In a stack of L layers, 1 / L suits.
        checkpoint: Whether to save memory by running the block again in the backward pass.
            Results, gradients and running statistics stay the same.

    Attributes:
        step_logit: The fraction's logit.

    Examples:
        >>> spd = SPD(3)
        >>> conv = ManifoldConv1d(spd, 4, 4, kernel_size=3, padding="same")
        >>> block = torch.nn.Sequential(ManifoldGroupNorm(spd, 1, 4), TangentReLU(spd), conv)
        >>> ManifoldResidual(spd, block)(spd.sample(torch.eye(3), 0.3, 16, 4, 10)).shape
        torch.Size([16, 4, 10, 3, 3])
    """

    def __init__(
        self,
        manifold: Manifold,
        block: nn.Module,
        step: float = 0.1,
        *,
        checkpoint: bool = False,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(manifold)
        if not isinstance(block, nn.Module):
            raise TypeError(f"expected a torch.nn.Module as the block, got {block!r}")
        if not 0 < step < 1:
            raise ValueError(f"step must lie between 0 and 1, got {step}")
        self.block, self.first_step, self.checkpoint = block, step, checkpoint
        self.step_logit = nn.Parameter(torch.empty((), **placement))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Puts the step back. As in `torch.nn`, the block's layers reset themselves."""
        nn.init.constant_(self.step_logit, math.log(self.first_step / (1 - self.first_step)))

    @property
    def step(self) -> Tensor:
        """The fraction that it goes now."""
        return self.step_logit.sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        """Maps points to points, keeping their shape."""
        saves = self.checkpoint and torch.is_grad_enabled()
        y = checkpointed(self.block, x) if saves else self.block(x)
        if y.shape != x.shape:
            raise ValueError(
                f"a residual block must keep the shape {tuple(x.shape)}, but gave "
                f"{tuple(y.shape)}: keep the channels, with stride=1 and padding='same'"
            )
        start = self.enter(x)
        step = self.step_logit.to(start.dtype).sigmoid()
        return self.manifold.from_chart(self.space.geodesic(start, self.enter(y), step))

    def extra_repr(self) -> str:
        return f"{self.manifold}, checkpoint={self.checkpoint}"
