"""The preprocessed 3T diffusion scans of the HCP Young Adult study."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from manifoldnorm.errors import UserError

from ..recipe import Recipe
from ..text import first_few
from .cohort import cohort, subject_folders
from .settings import Scan

log = logging.getLogger(__name__)

_DIFFUSION = Path("T1w/Diffusion")


def hcp(root: Path, labels: Path, **options: Any) -> Recipe:
    """A cohort of the subjects with a folder ``<root>/<subject>/T1w/Diffusion``.

    Args:
        root: The folder of subjects.
        labels: The subject table.
        **options: The settings of `Selection` and `Preprocessing`.
    """
    root = Path(root).expanduser()
    folders = subject_folders(root, "*")
    scans = {path.name: partial(hcp_scan, path) for path in folders if (path / _DIFFUSION).is_dir()}
    if not scans:
        raise UserError(f"data.root={root}: holds no <subject>/{_DIFFUSION} folder")
    if others := [path.name for path in folders if path.name.isdigit() and path.name not in scans]:
        log.warning("Left out for having no %s folder: %s", _DIFFUSION, first_few(others))
    return cohort("hcp", root, scans, Path(labels).expanduser(), options)


def hcp_scan(subject: Path) -> Scan:
    """Where the files of the scan in a subject's folder are."""
    names = ("data.nii.gz", "bvals", "bvecs", "nodif_brain_mask.nii.gz")
    return Scan(*(subject / _DIFFUSION / name for name in names))
