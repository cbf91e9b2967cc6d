"""From video frames to a sequence of SPD matrices."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...layers.base import check_positive
from ...linalg.engine import Expr, formula
from ...linalg.engine.expression import identity, symmetric_matmul
from ..convolution import convolve
from .clips import WHITE, check_clips, frame_windows, without_margins
from .pooled_conv import PooledConv

# Keeps the covariance of a blank frame positive definite. Pixels run from 0 to 1.
_FLOOR = 1e-8
_MEAN_WEIGHT = 0.3
# Beside the embedding's corner of 1, float32 would lose the floor above.
_EMBEDDED_FLOOR = 1e-4


@dataclass(frozen=True)
class FrontEnd:
    """A convolution, a ReLU, and the covariance of the channels over all positions.

    Attributes:
        frames: Consecutive frames that the convolution sees as its input channels.
        channels: Its output channels.
        kernel_size: Its height and width.
        stride: Its stride.
        pooled: Whether to pad the convolution, and add batch norm and 2 x 2 max pooling.
        with_mean: Whether to embed the channels' means in one more row and column.
        shrinkage: The share of the mean eigenvalue that is added to each.

    Examples:
        >>> front_end = FrontEnd(channels=4, with_mean=True)  # 5 x 5 matrices
        >>> network = ManifoldNet(Task("clips", (20, 32, 32), 2), front_end=front_end)
        >>> network(torch.randint(256, (8, 20, 32, 32))).shape
        torch.Size([8, 2])
    """

    frames: int = 1
    channels: int = 8
    kernel_size: int = 5
    stride: int = 3
    pooled: bool = False
    with_mean: bool = False
    shrinkage: float = 1e-3

    def __post_init__(self) -> None:
        check_positive(
            frames=self.frames,
            channels=self.channels,
            kernel_size=self.kernel_size,
            stride=self.stride,
        )
        if not self.shrinkage >= 0:
            raise ValueError(f"shrinkage must not be negative, got {self.shrinkage}")


POOLED = FrontEnd(frames=5, channels=10, stride=1, pooled=True, with_mean=True)
"""The front end of SPD-SRU and ManifoldDCNN."""


class FrameCovariances(nn.Module):
    """Maps clips ``(N, T, H, W)`` with pixels from 0 to 255 to ``(N, 1, length, n, n)``."""

    def __init__(self, spec: FrontEnd, clip_shape: tuple[int, ...]) -> None:
        super().__init__()
        frames, *image = clip_shape
        if spec.frames > frames or spec.kernel_size > min(image):
            raise ValueError(f"clips of shape {clip_shape} are too small for the front end {spec}")
        self.spec, self.clip_shape = spec, tuple(clip_shape)
        self.length, self.n = frames - spec.frames + 1, spec.channels + spec.with_mean
        self.conv: nn.Conv2d | PooledConv = (PooledConv if spec.pooled else nn.Conv2d)(
            spec.frames, spec.channels, spec.kernel_size, spec.stride
        )
        if isinstance(self.conv, PooledConv):
            self.conv.output_size(tuple(image))

    def forward(self, clips: Tensor) -> Tensor:
        check_clips(clips, self.clip_shape)
        mean, covariance = self._moments(clips)
        if self.spec.with_mean:
            # The Gaussian's embedding: [[C + β² μ μᵀ, β μ], [β μᵀ, 1]].
            edge = nn.functional.pad(_MEAN_WEIGHT * mean, (0, 1), value=1.0)
            floor = torch.full_like(mean, _EMBEDDED_FLOOR).diag_embed()
            padded = nn.functional.pad(covariance + floor, (0, 1, 0, 1))
            covariance = padded + edge.unsqueeze(-2) * edge.unsqueeze(-1)
        return covariance.view(len(clips), 1, self.length, self.n, self.n)

    def _moments(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        conv, spec = self.conv, self.spec
        if isinstance(conv, PooledConv):
            values, scale, shift = conv(frame_windows(clips, spec.frames, conv.conv.weight.dtype))
            return _affine_moments(values.flatten(2, 3), scale, shift, spec.shrinkage)
        windows = clips.unfold(1, spec.frames, 1).movedim(-1, 2).flatten(0, 1)
        assert conv.bias is not None
        size, stride = spec.kernel_size, spec.stride
        positions = math.prod((side - size) // stride + 1 for side in windows.shape[2:])
        # Scaling the few weights saves a pass over all the pixels.
        weight, windows = conv.weight / WHITE, without_margins(windows, size, stride)
        features = convolve(windows.to(weight.dtype), weight, conv.bias, conv.stride).flatten(2)
        if blanks := positions - features.shape[2]:
            return _padded_moments(features, conv.bias, blanks, spec.shrinkage)
        return _moments(features, spec.shrinkage)


def _rectified_moments(
    features: Expr, shrinkage: Expr, blank: Expr | None = None, blanks: Expr | float = 0
) -> tuple[Expr, Expr]:
    """Over the columns of `features`, and so many `blanks` more that all have the value `blank`."""
    channels, positions = features.shape[0], features.shape[1] + blanks
    features, blank = features.clamp(0), None if blank is None else blank.clamp(0)
    mean = (features.sum(1) if blank is None else features.sum(1) + blank * blanks) / positions
    centred = features - mean
    scatter = symmetric_matmul(centred, centred.T)
    if blank is not None:
        scatter = scatter + (blank - mean) * (blank - mean).T * blanks
    covariance = scatter / positions
    ridge = covariance.trace() * shrinkage / channels + _FLOOR
    return mean.T, covariance + identity(channels) * ridge


_moments = formula(2, 0, out=(1, 2))(_rectified_moments)


@formula(2, 1, 0, 0, out=(1, 2))
def _padded_moments(features: Expr, bias: Expr, blanks: Expr, shrinkage: Expr) -> tuple[Expr, Expr]:
    return _rectified_moments(features, shrinkage, bias.T, blanks)


@formula(2, 1, 1, 0, out=(1, 2))
def _affine_moments(values: Expr, scale: Expr, shift: Expr, shrinkage: Expr) -> tuple[Expr, Expr]:
    return _rectified_moments((values * scale + shift).T, shrinkage)
