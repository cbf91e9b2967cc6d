"""Finding the files of one scan, outside any cohort."""

import errno
import os
from pathlib import Path

from ..errors import UserError
from .bids import mask_of, sidecar_of
from .hcp import hcp_scan
from .settings import Scan


def find_scan(
    path: Path, bvals: Path | None = None, bvecs: Path | None = None, mask: Path | None = None
) -> Scan:
    """The scan of an image or an HCP subject's folder, with any files that are not given.

    They are looked for under the names that dcm2niix, HCP and BIDS give them.
    """
    dwi = hcp_scan(path).dwi if path.is_dir() else path
    if path.is_dir() and not dwi.exists():
        raise UserError(f"{path} is neither a prepared set nor an HCP subject: it has no {dwi}")
    if not dwi.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(dwi))
    dwi = dwi.absolute()
    hcp_mask = dwi.with_name("nodif_brain_mask.nii.gz")
    return Scan(
        dwi,
        bvals or _gradients(dwi, "bval"),
        bvecs or _gradients(dwi, "bvec"),
        mask or (hcp_mask if hcp_mask.exists() else mask_of(dwi)),
    )


def _gradients(dwi: Path, kind: str) -> Path:
    stem = dwi.name[: dwi.name.lower().rindex(".nii")]
    for name in (f"{stem}.{kind}", f"{stem}.{kind}s", f"{kind}s", f"{kind}s.txt"):
        if dwi.with_name(name).is_file():
            return dwi.with_name(name)
    for subject in dwi.parents[:3]:
        if subject.name.startswith("sub-"):
            return sidecar_of(dwi, f".{kind}", subject.parent)
    raise UserError(f"{dwi}: no {stem}.{kind} or {kind}s beside it; name the file with --{kind}s")
