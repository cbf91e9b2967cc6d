"""What a network is told about the data before it is built."""

from dataclasses import dataclass
from typing import Literal

from manifoldnorm.errors import UserError


@dataclass(frozen=True)
class Task:
    """The samples, and the outputs that are wanted.

    Attributes:
        kind: What a sample holds: video frames, signals, SPD matrices, points on a sphere, or
            the ``"points"`` of a manifold that the network is given.
        shape: One sample's shape. Clips are ``(frames, height, width)`` in uint8, signals
            ``(channels, time)``, SPD fields ``(channels, *spatial, n, n)``, sphere fields
            ``(channels, *spatial, dim + 1)`` and others ``(channels, *spatial, *point)``.
        num_classes: The number of logits to return, or 1 for a quantity.
        sfreq: The sampling rate of signals, in Hz.

    Examples:
        >>> task = Task("spd", shape=(1, 22, 22), num_classes=4)  # one 22 x 22 matrix in a sample
        >>> SPDNet(task)(torch.eye(22).expand(8, *task.shape)).shape
        torch.Size([8, 4])
    """

    kind: Literal["clips", "signals", "spd", "sphere", "points"]
    shape: tuple[int, ...]
    num_classes: int
    sfreq: float | None = None

    def check_shape(self) -> None:
        """Refuses a shape that samples of its kind do not have."""
        axes = len(self.shape)
        match self.kind:
            case "clips" if axes != 3:
                layout = "(frames, height, width)"
            case "signals" if axes != 2:
                layout = "(channels, time)"
            case "spd" if axes < 3 or self.shape[-1] != self.shape[-2]:
                layout = "(channels, *spatial, n, n), so (1, n, n) for one matrix"
            case _:
                return
        raise UserError(f"a sample of kind {self.kind} is {layout}; got the shape {self.shape}")
