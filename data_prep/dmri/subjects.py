"""Each subject of a cohort as one part of a prepared set."""

import hashlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from manifoldnorm.errors import UserError

from ..recipe import Part
from ..store import available_cores
from ..writer import PartWriter
from .conventions import fsl_gradients
from .layouts import file_of, with_region
from .settings import REGION_KEYS, SUBJECT, AnyScan, Preprocessing, Scan
from .volume import preprocess

_SAMPLED_BYTES = 1 << 16
_ROOM = 4  # voxels; the size for subjects' own regions is a multiple of this
_MOST_READERS = 8

# Finds a subject's files, or says why it cannot.
FindScan = Callable[[], AnyScan]


class Subjects:
    """Prepares the subjects of one cohort, all with the `Preprocessing` in `options`."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.settings = Preprocessing.parse(options, "data.")
        if self.settings.size is None and self.settings.region is None:
            raise UserError("data.size=null: a cohort needs one size, such as 32 or [32,40,32]")

    def measure_regions(self, scans: Mapping[str, FindScan]) -> None:
        """Settles the size that the regions need, and the checksum of one that is shared.

        Subjects' own regions get room to spare, so that one more seldom changes the size.
        """
        settings = self.settings
        if settings.region is None or (settings.size and not settings.shares_region):
            return
        from .images import Image  # most cohorts are listed without loading nibabel
        from .regions import checksum, read_region, tight_box

        if settings.shares_region:
            region = read_region(Image(file_of(settings.region, SUBJECT)), settings.region_labels)
            size = settings.size or list(map(len, tight_box(region, settings.stride)))
            found = {"size": size, "region_checksum": checksum(region)}
        else:
            with ThreadPoolExecutor(min(available_cores(), _MOST_READERS)) as pool:
                measured = list(pool.map(self._region_size, scans, scans.values()))
            if not (sizes := [size for size in measured if not isinstance(size, str)]):
                raise UserError(f"no subject has a usable region; {measured[0]}")
            found = {"size": ((np.max(sizes, axis=0) // _ROOM + 1) * _ROOM).tolist()}
        self.settings = Preprocessing.parse(settings.model_dump() | found, "data.")

    def layout(self, **more: Any) -> dict[str, Any]:
        """The fields of a recipe that follow from the preprocessing and any `more` settings."""
        # The convention and the region are in the source of those parts that they change.
        shared = self.settings.model_dump(mode="json", exclude={"convention", *REGION_KEYS})
        return {
            "settings": {"preprocessing": self.settings.model_dump(mode="json"), **more},
            "part_settings": {"preprocessing": shared, **more},
            "kind": "sphere" if self.settings.representation == "odf" else "spd",
            "shape": (1, *(self.settings.size or ()), *self.settings.point),
            "dtype": "float32",
        }

    def part(self, subject: str, find: FindScan) -> Part:
        """The part for a subject, which is made again only if its files or their meaning change."""
        settings = self.settings
        try:
            scan = with_region(find(), settings.region, subject)
            source: list[Any] = [_identity(path) for path in astuple(scan) if path]
            if not isinstance(scan, Scan):
                source.append(settings.convention)
            elif convention := fsl_gradients(scan, settings.convention)[1]:
                source.append(convention)
            if scan.region:
                source.append({"region": settings.region_labels})
        except OSError as error:
            return failing_part(subject, f"{error.filename}: {error.strerror}")
        except UserError as error:
            return failing_part(subject, str(error))
        late_notes = {"location": partial(self._central_location, scan)}
        return Part(subject, partial(self.write, scan), source=source, late_notes=late_notes)

    def write(self, scan: AnyScan, out: PartWriter) -> None:
        """Stores one subject's field, notes and picture."""
        field, notes = preprocess(scan, self.settings, out.picture)
        out.notes.update(notes)
        out.append(field[None, None])

    def _region_size(self, subject: str, find: FindScan) -> list[int] | str:
        """Or why it has none, which its part will tell."""
        from .images import Image
        from .regions import region_of, tight_box

        try:
            scan = with_region(find(), self.settings.region, subject)
            region = region_of(scan, Image(scan.image), self.settings)
        except UserError as error:
            return f"{subject}: {error}"
        return list(map(len, tight_box(region, self.settings.stride)))

    def _central_location(self, scan: AnyScan) -> dict[str, Any]:
        from .images import Image
        from .regions import central_box

        box = central_box(image := Image(scan.image), self.settings.size, self.settings.stride)
        return image.location(box).model_dump(mode="json")


def failing_part(subject: str, cause: str) -> Part:
    """A subject that fails among the others' work, so that they are finished and kept."""

    def write(out: PartWriter) -> None:
        raise UserError(cause)

    return Part(subject, write)


def _identity(path: Path) -> list[int | str]:
    """Changes with a file's content, without reading a gigabyte of it.

    A gzip file ends with the checksum of all it holds, so it keeps its identity when copied.
    Another large file is known by its times of modification and of change, and no program can set
    the second back.
    """
    status = path.stat()
    with path.open("rb") as file:
        ends = file.read(_SAMPLED_BYTES)
        file.seek(max(len(ends), status.st_size - _SAMPLED_BYTES))
        ends += file.read()
    covered = path.suffix.lower() == ".gz" or len(ends) == status.st_size
    times = {0} if covered else {status.st_mtime_ns, status.st_ctime_ns}
    return [status.st_size, hashlib.sha256(ends).hexdigest(), *sorted(times)]
