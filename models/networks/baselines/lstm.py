"""The LSTM of Table 1."""

from collections.abc import Sequence

from torch import Tensor, nn

from ..front_end.clips import require_clips
from ..task import Task
from .frame_features import FrameFeatures
from .gated import LSTMRecurrence


class LSTM(nn.Module):
    """A CNN on each step, an LSTM, and a linear head on its last state.

    Args:
        task: Clips.
        frames: As in `FrameFeatures`, like `channels` and `kernel_size`.
        units: The size of the state.

    Examples:
        >>> network = LSTM(Task("clips", (20, 32, 32), num_classes=3))
        >>> network(torch.randint(256, (2, 20, 32, 32))).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        task: Task,
        *,
        frames: int = 5,
        channels: Sequence[int] = (10, 15),
        kernel_size: int = 5,
        units: int = 10,
    ) -> None:
        super().__init__()
        require_clips(task, self)
        self.front_end = FrameFeatures(task.shape, frames, channels, kernel_size)
        self.recurrence = LSTMRecurrence(units)
        self.projection = nn.Linear(self.front_end.size, self.recurrence.gates * units)
        self.head = nn.Linear(units, task.num_classes)

    def forward(self, clips: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        return self.head(self.recurrence(self.projection(self.front_end(clips))))
