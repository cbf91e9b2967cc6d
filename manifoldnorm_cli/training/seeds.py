"""Independent random streams, each a function of the run's seed and of where it is used.

No stream carries state from one epoch to the next. The seed and the number of finished epochs
are thus the whole random state of a run, on any device and any number of ranks.
"""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """What the numbers decide. Stored runs resume by these values, so they never change."""

    LABELS = 1
    TEST = 2
    VALIDATION = 3
    WEIGHTS = 4
    ORDER = 5
    NOISE = 6


def generator(stream: Stream, *place: int) -> np.random.Generator:
    """The generator of a stream at a place, such as (seed, fold, epoch)."""
    return np.random.default_rng([stream, *place])


def torch_seed(stream: Stream, *place: int) -> int:
    """The same, as an argument for `torch.manual_seed`."""
    return int(generator(stream, *place).integers(2**63))
