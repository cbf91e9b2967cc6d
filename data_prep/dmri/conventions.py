"""Which axes a scan's vectors are written along.

FSL's are the image's own, with the first mirrored if they are right-handed. QSIPrep and DIPY
mirror nothing, and MRtrix uses the scanner's RAS axes. A ``bvecs`` file does not say which.
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from manifoldnorm.errors import UserError

from ..text import read_text
from .gradients import (
    MRTRIX_SUFFIX,
    Gradients,
    is_mrtrix_table,
    read_gradients,
    read_mrtrix_vectors,
)
from .settings import Convention, Scan, stem_of

if TYPE_CHECKING:
    from .images import Image

_SAME_TABLE = 5  # degrees on average; motion correction turns vectors by less
_ROUNDING = 1  # degree on average
_QSIPREP_NAME = re.compile(r"sub-.*_space-(?P<space>[^_]+)_(.*_)?desc-preproc_dwi")
_ADVICE = "or name the vectors' convention (fsl, image or world) with the convention setting"


def fsl_gradients(scan: Scan, convention: Convention) -> tuple[Gradients, str | None]:
    """A scan's gradients in FSL's convention.

    Returns:
        The gradients, and the convention that they were written in; `None` if the ``bvecs``
        file holds them as they are.
    """
    written = read_gradients(scan.bvals, scan.bvecs, by_name=convention != "unchecked")
    if is_mrtrix_table(scan.bvecs):
        convention = "world"
    elif convention == "auto":
        convention = _evident_convention(scan, written)
    if convention not in ("fsl", "unchecked"):
        vectors = _image(scan).as_fsl(written.bvecs, convention)
        if not np.array_equal(vectors, written.bvecs):
            return replace(written, bvecs=vectors), convention
    return written, convention if written.reordered else None


def mrtrix_table_of(dwi: Path) -> Path | None:
    """The ``.b`` table beside an image, if it has one."""
    table = dwi.with_name(stem_of(dwi) + MRTRIX_SUFFIX)
    return table if table.is_file() else None


def _evident_convention(scan: Scan, written: Gradients) -> Convention:
    if table := mrtrix_table_of(scan.dwi):
        return _agreeing_with(table, scan, written)
    return "image" if _is_from_qsiprep(scan) else "fsl"


def _agreeing_with(table: Path, scan: Scan, written: Gradients) -> Convention:
    """The convention under which the vectors are those of an MRtrix table."""
    world, image = read_mrtrix_vectors(table), _image(scan)
    if len(world) != len(written.bvecs):
        raise UserError(
            f"{table}: {len(world)} vectors, but {scan.bvecs.name} has {len(written.bvecs)}; "
            f"remove the table if it is not this scan's, {_ADVICE}"
        )
    directed = written.weighted & ~written.traces
    truth = image.as_fsl(world[directed], "world")
    candidates: tuple[Convention, ...] = ("fsl", "image", "world")
    angles = {
        name: _mean_angle(image.as_fsl(written.bvecs[directed], name), truth) for name in candidates
    }
    if (least := min(angles.values())) > _SAME_TABLE:
        raise UserError(
            f"{scan.bvecs} and {table.name} differ by {least:.0f}° or more under any convention; "
            f"remove the wrong one, {_ADVICE}"
        )
    return next(name for name in candidates if angles[name] <= least + _ROUNDING)


def _mean_angle(vectors: np.ndarray, others: np.ndarray) -> float:
    """In degrees, between axes: a gradient and its opposite measure the same."""
    sines = np.linalg.norm(np.cross(vectors, others), axis=1)
    cosines = abs((vectors * others).sum(axis=1))
    return float(np.degrees(np.where(sines + cosines > 0, np.arctan2(sines, cosines), 1)).mean())


def _is_from_qsiprep(scan: Scan) -> bool:
    """Whether an image and its own ``bvecs`` are as QSIPrep leaves them, always along LPS.

    Raises:
        UserError: The names of the files and the data set's description leave it open.
    """
    stem, pipelines = stem_of(scan.dwi), _pipelines(scan.dwi)
    named, described = _QSIPREP_NAME.fullmatch(stem), "qsiprep" in pipelines
    is_native = named and named["space"] in ("ACPC", "T1w")
    if not (described or is_native or (named and not pipelines)) or not _image(scan).is_lps:
        return False
    if described and "desc-preproc" not in stem:
        doubt = "is in a data set that QSIPrep made, but is not named like its scans"
    elif pipelines and not described:
        doubt = "is named like QSIPrep's scans, but dataset_description.json names another tool"
    elif not (described or is_native):
        doubt = "is named like QSIPrep's scans, but no dataset_description.json says what made it"
    elif scan.bvecs.stem != stem:
        doubt = f"looks like QSIPrep's, but its vectors are in {scan.bvecs.name}"
    else:
        return True
    raise UserError(
        f"{scan.dwi} {doubt}: set convention to image if the vectors are as QSIPrep wrote them, "
        "or to fsl if they are FSL's"
    )


def _pipelines(dwi: Path) -> str:
    """What the description of the BIDS derivative around an image says made it, if anything."""
    for folder in dwi.absolute().parents[:4]:
        if (path := folder / "dataset_description.json").is_file():
            try:
                description = dict(json.loads(read_text(path, most_megabytes=2)))
            except (ValueError, TypeError):
                raise UserError(f"{path}: not a JSON object; repair it, {_ADVICE}") from None
            makers = description.get("GeneratedBy") or description.get("PipelineDescription")
            return str(makers or "").lower()
    return ""


def _image(scan: Scan) -> "Image":
    from .images import Image  # most cohorts are listed without loading nibabel

    return Image(scan.dwi)
