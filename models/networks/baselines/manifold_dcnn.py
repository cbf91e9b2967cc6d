"""The ManifoldDCNN of Table 1."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn

from ...geometry import Euclidean
from ...geometry.registry import named
from ...geometry.spd_log_euclidean import Symmetric
from ...layers import ManifoldBatchNorm
from ..front_end import POOLED, FrameCovariances, FrontEnd
from ..front_end.clips import require_clips
from ..task import Task
from .dilated_block import DilatedBlock


class ManifoldDCNN(nn.Module):
    """Covariances, `DilatedBlock`s, and a linear head on the last step (Zhen et al., 2019).

    The head standardises the coordinates of that step's logarithms, without parameters.

    Args:
        task: Clips.
        manifold: The registered name of every layer's geometry.
        mean: ``"recursive"`` is the paper's estimate of the Riemannian mean. ``"arithmetic"`` is
            its authors' code, which takes no logarithm in the head either.
        channels: For each block, those between its convolutions and those of its output.
            Dilations double from block to block.
        kernel_size: Of the dilated convolutions.
        dropout: Before the linear layer.
        front_end: How clips become matrices.

    Examples:
        >>> network = ManifoldDCNN(Task("clips", (20, 32, 32), num_classes=3))
        >>> network(torch.randint(256, (2, 20, 32, 32))).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        task: Task,
        *,
        manifold: str = "spd",
        mean: Literal["recursive", "karcher", "arithmetic"] = "recursive",
        channels: Sequence[tuple[int, int]] = ((3, 3), (3, 4), (4, 4)),
        kernel_size: int = 3,
        dropout: float = 0.25,
        front_end: FrontEnd = POOLED,
    ) -> None:
        super().__init__()
        require_clips(task, self)
        if mean == "arithmetic" and manifold != "spd":
            raise ValueError(
                f"mean=arithmetic averages entries, which contradicts manifold={manifold}"
            )
        if not channels:
            raise ValueError("ManifoldDCNN needs one block or more, got channels=[]")
        self.front_end = FrameCovariances(front_end, task.shape)
        length, n = self.front_end.length, self.front_end.n
        self.manifold = named(manifold, task.kind, n)
        if mean == "arithmetic":
            self.manifold, mean = Symmetric(n), "recursive"
        space = self.manifold.chart

        # From the last block back, since each computes only the steps that the next one reads.
        self.body, self.steps = nn.Sequential(), [length - 1]
        for depth in reversed(range(len(channels))):
            widths = (channels[depth - 1][1] if depth else 1, *channels[depth])
            block = DilatedBlock(
                space, widths, kernel_size, 2**depth, length, self.steps, mean=mean
            )
            self.body.insert(0, block)
            self.steps = block.needed
        features = channels[-1][1] * space.dim
        self.head = nn.Sequential(
            ManifoldBatchNorm(
                Euclidean(), features, scale=False, bias=False, normalize_variance=True
            ),
            nn.Dropout(dropout),
            nn.Linear(features, task.num_classes),
        )

    def forward(self, clips: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        space = self.manifold.chart
        last = self.body(self.manifold.to_chart(self.front_end(clips)[:, :, self.steps]))
        return self.head(space.to_coordinates(space.log_origin(last)).flatten(1))
