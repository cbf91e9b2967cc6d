"""What a recipe hands its samples to."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

Progress = Callable[[int], None]


class PartWriter:
    """Receives the samples of one part.

    Attributes:
        notes: JSON to keep with the part, such as a count of unusable voxels.
        picture: Where the part may save a PNG that shows its quality.

    Examples:
        >>> def write(out: PartWriter) -> None:
        ...     out.append(np.ones((2, 3, 50)))
        ...     out.notes["rejected"] = 1
        >>> parts = [Part("subject-1", write, count=2)]
        >>> recipe = Recipe("flat", {}, "signals", (3, 50), "float32", parts, ["a", "b"], [0, 1])
        >>> prepare(recipe, Path("data")).manifest.parts[0].notes
        {'rejected': 1}
    """

    def __init__(
        self, file: BinaryIO, shape: tuple[int, ...], dtype: str, picture: Path, progress: Progress
    ) -> None:
        self.notes: dict[str, Any] = {}
        self.picture = picture
        self.count = 0
        self.checksum = hashlib.sha256()
        self._file = file
        self._sample_shape = shape[1:]
        self._dtype = dtype
        self._progress = progress
        header = io.BytesIO()
        layout = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(header, layout)
        self._write(header.getvalue())

    def append(self, samples: np.ndarray) -> None:
        """Stores samples of shape ``(k, *recipe.shape)``, after those already appended."""
        if samples.shape[1:] != self._sample_shape:
            raise ValueError(f"samples have shape {samples.shape[1:]}, not {self._sample_shape}")
        self._write(np.ascontiguousarray(samples, self._dtype).data)
        self.count += len(samples)
        self._progress(len(samples))

    def _write(self, data: bytes | memoryview) -> None:
        self._file.write(data)
        self.checksum.update(data)
