"""A cohort of diffusion tensors that FSL, MRtrix or another program has fitted."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from manifoldnorm.errors import UserError

from ..recipe import Recipe
from ..text import first_few
from .bids import mask_beside, participants_table
from .cohort import cohort, subject_folders
from .layouts import file_of, files_by_subject
from .settings import SUBJECT, FittedScan

log = logging.getLogger(__name__)


def dti(
    root: Path,
    labels: Path | None = None,
    pattern: str = "{subject}/**/*tensor.nii*",
    mask: str | None = None,
    **options: Any,
) -> Recipe:
    """A cohort of the subjects with an image of tensors under `root`.

    Args:
        root: The study's folder.
        labels: The subject table; its ``participants.tsv`` by default.
        pattern: Each subject's image, from `root`.
        mask: Each subject's brain mask; by default one that lies beside the image.
        **options: The settings of `Selection` and `Preprocessing`.
    """
    root, pattern = Path(root).expanduser(), Path(pattern).as_posix()
    if SUBJECT not in pattern or Path(pattern).is_absolute():
        raise UserError(
            f"data.pattern={pattern}: give a path from data.root with {SUBJECT} for the id, as "
            f"in {SUBJECT}/dti_tensor.nii.gz"
        )
    folders = subject_folders(root, "*")
    if not (found := files_by_subject(root, pattern)):
        raise UserError(f"data.root={root}: holds no {pattern}; name the images with data.pattern")
    others = [path.name for path in folders if path.name not in found and path.name[0] != "."]
    if others and pattern.startswith(f"{SUBJECT}/"):
        log.warning("Left out for having no %s: %s", pattern, first_few(others))
    scans = {name: partial(_scan, name, images, mask) for name, images in found.items()}
    settings = {"representation": "tensor"} | options
    settings["tensor_format"] = options.get("tensor_format") or "auto"
    return cohort("dti", root, scans, participants_table(root, labels), settings)


def _scan(subject: str, images: list[Path], mask: str | None) -> FittedScan:
    if len(images) > 1:
        names = first_few(list(map(str, images)), 3)
        raise UserError(f"{len(images)} images of tensors ({names}); choose one with data.pattern")
    return FittedScan(images[0], file_of(mask, subject) if mask else mask_beside(images[0]))
