"""Independent random streams, each a function of the run's seed and of where it is used.

No stream carries state from one epoch to the next. The seed and the number of finished epochs
are thus the whole random state of a run, on any device and any number of ranks.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from threading import RLock

import numpy as np
import torch

_TORCH_STREAM = RLock()  # layers draw from one generator for all threads


class Stream(IntEnum):
    """What the numbers decide. Stored runs resume by these values, so they never change."""

    LABELS = 1
    TEST = 2
    VALIDATION = 3
    WEIGHTS = 4
    ORDER = 5
    NOISE = 6
    DRAW = 7
    SUBSET = 8


def generator(stream: Stream, *place: int) -> np.random.Generator:
    """The generator of a stream at a place, such as (seed, fold, epoch)."""
    return np.random.default_rng([stream, *place])


@contextmanager
def torch_stream(stream: Stream, *place: int, device: torch.device | None = None) -> Iterator[None]:
    """Makes torch draw from a stream, on the CPU and on `device`, and then gives its state back."""
    seed = int(generator(stream, *place).integers(2**63))
    cards = [device] if device is not None and device.type == "cuda" else []
    with _TORCH_STREAM, torch.random.fork_rng(cards):
        torch.default_generator.manual_seed(seed)  # `torch.manual_seed` would reach every card
        for card in cards:
            with torch.cuda.device(card):
                torch.cuda.manual_seed(seed)
        yield
