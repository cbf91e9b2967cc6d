"""SPDNet (Huang and Van Gool, 2017), with any norm."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from ..geometry.registry import named
from ..layers import BiMap, LogEig, ReEig
from ..linalg import congruence, invm, invsqrtm
from .norm_spec import NormKind, NormSpec
from .task import Task
from .training_set import TrainingSet

_MOST_CONDITION, _MOST_DECADES = 1e5, 10  # of a matrix that is trained on in float32
_SMALL = 8  # matrices up to this size are not reduced


class SPDNet(nn.Module):
    """Blocks of BiMap, norm and ReEig, then LogEig and a linear layer.

    The matrices of a field share the blocks, and the linear layer reads them all.

    Args:
        task: SPD matrices, or fields of them.
        manifold: The norms' geometry: a registered name, or a `Manifold` of SPD matrices.
            That has one size, so every block must then give it.
        norm: What follows each BiMap.
        sizes: Each block's output size. By default one block halves the matrices, to no less
            than 8. With no block, the network is ARMAGNAC's: norm, LogEig, linear.
        floor: ReEig's least eigenvalue, as a share of their root mean square; None for no ReEig.
        precision: Of the training steps on float64 samples. ``"auto"`` is float32 if every
            training matrix is well conditioned, and no learned scale can change that. Weights
            and predictions keep the samples' precision.

    Examples:
        >>> network = SPDNet(Task("spd", (1, 8, 8), 2), norm=NormSpec("bn"), sizes=[6, 4])
        >>> network(SPD(8).sample(torch.eye(8), 0.3, 16, 1)).shape
        torch.Size([16, 2])
    """

    steps_in_float32 = _may_narrow = False  # of earlier pickles too

    def __init__(
        self,
        task: Task,
        *,
        manifold: str | Manifold = "spd",
        norm: NormSpec | NormKind = "none",
        sizes: Sequence[int] | None = None,
        floor: float | None = 1e-4,
        precision: Literal["auto", "float64"] = "auto",
    ) -> None:
        super().__init__()
        if task.kind != "spd":
            raise ValueError(f"SPDNet needs SPD matrices, not {task.kind} data")
        task.check_shape()
        norm = NormSpec.of(norm)
        channels, *spatial, n, _ = task.shape
        _check_sets(norm, channels, math.prod(spatial))
        geometry = partial(named, manifold, task.kind)

        self.body = nn.Sequential()
        for size in [max(n // 2, min(n, _SMALL))] if sizes is None else sizes:
            self.body.extend([BiMap(n, size), norm.build(geometry(size), channels)])
            self.body.extend([] if floor is None else [ReEig(floor)])
            n = size
        if not self.body:
            self.body.append(norm.build(geometry(n), channels))
        features = channels * math.prod(spatial) * n * (n + 1) // 2
        self.head = nn.Sequential(
            LogEig(flatten=True), nn.Flatten(), nn.Linear(features, task.num_classes)
        )
        self._may_narrow = precision == "auto" and not (
            norm.scale and norm.kind not in ("none", "armagnac")
        )

    def forward(self, x: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        points = x.float() if self.training and self.steps_in_float32 else x
        logarithm, flatten, linear = self.head
        return linear(flatten(logarithm(self.body(points))).to(x.dtype))

    def initialise(self, training: TrainingSet) -> None:
        """Chooses the precision of the training steps."""
        self.steps_in_float32 = self._may_narrow and _fits_in_float32(training)


def _fits_in_float32(training: TrainingSet) -> bool:
    """Whether the matrices are well conditioned, by themselves and relative to a typical one."""
    whitener = None
    for x in training.batches():
        if whitener is None:
            whitener = invsqrtm((x / torch.linalg.matrix_norm(x, keepdim=True)).mean(0))
        both = torch.stack([x, congruence(whitener, x)])
        sizes = torch.linalg.matrix_norm(both)
        # This product is no less than the condition number.
        bounded = sizes * torch.linalg.matrix_norm(invm(both)) < _MOST_CONDITION
        if not (bounded & (sizes.log10().abs() < _MOST_DECADES)).all():
            return False
    return True


def _check_sets(norm: NormSpec, channels: int, positions: int) -> None:
    pooled_channels = {"gn": min(norm.group_size, channels), "ln": channels, "in": 1}
    if norm.kind in pooled_channels and pooled_channels[norm.kind] * positions == 1:
        raise ValueError(
            f"norm={norm.kind} pools within a sample, and would find one matrix there: "
            "use bn, le-bn, armagnac or domain"
        )
