"""ManifoldNet, with or without the paper's norms."""

import math
from collections.abc import Sequence

from torch import Tensor, nn

from ..geometry import Euclidean
from ..geometry.registry import named
from ..layers import (
    ManifoldBatchNorm,
    ManifoldConv1d,
    ManifoldConv2d,
    ManifoldConv3d,
    ManifoldFC,
    ManifoldGroupNorm,
    ManifoldInstanceNorm,
    ManifoldLayerNorm,
    TangentReLU,
)
from ..layers.torch_batch_norm import StandIn
from .front_end import FrameCovariances, FrontEnd
from .norm_spec import NormSpec
from .task import Task

_CONVOLUTIONS = {1: ManifoldConv1d, 2: ManifoldConv2d, 3: ManifoldConv3d}
_NO_NORM, _ONE_FRAME = NormSpec(), FrontEnd()
_CAPTURABLE = {
    *_CONVOLUTIONS.values(),
    *(ManifoldBatchNorm, ManifoldGroupNorm, ManifoldInstanceNorm, ManifoldLayerNorm, StandIn),
    *(FrameCovariances, ManifoldFC, TangentReLU, nn.Conv2d, nn.Identity, nn.Linear, nn.Sequential),
}


class ManifoldNet(nn.Module):
    """Weighted-mean convolutions with a norm and a tReLU between them, and an invariant head.

    The head standardises the distances to the sample's mean, without parameters, and is linear.

    Args:
        task: Clips, or fields of points with one to three spatial axes.
        manifold: The registered name of every layer's geometry.
        norm: What follows each convolution but the last.
        channels: Each convolution's output channels.
        kernel_size: Of every convolution, like `stride` and `padding`.
        conv_mean: The estimator that the convolutions use.
        front_end: How clips become matrices.

    Examples:
        >>> network = ManifoldNet(Task("spd", (1, 20, 3, 3), num_classes=2), norm=NormSpec("gn"))
        >>> network(SPD(3).sample(torch.eye(3), 0.3, 16, 1, 20)).shape
        torch.Size([16, 2])
    """

    def __init__(
        self,
        task: Task,
        *,
        manifold: str = "spd",
        norm: NormSpec = _NO_NORM,
        channels: Sequence[int] = (4, 8, 16),
        kernel_size: int = 3,
        stride: int = 2,
        padding: int = 0,
        conv_mean: str = "recursive",
        front_end: FrontEnd = _ONE_FRAME,
    ) -> None:
        super().__init__()
        self.front_end: nn.Module = nn.Identity()
        shape = task.shape
        if task.kind == "clips":
            self.front_end = frames = FrameCovariances(front_end, task.shape)
            shape = (1, frames.length, frames.n, frames.n)
        self.manifold = named(manifold, task.kind, shape[-1])
        # A log-Euclidean network stays in logarithms from its first layer to its last.
        space = self.manifold.chart
        width, *rest = shape[: len(shape) - len(space.point_shape)]
        spatial = tuple(rest)
        if len(spatial) not in _CONVOLUTIONS or not channels:
            raise ValueError(
                "ManifoldNet needs one convolution or more, and samples with 1 to 3 spatial axes; "
                f"got channels={list(channels)} and the shape {task.shape}"
            )

        self.body = nn.Sequential()
        for depth, out_channels in enumerate(channels):
            if depth:
                self.body.extend([norm.build(space, width), TangentReLU(space)])
            conv = _CONVOLUTIONS[len(spatial)](
                space, width, out_channels, kernel_size, stride, padding=padding, mean=conv_mean
            )
            self.body.append(conv)
            width, spatial = out_channels, conv.output_size(spatial)
        features = width * math.prod(spatial)
        self.head = nn.Sequential(
            ManifoldFC(space),
            ManifoldBatchNorm(
                Euclidean(), features, scale=False, bias=False, normalize_variance=True
            ),
            nn.Linear(features, task.num_classes),
        )

    @property
    def capturable(self) -> bool:
        """Whether no layer decides anything in Python. A subclass has to say so itself."""
        return {type(layer) for layer in self.modules()} - _CAPTURABLE == {ManifoldNet}

    def forward(self, x: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        return self.head(self.body(self.manifold.to_chart(self.front_end(x))))
