"""Reading a prepared set."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .errors import UserError
from .manifest import MANIFEST, StoredPart, read_manifest


class PreparedSet:
    """A complete prepared set. Samples stay on disk until they are read.

    Attributes:
        folder: Where the set is.
        manifest: Its name, settings, labels, ids, groups and fingerprint.
        labels: Each sample's class index.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if not (self.folder / MANIFEST).is_file():
            raise UserError(f"{folder} is not a complete prepared set: it has no {MANIFEST}")
        self.manifest = read_manifest(self.folder)
        self.labels = np.array(self.manifest.labels, np.int64)
        self._starts = np.cumsum([0] + [part.count for part in self.manifest.parts])
        for part in self.manifest.parts:
            path = part.path(self.folder)
            if not path.is_file() or path.stat().st_size != part.size:
                raise self._damaged(part, "missing or truncated")

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def nbytes(self) -> int:
        """The size of all samples."""
        return sum(part.size for part in self.manifest.parts)

    def read(self, indices: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
        """Copies the samples at `indices` into `out`, or a new array ``(k, *shape)``.

        Files are mapped only while they are read, so memory does not grow with the set.
        """
        indices = np.asarray(indices, np.int64)
        if ((indices < 0) | (indices >= len(self))).any():
            raise IndexError(f"the set has {len(self)} samples")
        if out is None:
            out = np.empty((len(indices), *self.manifest.shape), self.manifest.dtype)
        owners = np.searchsorted(self._starts, indices, side="right") - 1
        for owner in np.unique(owners):
            samples = self._map(self.manifest.parts[owner])
            for row in np.flatnonzero(owners == owner):
                out[row] = samples[indices[row] - self._starts[owner]]
        return out

    def _map(self, part: StoredPart) -> np.ndarray:
        try:
            return np.asarray(np.load(part.path(self.folder), mmap_mode="r", allow_pickle=False))
        except (ValueError, EOFError) as error:
            raise self._damaged(part, "damaged") from error

    def _damaged(self, part: StoredPart, state: str) -> UserError:
        return UserError(
            f"{part.path(self.folder)} ({part.name}) is {state}: "
            "`mnorm prepare-data` with the same settings repairs it"
        )
