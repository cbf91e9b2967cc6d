"""Sharing one machine's cores and GPUs between the runs of a parallel sweep."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout


@dataclass(frozen=True)
class Neighbours:
    """The runs that share this machine.

    Attributes:
        count: How many run at once.
        folder: A folder that they all see.
    """

    count: int
    folder: Path

    @contextmanager
    def slot(self) -> Iterator[int]:
        """Holds the lowest number that no running neighbour holds.

        Runs end in any order, so a run's place in the sweep would not find the idle GPU.
        """
        for number in itertools.count():
            try:
                held = FileLock(self.folder / f"slot-{number}.lock").acquire(timeout=0)
            except Timeout:
                continue
            with held:
                yield number
            return
