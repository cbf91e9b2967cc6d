"""Diffusion scans in a BIDS data set, raw or derived."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from manifoldnorm.errors import UserError

from ..recipe import Recipe
from ..text import first_few
from .cohort import cohort, subject_folders
from .conventions import mrtrix_table_of
from .settings import Scan

log = logging.getLogger(__name__)

_IMAGES = (".nii", ".nii.gz")


def bids(
    root: Path, labels: Path | None = None, select: str | None = None, **options: Any
) -> Recipe:
    """A cohort of the subjects with a ``sub-*/[ses-*/]dwi/*_dwi.nii[.gz]`` under `root`.

    Args:
        root: The data set's folder.
        labels: The subject table; its ``participants.tsv`` by default.
        select: Entities that choose among a subject's scans, such as ``"ses-01_dir-AP"``.
        **options: The settings of `Selection` and `Preprocessing`.
    """
    root = Path(root).expanduser()
    if (root / "qsiprep").is_dir() and not subject_folders(root, "sub-*"):
        root /= "qsiprep"  # where earlier releases of QSIPrep write
    wanted = set(select.split("_")) if select else set()
    found = {folder.name: _images(folder, wanted) for folder in subject_folders(root, "sub-*")}
    scans = {name: partial(_scan, images, root) for name, images in found.items() if images}
    what = f"diffusion scan{f' with {select}' if select else ''}"
    if not scans:
        raise UserError(f"data.root={root}: holds no {what} (sub-*/[ses-*/]dwi/*_dwi.nii[.gz])")
    if others := [name for name in found if name not in scans]:
        log.warning("Left out for having no %s: %s", what, first_few(others))
    return cohort("bids", root, scans, participants_table(root, labels), options)


def participants_table(root: Path, labels: Path | None) -> Path:
    """`labels`, or the ``participants.tsv`` of a data set or of the one that it is derived from."""
    if labels:
        return Path(labels).expanduser()
    folders = [root.absolute(), *root.absolute().parents]
    raw = [folder.parent for folder in folders[:3] if folder.name == "derivatives"]
    for folder in (root, *raw):
        if (table := folder / "participants.tsv").exists():
            return table
    raise UserError(f"{root}: holds no participants.tsv; name the subject table with data.labels")


def _images(subject: Path, wanted: set[str]) -> list[Path]:
    return [
        path
        for folder in (subject / "dwi", *sorted(subject.glob("ses-*/dwi")))
        for path in _files(folder, "dwi", _IMAGES)
        if wanted <= _entities(path) and "part-phase" not in _entities(path)
    ]


def _scan(images: list[Path], root: Path) -> Scan:
    if len(images) > 1:
        differing = set.union(*map(_entities, images)) - set.intersection(*map(_entities, images))
        raise UserError(
            f"{len(images)} diffusion scans ({first_few([path.name for path in images], 3)}); "
            f"choose one with data.select{f'={min(differing)}, say' if differing else ''}"
        )
    (dwi,) = images
    return Scan(dwi, sidecar_of(dwi, ".bval", root), sidecar_of(dwi, ".bvec", root), mask_of(dwi))


def sidecar_of(dwi: Path, extension: str, root: Path) -> Path:
    """BIDS's inheritance: the nearest file whose entities are all the image's too.

    The image's MRtrix table stands in where there is none.
    """
    for folder in dwi.parents[: len(dwi.relative_to(root).parts)]:
        files = _files(folder, "dwi", (extension,))
        if fitting := [path for path in files if _entities(path) <= _entities(dwi)]:
            return max(fitting, key=lambda path: len(_entities(path)))
    if table := mrtrix_table_of(dwi):
        return table
    raise UserError(f"{dwi}: no {extension} file beside it or in a folder above")


def mask_of(dwi: Path) -> Path | None:
    """The brain mask that a pipeline such as QSIPrep leaves beside the image."""
    masks = [
        path
        for path in _files(dwi.parent, "mask", _IMAGES)
        if _entities(path) - {"desc-brain", "label-brain"} <= _entities(dwi)
    ]
    return max(masks, key=lambda path: len(_entities(path)), default=None)


def mask_beside(image: Path) -> Path | None:
    """`mask_of`, or first the mask under the name that FSL and HCP give it."""
    named = image.with_name("nodif_brain_mask.nii.gz")
    return named if named.exists() else mask_of(image)


def _files(folder: Path, suffix: str, extensions: tuple[str, ...]) -> list[Path]:
    endings = [suffix + extension for extension in extensions]
    return sorted(
        path
        for path in folder.glob(f"*{suffix}.*")
        if path.name.split("_")[-1] in endings and not path.name.startswith(".")
    )


def _entities(path: Path) -> set[str]:
    return set(path.name.split("_")[:-1])
