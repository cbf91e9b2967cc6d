"""What a network is told about the data before it is built."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Task:
    """The samples, and the outputs that are wanted.

    Attributes:
        kind: What a sample holds: video frames, signals, SPD matrices or points on a sphere.
        shape: One sample's shape. Clips are ``(frames, height, width)`` in uint8, signals
            ``(channels, time)``, SPD fields ``(channels, *spatial, n, n)`` and sphere fields
            ``(channels, *spatial, dim + 1)``.
        num_classes: The number of logits to return, or 1 for a quantity.
        sfreq: The sampling rate of signals, in Hz.

    Examples:
        >>> task = Task("spd", shape=(1, 22, 22), num_classes=4)  # one 22 x 22 matrix in a sample
        >>> SPDNet(task)(torch.eye(22).expand(8, *task.shape)).shape
        torch.Size([8, 4])
    """

    kind: Literal["clips", "signals", "spd", "sphere"]
    shape: tuple[int, ...]
    num_classes: int
    sfreq: float | None = None
