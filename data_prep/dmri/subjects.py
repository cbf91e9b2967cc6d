"""Each subject of a cohort as one part of a prepared set."""

import hashlib
import logging
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..parts import PartWriter
from ..recipe import Part
from .settings import Preprocessing, Scan
from .volume import preprocess

log = logging.getLogger(__name__)

_SAMPLED_BYTES = 1 << 16

# Finds a subject's files, or says why it cannot.
FindScan = Callable[[], Scan]


class Subjects:
    """Prepares the subjects of one cohort, all with the `Preprocessing` in `options`."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.settings = Preprocessing.parse(options, "data.")
        if self.settings.size is None:
            raise UserError("data.size=null: a cohort needs one size, such as 32 or [32,40,32]")
        self._shape = (1, *self.settings.size, *self.settings.point)
        self._first_with: dict[str, Path] = {}
        self._lock = threading.Lock()

    def layout(self, **more: Any) -> dict[str, Any]:
        """The fields of a recipe that follow from the preprocessing and any `more` settings."""
        return {
            "settings": {"preprocessing": self.settings.model_dump(mode="json"), **more},
            "kind": "sphere" if self.settings.representation == "odf" else "spd",
            "shape": self._shape,
            "dtype": "float32",
        }

    def part(self, subject: str, find: FindScan) -> Part:
        """The part for a subject, which is made again only if its files change."""
        try:
            scan = find()
            files = (scan.dwi, scan.bvals, scan.bvecs, scan.mask)
            source = [_identity(path) for path in files if path]
        except OSError as error:
            return failing_part(subject, f"{error.filename}: {error.strerror}")
        except UserError as error:
            return failing_part(subject, str(error))
        return Part(subject, partial(self.write, scan), source=source)

    def write(self, scan: Scan, out: PartWriter) -> None:
        """Stores one subject's field, notes and picture."""
        field, notes = preprocess(scan, self.settings, out.picture)
        self._tell_of_new_protocol(scan, notes)
        out.notes.update(notes)
        out.append(field[None, None])

    def _tell_of_new_protocol(self, scan: Scan, notes: dict[str, Any]) -> None:
        """A network can learn the protocol in place of the class, so a mixture is worth a word."""
        model = f"{notes['model']} of order {notes['order']}" if "order" in notes else "a tensor"
        protocol = f"{model} on {' × '.join(f'{mm:.2g}' for mm in notes['voxel_mm'])} mm voxels"
        with self._lock:
            if protocol in self._first_with:
                return
            self._first_with[protocol] = scan.dwi
            first, example = next(iter(self._first_with.items()))
        if "order_lowered_from" in notes:
            log.warning("Scans like %s have few directions, and get %s", scan.dwi, model)
        if protocol != first:
            log.warning(
                "Scans differ: %s has %s, but %s has %s", scan.dwi, protocol, example, first
            )


def failing_part(subject: str, cause: str) -> Part:
    """A subject that fails among the others' work, so that they are finished and kept."""

    def write(out: PartWriter) -> None:
        raise UserError(cause)

    return Part(subject, write)


def _identity(path: Path) -> list[int | str]:
    """Changes with a file's content, without reading a gigabyte of it.

    A gzip file ends with the checksum of all it holds, so it keeps its identity when copied.
    Another large file is known by its time of modification.
    """
    status = path.stat()
    with path.open("rb") as file:
        ends = file.read(_SAMPLED_BYTES)
        file.seek(max(len(ends), status.st_size - _SAMPLED_BYTES))
        ends += file.read()
    covered = path.suffix.lower() == ".gz" or len(ends) == status.st_size
    return [status.st_size, hashlib.sha256(ends).hexdigest(), 0 if covered else status.st_mtime_ns]
