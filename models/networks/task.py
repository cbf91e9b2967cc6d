"""What a network is told about the data before it is built."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Task:
    """A classification task.

    Attributes:
        kind: What a sample holds: video frames, SPD matrices or points on a sphere.
        shape: One sample's shape. Clips are ``(frames, height, width)`` in uint8, SPD fields
            ``(channels, *spatial, n, n)`` and sphere fields ``(channels, *spatial, dim + 1)``.
        num_classes: The number of logits to return.
    """

    kind: Literal["clips", "spd", "sphere"]
    shape: tuple[int, ...]
    num_classes: int
