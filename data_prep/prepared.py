"""Reading a prepared set."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from manifoldnorm.errors import UserError

from .manifest import MANIFEST, StoredPart, read_manifest
from .parts import is_intact

_REPAIR = "`mnorm prepare-data` with the settings that made it repairs it"
_READERS = 4  # of checksums at once, which keeps up with a fast disk


class PreparedSet:
    """A complete prepared set. Samples stay on disk until they are read, and are checked first.

    Attributes:
        folder: Where the set is.
        manifest: Its name, settings, labels, ids, columns and fingerprint.
        labels: Each sample's class index, or its value of the quantity.
        shape: ``(N, *sample)``, in the type `dtype`.

    Examples:
        >>> parts = [Part("all", lambda out: out.append(np.ones((2, 3, 50))), count=2)]
        >>> recipe = Recipe("flat", {}, "signals", (3, 50), "float32", parts, ["a", "b"], [0, 1])
        >>> data = PreparedSet(prepare(recipe, Path("data")).folder)
        >>> data.labels, data.read([1]).shape
        (array([0, 1]), (1, 3, 50))
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if not (self.folder / MANIFEST).is_file():
            raise UserError(f"{folder} is not a complete prepared set: it has no {MANIFEST}")
        self.manifest = read_manifest(self.folder)
        if not self.manifest.fits_fingerprint:
            raise UserError(
                f"{self.folder / MANIFEST} is damaged (it does not fit its fingerprint): {_REPAIR}"
            )
        self.labels = np.array(self.manifest.labels, float if self.manifest.quantity else np.int64)
        self.shape = (len(self.labels), *self.manifest.shape)
        self.dtype = np.dtype(self.manifest.dtype)
        self._starts = np.cumsum([0] + [part.count for part in self.manifest.parts])
        self._mapped: tuple[StoredPart, np.ndarray] | None = None
        self._verified: set[str] = set()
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

    def verify(self) -> None:
        """Reads every file, and refuses the set if a checksum has changed."""
        with ThreadPoolExecutor(_READERS) as pool:
            list(pool.map(self._verify, self.manifest.parts))

    def read(self, indices: ArrayLike, out: np.ndarray | None = None) -> np.ndarray:
        """Copies the samples at `indices` into `out`, or a new array ``(k, *shape)``.

        Only the file read last stays mapped, so memory does not grow with the set.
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

    def _verify(self, part: StoredPart) -> None:
        if not is_intact(part, self.folder):
            raise self._damaged(part, "damaged")
        self._verified.add(part.key)

    def _map(self, part: StoredPart) -> np.ndarray:
        mapped = self._mapped
        if mapped is None or mapped[0] is not part:
            if part.key not in self._verified:
                self._verify(part)
            try:
                samples = np.load(part.path(self.folder), mmap_mode="r", allow_pickle=False)
            except (ValueError, EOFError) as error:
                raise self._damaged(part, "damaged") from error
            mapped = self._mapped = part, np.asarray(samples)
        return mapped[1]

    def _damaged(self, part: StoredPart, state: str) -> UserError:
        return UserError(f"{part.path(self.folder)} ({part.name}) is {state}: {_REPAIR}")


def open_prepared(path: Path) -> PreparedSet:
    """The data set ``prepared``: any prepared set, by its folder."""
    return PreparedSet(path.expanduser())
