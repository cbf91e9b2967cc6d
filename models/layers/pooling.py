"""Average pooling."""

import math
from typing import Literal

from torch import Tensor

from ..geometry import Manifold
from ..linalg.engine import common_tensors
from ..linalg.engine.constants import number
from .windows import PaddingMode, Sizes, WindowLayer


class _ManifoldAvgPool(WindowLayer):
    def __init__(
        self,
        manifold: Manifold,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes | Literal["same"] = 0,
        *,
        padding_mode: PaddingMode = "replicate",
        mean: str = "karcher",
    ) -> None:
        stride = kernel_size if stride is None else stride
        super().__init__(manifold, kernel_size, stride, 1, padding, padding_mode, mean)

    def forward(self, x: Tensor) -> Tensor:
        """``(N, C, *spatial, *point)`` to the same with fewer positions."""
        leading = self.manifold.leading_shape(x)
        channels = leading[1] if len(leading) > 1 + self.axes else 1
        (x,) = common_tensors([self.with_channels(x, channels, self.axes)])
        size = math.prod(self.kernel_size)
        weights = number(1 / size, x.dtype, x.device, (1, size))
        means = self._means(x.flatten(0, 1).unsqueeze(1), weights)
        return means.reshape(*x.shape[:2], *means.shape[2:])

    def extra_repr(self) -> str:
        return f"{self.manifold}, {super().extra_repr()}"


class ManifoldAvgPool1d(_ManifoldAvgPool):
    """The mean of each window of a sequence, ``(N, C, T, *point)``, channel by channel.

    It commutes with isometries. A kernel as long as the sequence pools all of it.

    Args:
        manifold: Where the points lie.
        kernel_size: As in `torch.nn`, like `stride`, which by default equals it.
        padding: Positions added on both sides of each axis, or ``"same"``.
        padding_mode: Where they are copied from. A manifold has no zero to pad with.
        mean: A key of the manifold's `estimators`.

    Examples:
        >>> x = torch.stack([torch.eye(2), 4 * torch.eye(2)]).view(1, 1, 2, 2, 2)
        >>> torch.allclose(ManifoldAvgPool1d(SPD(2), 2)(x), 2 * torch.eye(2))
        True
    """

    axes = 1


class ManifoldAvgPool2d(_ManifoldAvgPool):
    """The mean of each window of an image, ``(N, C, H, W, *point)``; see `ManifoldAvgPool1d`.

    Examples:
        >>> x = Sphere(2).sample(Sphere(2).origin(), 0.3, 4, 2, 8, 8)
        >>> ManifoldAvgPool2d(Sphere(2), 2)(x).shape
        torch.Size([4, 2, 4, 4, 3])
    """

    axes = 2


class ManifoldAvgPool3d(_ManifoldAvgPool):
    """The mean of each window of a volume, ``(N, C, D, H, W, *point)``; see `ManifoldAvgPool1d`.

    Examples:
        >>> x = SPD(3).sample(torch.eye(3), 0.3, 2, 1, 4, 4, 4)
        >>> ManifoldAvgPool3d(SPD(3), 2)(x).shape
        torch.Size([2, 1, 2, 2, 2, 3, 3])
    """

    axes = 3
