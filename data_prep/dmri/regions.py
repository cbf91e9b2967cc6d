"""The part of a scan that makes its sample: the central box, or the box around a region."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError

from ..text import first_few
from .images import Image, dimensions
from .location import Box, take
from .settings import AnyScan, Preprocessing


@dataclass(frozen=True)
class Cut:
    """What is taken from an image.

    Attributes:
        box: The sample's voxels.
        inside: Which of them to fit, ``(X, Y, Z)``.
        notes: Counts of the mask's and the region's voxels, for the record.
    """

    box: Box
    inside: np.ndarray
    notes: dict[str, int]

    @property
    def voxels(self) -> np.ndarray:
        """The image's indices of those `inside`, ``(N, 3)``, with the last axis running fastest."""
        return np.argwhere(self.inside) * self.box[0].step + [axis.start for axis in self.box]


def cut_of(scan: AnyScan, image: Image, brain: np.ndarray | None, settings: Preprocessing) -> Cut:
    """The voxels that `settings` take from a scan, whose brain mask is `brain`."""
    counts = {"mask_voxels": 0 if brain is None else int(np.count_nonzero(brain))}
    if scan.region is None:
        box = central_box(image, settings.size, settings.stride)
        if brain is None:
            return Cut(box, np.ones(list(map(len, box)), bool), counts)
        if not (inside := take(brain, box)).any():
            raise UserError(
                f"{scan.mask}: the mask is empty within the central region, which takes none of "
                f"its {counts['mask_voxels']} voxels"
            )
        # Voxels that a stride skips are not cut off.
        reach = (slice(max(axis[0] - axis.step + 1, 0), axis[-1] + axis.step) for axis in box)
        lost = counts["mask_voxels"] - int(np.count_nonzero(brain[tuple(reach)]))
        return Cut(box, inside, counts | {"mask_voxels_cut": lost})

    region = region_of(scan, image, settings)
    box = _widened(tight_box(region, settings.stride), settings.size, scan.region)
    if not (inside := take(region, box)).any():
        raise UserError(f"{scan.region}: the stride skips all of the region; choose a smaller one")
    counts["region_voxels"] = int(inside.sum())
    if brain is not None and not (inside := inside & take(brain, box)).any():
        raise UserError(f"{scan.region}: all outside the brain mask {scan.mask}; check both")
    return Cut(box, inside, counts)


def region_of(scan: AnyScan, image: Image, settings: Preprocessing) -> np.ndarray:
    """Which voxels of a scan's `image` are in its region."""
    assert scan.region is not None
    file = Image(scan.region)
    file.check_grid(image)
    return read_region(file, settings.region_labels, is_brain=scan.region == scan.mask)


def read_region(file: Image, labels: tuple[int, ...], is_brain: bool = False) -> np.ndarray:
    """The voxels of an atlas that have one of the `labels`, or without any those of a mask."""
    values = file.volume()
    region = np.isin(values, labels) if labels else values > 0
    if not labels and not region.any():
        raise UserError(f"{file.path}: the region is empty, as no voxel is above zero")
    found = np.unique(values[region])
    if absent := [label for label in labels if label not in found]:
        raise UserError(
            f"{file.path}: no voxel has the label {first_few(absent)}; it has "
            f"{_listed(np.unique(values[values > 0])) or 'none'}, so correct region_labels"
        )
    if len(found) > 1 and not labels and not is_brain:
        remedy = "threshold it" if (found % 1).any() else "choose among them with region_labels"
        raise UserError(f"{file.path}: holds several values ({_listed(found)}); {remedy}")
    return region


def checksum(region: np.ndarray) -> str:
    """Names a region by its voxels, however its file stores them."""
    return hashlib.sha256(repr(region.shape).encode() + region.tobytes()).hexdigest()[:12]


def central_box(image: Image, size: tuple[int, ...] | None, stride: int) -> Box:
    """`size` voxels, `stride` apart, about the image's centre."""
    size = size or tuple((length - 1) // stride + 1 for length in image.shape)
    spans = [(count - 1) * stride + 1 for count in size]
    starts = [(length - span) // 2 for length, span in zip(image.shape, spans, strict=True)]
    if min(starts) < 0:
        raise UserError(
            f"{image.path}: the region spans {dimensions(spans)} voxels and the image has "
            f"{dimensions(image.shape)}; choose a smaller size or stride"
        )
    return [range(start, start + span, stride) for start, span in zip(starts, spans, strict=True)]


def tight_box(region: np.ndarray, stride: int) -> Box:
    """The fewest voxels, `stride` apart, that reach across a region."""
    box = []
    for others in ((1, 2), (0, 2), (0, 1)):
        first, last = np.flatnonzero(region.any(axis=others))[[0, -1]].tolist()
        box.append(range(first + (last - first) % stride // 2, last + 1, stride))
    return box


def _widened(box: Box, size: tuple[int, ...] | None, path: Path) -> Box:
    if size is None:
        return box
    needed = list(map(len, box))
    if np.greater(needed, size).any():
        raise UserError(
            f"{path}: the region needs {dimensions(needed)} voxels and a sample has "
            f"{dimensions(size)}; prepare and train with a larger size"
        )
    step = box[0].step
    starts = [axis.start - (n - len(axis)) // 2 * step for axis, n in zip(box, size, strict=True)]
    return [range(start, start + n * step, step) for start, n in zip(starts, size, strict=True)]


def _listed(values: np.ndarray) -> str:
    return ", ".join(f"{value:g}" for value in values[:8]) + ", ..." * (len(values) > 8)
