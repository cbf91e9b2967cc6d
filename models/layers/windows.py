"""What convolution and pooling share: a weighted mean of each sliding window."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ..geometry import Manifold
from ..geometry.shapes import is_whole
from ..linalg.engine import constant
from .base import ManifoldLayer
from .masks import convolve_within

Sizes = int | Sequence[int]
PaddingMode = Literal["replicate", "reflect", "circular"]


class WindowLayer(ManifoldLayer):
    """Slides a window over the spatial `axes`. `ManifoldConv1d` describes the arguments."""

    axes: ClassVar[int]

    def __init__(
        self,
        manifold: Manifold,
        kernel_size: Sizes,
        stride: Sizes,
        dilation: Sizes,
        padding: Sizes | Literal["same"],
        padding_mode: PaddingMode,
        mean: str,
    ) -> None:
        super().__init__(manifold)
        if manifold.estimator(mean).learned:
            raise ValueError(f"mean={mean!r} is for norms, which learn its t; use mean='gah'")
        if padding_mode not in _PADDERS:
            raise ValueError(
                f"padding_mode must be one of {', '.join(_PADDERS)}, got {padding_mode!r}"
            )
        self.mean, self.padding_mode = mean, padding_mode
        self.kernel_size = self._per_axis("kernel_size", kernel_size, 1)
        self.stride = self._per_axis("stride", stride, 1)
        self.dilation = self._per_axis("dilation", dilation, 1)
        if isinstance(padding, str) and padding == "same":
            spans = [(k - 1) * d for k, d in zip(self.kernel_size, self.dilation, strict=True)]
            self.padding = tuple((span // 2, span - span // 2) for span in spans)
        else:
            self.padding = tuple((p, p) for p in self._per_axis("padding", padding, 0))

    def output_size(self, spatial: Sequence[int]) -> tuple[int, ...]:
        """The spatial shape of the output, for an input of the spatial shape `spatial`."""
        axes = zip(spatial, self.kernel_size, self.stride, self.dilation, self.padding, strict=True)
        sizes = tuple((n + sum(p) - (k - 1) * d - 1) // s + 1 for n, k, s, d, p in axes)
        if min(*sizes, *spatial) < 1:
            raise ValueError(
                f"an input of spatial size {tuple(spatial)} is too small for a kernel of size "
                f"{self.kernel_size} with dilation {self.dilation} and padding {self.padding}"
            )
        return sizes

    def _means(self, x: Tensor, weights: Tensor) -> Tensor:
        """From ``(N, C, *spatial, *point)`` and ``(O, C × window)`` to ``(N, O, ...)``."""
        spatial = tuple(x.shape[2 : 2 + self.axes])
        sizes = self.output_size(spatial)
        each = spatial, sizes, self.kernel_size, self.stride, self.dilation, self.padding
        layout = tuple(zip(*each, strict=True)), self.padding_mode, x.device
        windows = _windows(x.shape[1], *layout)
        points = self.manifold.to_chart(x).flatten(1, 1 + self.axes)
        marks = self._marks(x, _windows(1, *layout), sizes) if self.is_masked else None
        if marks is None:
            means = self.space.convolve(points, windows, weights, self.mean)
        else:
            means = convolve_within(self.space, points, windows, weights, self.mean, *marks)
        return self.manifold.from_chart(means).unflatten(2, sizes)

    def _marks(
        self, x: Tensor, windows: Tensor, sizes: tuple[int, ...]
    ) -> tuple[Tensor, Tensor] | None:
        """Which points of each window are inside a mask, and which outputs."""
        masks = self.masks
        if masks is None or (mask := masks.of(self.manifold.leading_shape(x))) is None:
            return None
        inside = mask.flatten(1)[:, windows]
        wanted = masks.add(inside.any(-1).unflatten(1, (1, *sizes))).flatten(1)
        if not len(x):  # a rank's empty batch
            return None
        copies = len(x) // len(mask)  # pooling makes a sample of each channel
        inside = inside.repeat(1, 1, x.shape[1]).repeat_interleave(copies, 0)
        return inside, wanted.repeat_interleave(copies, 0)

    def _per_axis(self, name: str, value: Sizes, least: int) -> tuple[int, ...]:
        values = tuple(value) if isinstance(value, Sequence) else (value,) * self.axes
        if len(values) != self.axes or not all(is_whole(v, least) for v in values):
            raise ValueError(
                f"{name} must be 1 or {self.axes} whole numbers of at least {least}, got {value!r}"
            )
        return values

    def extra_repr(self) -> str:
        return (
            f"kernel_size={self.kernel_size}, stride={self.stride}, dilation={self.dilation}, "
            f"padding={self.padding}, mean={self.mean!r}"
        )


_PADDERS = {
    "replicate": lambda i, n: i.clamp(0, n - 1),
    "reflect": lambda i, n: n - 1 - (i % max(2 * n - 2, 1) - (n - 1)).abs(),
    "circular": lambda i, n: i % n,
}


@constant
def _windows(channels: int, axes: tuple[tuple, ...], mode: str, device: torch.device) -> Tensor:
    """For each output position, the flat indices of its window among one sample's points."""
    index = torch.arange(channels, device=device).unsqueeze(0)
    for length, outputs, kernel, stride, dilation, (before, _) in axes:
        starts = torch.arange(outputs, device=device).unsqueeze(1) * stride - before
        along = _PADDERS[mode](starts + torch.arange(kernel, device=device) * dilation, length)
        index = (
            (index[:, None, :, None] * length + along[None, :, None, :]).flatten(2).flatten(0, 1)
        )
    return index
