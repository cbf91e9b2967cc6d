"""ManifoldDCNN's residual block."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from ...geometry import Manifold
from ...layers.base import check_positive
from ...layers.conv import ManifoldConv1d


class DilatedBlock(nn.Module):
    """Two causal dilated weighted-mean convolutions, then a mean of their input and output.

    Before its first step the sequence is its own mirror image. Only the wanted steps are computed,
    and those that they depend on.

    Args:
        manifold: Where the points lie.
        channels: Of the input, between the convolutions and of the output.
        kernel_size: Of both convolutions, like `dilation`.
        length: Of the whole sequence.
        wanted: The steps of the output to return.
        mean: A key of the manifold's `estimators`.

    Attributes:
        needed: The steps of the input to pass in, ascending.
    """

    first_windows: Tensor
    second_windows: Tensor
    skip: Tensor

    def __init__(
        self,
        manifold: Manifold,
        channels: Sequence[int],
        kernel_size: int,
        dilation: int,
        length: int,
        wanted: Sequence[int],
        *,
        mean: str = "recursive",
    ) -> None:
        super().__init__()
        check_positive(kernel_size=kernel_size, dilation=dilation)
        width, middle, out = channels
        conv = partial(ManifoldConv1d, manifold, mean=mean, start="uniform")  # as its authors do
        # Windows are gathered side by side, so each convolution strides over whole ones.
        self.first = conv(width, middle, kernel_size, kernel_size)
        self.second = conv(middle, out, kernel_size, kernel_size)
        self.merge = conv(width + out, out, 1)

        steps, period = torch.tensor(wanted), max(2 * length - 2, 1)
        lags = dilation * torch.arange(kernel_size - 1, -1, -1)
        for name in ("second_windows", "first_windows"):
            reached = (steps.unsqueeze(1) - lags).flatten() % period
            steps, windows = torch.minimum(reached, period - reached).unique(return_inverse=True)
            self.register_buffer(name, windows, persistent=False)
        self.needed: list[int] = steps.tolist()
        skip = torch.searchsorted(steps, torch.tensor(wanted))
        self.register_buffer("skip", skip, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """``(N, C, len(needed), *point)`` to ``(N, C', len(wanted), *point)``."""
        y = self.first(x.index_select(2, self.first_windows))
        y = self.second(y.index_select(2, self.second_windows))
        return self.merge(torch.cat([x.index_select(2, self.skip), y], 1))
