"""ManifoldNet, with or without the paper's norms."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from ..geometry import (
    SPD,
    Correlation,
    Euclidean,
    Manifold,
    SPDLogCholesky,
    SPDLogEuclidean,
    Sphere,
)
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
from ..layers.conv import Start
from ..layers.torch_batch_norm import StandIn
from .front_end import FrameCovariances, FrontEnd
from .mean_tangents import MeanTangents
from .norm_spec import NormKind, NormSpec
from .task import Task

Head = Literal["distances", "mean+distances", "tangent"]
HeadNorm = Literal["ln"] | None
_CONVOLUTIONS = {1: ManifoldConv1d, 2: ManifoldConv2d, 3: ManifoldConv3d}
_CAPTURABLE = {
    *_CONVOLUTIONS.values(),
    *(ManifoldBatchNorm, ManifoldGroupNorm, ManifoldInstanceNorm, ManifoldLayerNorm, StandIn),
    *(FrameCovariances, ManifoldFC, MeanTangents, TangentReLU),
    *(nn.Conv2d, nn.Identity, nn.Linear, nn.Sequential),
    *(SPD, Correlation, SPDLogCholesky, SPDLogEuclidean, Sphere),
}


class ManifoldNet(nn.Module):
    """Weighted-mean convolutions with a norm and a tReLU between them, and a linear head.

    The head standardises its features, without parameters.

    Args:
        task: Clips, or fields of points with one to three spatial axes.
        manifold: Every layer's geometry: a registered name, or any `Manifold`.
        norm: What follows each convolution but the last.
        channels: Each stage's. A stage is one convolution, unless `depth` asks for more.
        depth: The number of convolutions in all. Those beyond the stages' first keep their input's
            shape, and are dealt out to the stages in turn.
        kernel_size: Of every convolution.
        stride: Of each stage's first convolution, like `padding`.
        conv_mean: The estimator that the convolutions use.
        head: Its features: the ``"distances"`` of a sample's points to their mean, which no
            isometry changes; ``"mean+distances"``, which adds the input's mean tangent, and so sees
            a change that is the same everywhere; or each channel's mean ``"tangent"`` after one
            more norm and tReLU.
        front_end: How clips become matrices.
        head_norm: ``"ln"`` standardises each sample's features alone, so that with group norm
            nothing depends on the batch. By default each feature is standardised over the batch.

    Examples:
        >>> network = ManifoldNet(Task("spd", (1, 20, 3, 3), num_classes=2), norm=NormSpec("gn"))
        >>> network(SPD(3).sample(torch.eye(3), 0.3, 16, 1, 20)).shape
        torch.Size([16, 2])
    """

    def __init__(
        self,
        task: Task,
        *,
        manifold: str | Manifold = "spd",
        norm: NormSpec | NormKind = "none",
        channels: Sequence[int] = (4, 8, 16),
        depth: int | None = None,
        kernel_size: int = 3,
        stride: int = 2,
        padding: int = 0,
        conv_mean: str = "recursive",
        head: Head = "distances",
        front_end: FrontEnd = FrontEnd(),  # noqa: B008, RUF100 (frozen)
        head_norm: HeadNorm = None,
    ) -> None:
        super().__init__()
        task.check_shape()
        norm = NormSpec.of(norm)
        self.front_end: nn.Module = nn.Identity()
        shape = task.shape
        if task.kind == "clips":
            self.front_end = frames = FrameCovariances(front_end, task.shape)
            shape = (1, frames.length, frames.n, frames.n)
        self.manifold = named(manifold, task.kind, shape[-1])
        # A log-Euclidean network stays in logarithms from its first layer to its last.
        space = self.manifold.chart
        leading = self.manifold.leading_shape(torch.empty(shape, device="meta"))
        spatial = tuple(leading[1:])
        if len(spatial) not in _CONVOLUTIONS or not channels:
            raise ValueError(
                "ManifoldNet needs one convolution or more, and samples with 1 to 3 spatial axes; "
                f"got channels={list(channels)} and the shape {task.shape}"
            )
        further = 0 if depth is None else depth - len(channels)
        if further < 0:
            raise ValueError(
                f"depth={depth} is too few convolutions for the stages of channels={list(channels)}"
            )

        conv = partial(_CONVOLUTIONS[len(spatial)], space, kernel_size=kernel_size, mean=conv_mean)
        # Near the identity, a stride would skip noisy voxels where it could average them.
        start: Start = "uniform" if task.kind != "clips" and stride != 1 else "identity"
        self.body, width = nn.Sequential(), leading[0]
        for stage, out_channels in enumerate(channels):
            if stage:
                self.body.extend([norm.build(space, width), TangentReLU(space)])
            first = conv(width, out_channels, stride=stride, padding=padding, start=start)
            self.body.append(first)
            width, spatial = out_channels, first.output_size(spatial)
            for _ in range(stage, further, len(channels)):
                same = conv(width, width, padding="same")
                self.body.append(nn.Sequential(norm.build(space, width), TangentReLU(space), same))
        reader: type[nn.Module]
        if head not in get_args(Head):
            raise ValueError(f"head must be one of {', '.join(get_args(Head))}, got {head!r}")
        if head == "tangent":
            self.body.extend([norm.build(space, width), TangentReLU(space)])
            reader, features = MeanTangents, width * space.dim
        else:
            reader, features = ManifoldFC, width * math.prod(spatial)
        self.head = nn.Sequential(reader(space), _standardiser(features, head_norm))
        if head == "mean+distances":
            means = leading[0] * space.dim
            self.input_means = nn.Sequential(MeanTangents(space), _standardiser(means, head_norm))
            features += means
        self.head.append(nn.Linear(features, task.num_classes))

    @property
    def capturable(self) -> bool:
        """Whether no layer decides anything in Python. A subclass has to say so itself."""
        return self._unknown_parts() == {ManifoldNet}

    def _unknown_parts(self) -> set[type]:
        return {type(part) for part in (self.manifold, *self.modules())} - _CAPTURABLE

    def forward(self, x: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        x = self.manifold.to_chart(self.front_end(x))
        if not hasattr(self, "input_means"):
            return self.head(self.body(x))
        read, standardise, linear = self.head
        return linear(torch.cat([self.input_means(x), standardise(read(self.body(x)))], 1))


def _standardiser(features: int, kind: HeadNorm) -> nn.Module:
    if kind not in (None, "ln"):
        raise ValueError(f"head_norm must be None or 'ln', got {kind!r}")
    norm = ManifoldLayerNorm if kind else ManifoldBatchNorm
    return norm(Euclidean(), features, scale=False, bias=False, normalize_variance=True)
