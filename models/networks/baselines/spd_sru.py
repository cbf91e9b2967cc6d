"""The SPD-SRU of Table 1."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from ...geometry import SPD, Euclidean
from ...geometry.spd_log_euclidean import Symmetric
from ...layers import ManifoldBatchNorm
from ..front_end import POOLED, FrameCovariances, FrontEnd
from ..front_end.clips import require_clips
from ..task import Task
from .statistical_unit import SCALES, SPDStatisticalUnit
from .stein import SteinSPD

_SPACES = {"stein": SteinSPD, "recursive": SPD, "arithmetic": Symmetric}


class SPDSRU(nn.Module):
    """Covariances, an `SPDStatisticalUnit`, and batch norm and a linear head on its last output.

    Args:
        task: Clips.
        manifold: Only ``"spd"``.
        mean: ``"stein"`` is the paper's, ``"recursive"`` affine-invariant, and ``"arithmetic"``
            that of its authors' code.
        rectify: Whether the head reads the output's Cholesky factor through a ReLU, as in the
            paper, or the output's own lower triangle, as in the code.
        scales: Of the moving averages.
        front_end: How clips become matrices.

    Examples:
        >>> network = SPDSRU(Task("clips", (20, 32, 32), num_classes=3))
        >>> network(torch.randint(256, (2, 20, 32, 32))).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        task: Task,
        *,
        manifold: str = "spd",
        mean: Literal["stein", "recursive", "arithmetic"] = "stein",
        rectify: bool = True,
        scales: Sequence[float] = SCALES,
        front_end: FrontEnd = POOLED,
    ) -> None:
        super().__init__()
        require_clips(task, self)
        if manifold != "spd":
            raise ValueError(f"SPD-SRU takes only manifold=spd, not {manifold}")
        if mean not in _SPACES:
            raise ValueError(f"mean must be one of {', '.join(_SPACES)}, got {mean!r}")
        self.rectify = rectify
        self.front_end = FrameCovariances(front_end, task.shape)
        space = _SPACES[mean](self.front_end.n)
        self.body = SPDStatisticalUnit(space, scales)
        self.head = nn.Sequential(
            ManifoldBatchNorm(Euclidean(), space.dim, normalize_variance=True),
            nn.Linear(space.dim, task.num_classes),
        )

    def forward(self, clips: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        output = self.body(self.front_end(clips)[:, 0])
        if self.rectify:
            output = torch.linalg.cholesky_ex(output).L.relu()
        rows, columns = torch.tril_indices(*output.shape[1:], device=output.device)
        return self.head(output[:, rows, columns])
