"""New scans for a trained model, outside any cohort."""

import errno
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from manifoldnorm.errors import UserError

from ..manifest import Manifest
from .bids import mask_beside, sidecar_of
from .conventions import fsl_gradients, mrtrix_table_of
from .gradients import is_mrtrix_table
from .hcp import hcp_scan
from .images import Image
from .layouts import file_of, with_region
from .regions import checksum, read_region
from .remarks import remarks
from .settings import BRAIN, FITTED_KEYS, SUBJECT, AnyScan, FittedScan, Preprocessing, Scan, stem_of
from .volume import preprocess

log = logging.getLogger(__name__)

_FILES = ("bvals", "bvecs", "mask")


def read_scan(path: Path, stored: dict[str, Any], **given: Any) -> np.ndarray:
    """A scan's field, made as a run's samples were. `open_new` has the arguments."""
    scan, settings = open_new(path, stored, **given)
    if scan.mask is None:
        log.warning("%s has no mask beside it: if the training scans had one, give --mask", path)
    field, notes = preprocess(scan, settings)
    for remark in remarks({str(path): notes}):
        log.warning("%s", remark)
    if isinstance(scan, Scan) and settings.convention == "unchecked" and "convention" not in notes:
        with suppress(UserError):
            if fsl_gradients(scan, "auto")[1]:
                log.warning(
                    "%s is read as the run's own scans were, which misplaces its fibres: give "
                    "--convention auto if those had FSL's bvecs, and otherwise train again",
                    scan.bvecs,
                )
    return field


def open_new(path: Path, stored: dict[str, Any], **given: Any) -> tuple[AnyScan, Preprocessing]:
    """The arguments of `preprocess` for a new scan.

    Args:
        path: An image or an HCP subject's folder.
        stored: The run's ``settings["preprocessing"]``.
        **given: The files of `find_scan`, and this scan's ``region``, ``convention``,
            ``tensor_format`` and ``unit`` where they are not the run's.
    """
    files = {key: Path(given.pop(key)).expanduser() for key in _FILES if key in given}
    scan, run = find_scan(path, **files), Preprocessing.stored(stored)
    region = _region(run, given.pop("region", None))
    if isinstance(scan, FittedScan):
        if run.representation != "tensor":
            raise UserError(f"{path}: holds tensors, and the run needs a scan to fit ODFs to")
        # The run's axes are those of its own format, and say nothing about another's.
        own = "nifti" if Image(scan.image).holds_matrices else run.tensor_format or "auto"
        given.setdefault("tensor_format", own)
        is_alike = given["tensor_format"] == (run.tensor_format or "").replace("auto", "nifti")
        given = {"shell": None} | ({} if is_alike else {"convention": "auto"}) | given
    elif keys := given.keys() - {"convention"}:
        raise UserError(f"{path}: holds no fitted tensors, so it takes no {min(keys)}")
    elif run.tensor_format:
        given = {"convention": "auto", "tensor_format": None} | given
    if isinstance(scan, FittedScan) != bool(run.tensor_format):
        log.warning("%s: its tensors and the run's are fitted by different programs", path)
    return with_region(scan, region), Preprocessing.parse(run.model_dump() | given)


def _region(run: Preprocessing, given: str | Path | None) -> str | None:
    """The setting that names a new scan's region."""
    if run.region is None and given is not None:
        raise UserError("the run was trained on the central cube, so it takes no region")
    if given is not None:
        return str(given)
    if run.region in (None, BRAIN):
        return run.region
    if not run.region_checksum:
        raise UserError(f"each training scan had its own region ({run.region}): give --region")
    try:
        found = read_region(Image(file_of(str(run.region), SUBJECT)), run.region_labels)
    except UserError as error:
        raise UserError(f"the run's region, {error}: give it with --region") from None
    if checksum(found) != run.region_checksum:
        raise UserError(f"{run.region} has changed since training: give the run's with --region")
    return run.region


def prepared_alike(stored: dict[str, Any], manifest: Manifest) -> bool:
    """Whether a set's scans were prepared as those of a run with the `stored` preprocessing."""
    if "preprocessing" not in manifest.settings:
        return False
    ours, theirs = map(Preprocessing.stored, (stored, manifest.settings["preprocessing"]))
    if _meaning(ours) != _meaning(theirs):
        return False
    if ours.convention == "unchecked":
        return not any("convention" in part.notes for part in manifest.parts)
    return theirs.convention != "unchecked"


def _meaning(settings: Preprocessing) -> dict[str, Any]:
    """All but where the files were, and how they were written."""
    return settings.model_dump(exclude={"convention", *FITTED_KEYS}) | {
        "region": settings.region and settings.region == BRAIN,
        "is_fitted": bool(settings.tensor_format),
    }


def find_scan(
    path: Path, bvals: Path | None = None, bvecs: Path | None = None, mask: Path | None = None
) -> AnyScan:
    """The scan of an image or an HCP subject's folder, with any files that are not given.

    They are looked for under the names that dcm2niix, HCP and BIDS give them. Six volumes are too
    few to fit a tensor to, so they are one.
    """
    dwi = hcp_scan(path).dwi if path.is_dir() else path
    if path.is_dir() and not dwi.exists():
        raise UserError(
            f"{path} is neither a prepared set nor an HCP subject, as it has no {dwi}: give one "
            "scan's .nii or .nii.gz"
        )
    if not dwi.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(dwi))
    dwi = dwi.absolute()
    mask = mask or mask_beside(dwi)
    if not (bvals or bvecs) and Image(dwi).volumes == 6:
        return FittedScan(dwi, mask)
    table = next((file for file in (bvals, bvecs) if file and is_mrtrix_table(file)), None)
    return Scan(
        dwi,
        bvals or table or _gradients(dwi, "bval"),
        bvecs or table or _gradients(dwi, "bvec"),
        mask,
    )


def _gradients(dwi: Path, kind: str) -> Path:
    stem = stem_of(dwi)
    for name in (f"{stem}.{kind}", f"{stem}.{kind}s", f"{kind}s", f"{kind}s.txt"):
        if dwi.with_name(name).is_file():
            return dwi.with_name(name)
    for subject in dwi.parents[:3]:
        if subject.name.startswith("sub-"):
            return sidecar_of(dwi, f".{kind}", subject.parent)
    if table := mrtrix_table_of(dwi):
        return table
    raise UserError(f"{dwi}: no {stem}.{kind} or {kind}s beside it; name the file with --{kind}s")
