"""From video frames to a sequence of SPD matrices."""

from dataclasses import dataclass

from torch import Tensor, nn

from ..geometry import Euclidean
from ..layers import ManifoldBatchNorm
from ..layers.base import check_positive
from ..linalg.engine import Expr, formula
from ..linalg.engine.expression import identity, symmetric_matmul

# Keeps the covariance of a blank frame positive definite. Pixels run from 0 to 1.
_FLOOR = 1e-8
_MEAN_WEIGHT = 0.3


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


class FrameCovariances(nn.Module):
    """Maps clips ``(N, T, H, W)`` with pixels from 0 to 255 to ``(N, 1, length, n, n)``."""

    def __init__(self, spec: FrontEnd, clip_shape: tuple[int, ...]) -> None:
        super().__init__()
        frames, *image = clip_shape
        if spec.frames > frames or spec.kernel_size > min(image):
            raise ValueError(f"clips of shape {clip_shape} are too small for the front end {spec}")
        self.spec, self.clip_shape = spec, tuple(clip_shape)
        self.length, self.n = frames - spec.frames + 1, spec.channels + spec.with_mean
        padding = spec.kernel_size // 2 if spec.pooled else 0
        self.conv = nn.Conv2d(
            spec.frames, spec.channels, spec.kernel_size, spec.stride, padding, bias=not spec.pooled
        )
        self.pool = nn.Sequential()
        if spec.pooled:
            norm = ManifoldBatchNorm(Euclidean(), spec.channels, normalize_variance=True)
            self.pool.extend([norm, nn.MaxPool2d(2)])

    def forward(self, clips: Tensor) -> Tensor:
        if clips.shape[1:] != self.clip_shape:
            raise ValueError(
                f"expected clips of shape {self.clip_shape}, got {tuple(clips.shape[1:])}"
            )
        windows = clips.unfold(1, self.spec.frames, 1).movedim(-1, 2).flatten(0, 1)
        conv = self.conv
        # Scaling the few weights saves a pass over all the pixels.
        features = nn.functional.conv2d(
            windows.to(conv.weight.dtype), conv.weight / 255, conv.bias, conv.stride, conv.padding
        )
        features = self.pool(features).flatten(2)
        mean, covariance = _moments(features, self.spec.shrinkage)
        if self.spec.with_mean:
            # The Gaussian's embedding: [[C + β² μ μᵀ, β μ], [β μᵀ, 1]].
            edge = nn.functional.pad(_MEAN_WEIGHT * mean, (0, 1), value=1.0)
            covariance = (
                nn.functional.pad(covariance, (0, 1, 0, 1)) + edge[:, None] * edge[..., None]
            )
        return covariance.view(len(clips), 1, self.length, self.n, self.n)


@formula(2, 0, out=(1, 2))
def _moments(features: Expr, shrinkage: Expr) -> tuple[Expr, Expr]:
    channels, positions = features.shape
    features = features.clamp(0)
    mean = features.sum(1) / positions
    centred = features - mean
    covariance = symmetric_matmul(centred, centred.T) / positions
    ridge = covariance.trace() * shrinkage / channels + _FLOOR
    return mean.T, covariance + identity(channels) * ridge
