"""The SRU of Table 1, which is Oliva's statistical recurrent unit."""

from collections.abc import Sequence

from torch import Tensor, nn

from ...layers.base import check_positive
from ..front_end.clips import require_clips
from ..task import Task
from .frame_features import FrameFeatures
from .statistical_unit import SCALES, StatisticalUnit


class SRU(nn.Module):
    """A CNN on each step, stacked `StatisticalUnit`s, and a linear head on their last output.

    Args:
        task: Clips.
        frames: As in `FrameFeatures`, like `channels` and `kernel_size`.
        units: The size of each unit's output.
        layers: The number of units.
        scales: Of their moving averages.

    Examples:
        >>> network = SRU(Task("clips", (20, 32, 32), num_classes=3))
        >>> network(torch.randint(256, (2, 20, 32, 32))).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        task: Task,
        *,
        frames: int = 1,
        channels: Sequence[int] = (10, 5),
        kernel_size: int = 5,
        units: int = 80,
        layers: int = 2,
        scales: Sequence[float] = SCALES,
    ) -> None:
        super().__init__()
        require_clips(task, self)
        check_positive(layers=layers)
        self.front_end = FrameFeatures(task.shape, frames, channels, kernel_size)
        sizes = [self.front_end.size, *[units] * (layers - 1)]
        self.body = nn.Sequential(*(StatisticalUnit(size, units, scales) for size in sizes))
        self.head = nn.Linear(units, task.num_classes)

    def forward(self, clips: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        return self.head(self.body(self.front_end(clips))[:, -1])
