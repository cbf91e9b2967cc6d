"""Maps, slices and a table of voxels."""

import gzip
import logging

import numpy as np
from matplotlib.figure import Figure

from manifoldnorm.data_prep.dmri import Location
from manifoldnorm.data_prep.tables import subject_key
from manifoldnorm.data_prep.text import first_few
from manifoldnorm.errors import UserError
from manifoldnorm.explaining import voxel_pattern

from .findings import Findings, correlations
from .held_out import HeldOut

log = logging.getLogger(__name__)

_SHOWN = 0.6  # of the peak: the least effect that the slices colour
_AXIAL = 9


def explain_scans(held: HeldOut, findings: list[Findings], subject: str | None) -> None:
    """Volumes that came as arrays have no grid, and so no NIfTI."""
    about = held.data.manifest
    location = _location(held, subject) if "preprocessing" in about.settings else None
    pattern = voxel_pattern(lambda rows: held.read(rows)[:, 0], held.decisions, about.shape[1:])
    for k, found in enumerate(findings):
        maps = correlations(pattern.points, k)
        if not (counted := np.isfinite(effect := maps["effect"])).any():
            raise UserError("no voxel is in half the held-out samples' regions: check the masks")
        voxels = np.argwhere(counted)[(-effect[counted]).argsort(stable=True)]
        at, places = tuple(voxels.T), _places(voxels, location)
        signed = {f"effect_{name}": one[k] for name, one in pattern.measures.items()}
        found.add_table("voxels", places | {name: r[at] for name, r in (maps | signed).items()})
        spacing = np.ones(3)
        if location:
            spacing = np.linalg.norm(location.sample_affine[:3, :3], axis=0)
            for name, values in zip(("map", "decision", "target"), maps.values(), strict=True):
                image = location.image(np.nan_to_num(values)).to_bytes()
                found.files[f"{name}.nii.gz"] = gzip.compress(image, 1, mtime=0)
        figure = _slices(effect, pattern.anisotropy, spacing, location is not None)
        found.add_figure("slices", figure)
        peak = ", ".join(f"{name} {values[0]:.4g}" for name, values in places.items())
        found.lines.append(f"peak at {peak}: effect {effect[at][0]:.2f}")


def _location(held: HeldOut, subject: str | None) -> Location:
    about = held.data.manifest
    if subject is not None:
        named = [name for name in about.ids if subject_key(name) == subject_key(subject)]
        if not named:
            raise UserError(f"--subject {subject}: the set has {first_few(about.ids, 4)}")
        return Location.of(about, named[0])
    first = about.ids[held.rows[0]]
    location = Location.of(about, first)
    if any(Location.of(about, about.ids[row]) != location for row in held.rows):
        log.warning(
            "the subjects differ in their grids or regions, and are compared box on box: the map "
            "is on the grid of %s, and --subject chooses another",
            first,
        )
    return location


def _places(voxels: np.ndarray, location: Location | None) -> dict[str, np.ndarray]:
    """The indices in the scan's file, and millimetres."""
    if location is None:
        return dict(zip("ijk", voxels.T, strict=True))
    stored = np.empty_like(voxels)
    stored[:, location.axes] = location.first + voxels * location.steps
    affine = location.sample_affine
    millimetres = voxels @ affine[:3, :3].T + affine[:3, 3]
    return dict(zip("ijkxyz", [*stored.T, *millimetres.T], strict=True))


def _slices(r: np.ndarray, anatomy: np.ndarray, spacing: np.ndarray, is_ras: bool) -> Figure:
    """Three planes through the peak, and axial ones from bottom to top."""
    peak = np.unravel_index(np.nanargmax(r), r.shape)
    lowest, highest = np.flatnonzero(np.isfinite(r).any((0, 1)))[[0, -1]]
    levels = np.unique(np.linspace(lowest, highest, _AXIAL + 2)[1:-1].round().astype(int))
    planes = [(axis, index, "peak") for axis, index in enumerate(peak)]
    planes += [(2, level, f"slice {level + 1} of {r.shape[2]}") for level in levels]
    most = r[peak] or 1
    least = _SHOWN * most
    figure = Figure((9, 0.5 + 2.2 * -(-len(planes) // 4)), layout="constrained")
    for k, (axis, index, title) in enumerate(planes):
        axes = figure.add_subplot(-(-len(planes) // 4), 4, k + 1)
        across, up = np.delete(np.arange(3), axis)
        aspect, plane = spacing[up] / spacing[across], r.take(index, axis).T
        under = anatomy.take(index, axis).T
        axes.imshow(under, "gray", vmin=0, vmax=1.3 * anatomy.max(), origin="lower")
        over = np.where(plane >= least, plane, np.nan)
        drawn = axes.imshow(over, "autumn", vmin=least, vmax=most, origin="lower", aspect=aspect)
        labels = ("left → right", "back → front", "down → up") if is_ras else "ijk"
        axes.set(title=title, xticks=[], yticks=[], xlabel=labels[across], ylabel=labels[up])
    label = f"effect above {_SHOWN:.0%} of its peak, over the mean anisotropy"
    figure.colorbar(drawn, ax=figure.axes, label=label, shrink=0.8)
    return figure
