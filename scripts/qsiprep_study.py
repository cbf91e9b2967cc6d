"""Writes a simulated study of ageing, as QSIPrep would leave it.

    python scripts/qsiprep_study.py FOLDER [--subjects 100] [--seed 0]

The scans are the phantom's, with one shell. Age follows the angle at which fibres cross in its one
small place. Each subject has a grid of their own, and in FOLDER/masks a region around that place.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np

from manifoldnorm.data_prep.dmri.phantom import spot_mask, write_scan

REACH = 2  # voxels from the place to the region's edge


def write_subject(study: Path, index: int, seed: int) -> str:
    """Writes one subject's files, and returns their row of the table."""
    name, rng = f"sub-{index + 1:03}", np.random.default_rng([seed, index, 1])
    with TemporaryDirectory() as folder:
        scan, angle = write_scan(Path(folder), index, seed, spot_mask().shape, spot=True)
        signal, brain = (np.asarray(nib.load(path).dataobj) for path in (scan.dwi, scan.mask))
        bvals, bvecs = np.loadtxt(scan.bvals), np.loadtxt(scan.bvecs)
    margins = [(before, 0) for before in rng.integers(0, 3, 3)]
    affine = nib.affines.from_matvec(np.diag([-1.25, -1.25, 1.25]), rng.normal([14, 12, -11]))

    def save(path: Path, values: np.ndarray) -> None:
        """From the phantom's LAS to QSIPrep's LPS."""
        path.parent.mkdir(parents=True, exist_ok=True)
        padded = np.pad(values[:, ::-1], margins + [(0, 0)] * (values.ndim - 3))
        nib.save(nib.Nifti1Image(padded, affine), path)

    stem, kept = study / f"derivatives/qsiprep/{name}/dwi/{name}_space-ACPC_desc", bvals < 1500
    save(Path(f"{stem}-preproc_dwi.nii.gz"), signal[..., kept].round().astype(np.int16))
    save(Path(f"{stem}-brain_mask.nii.gz"), brain.astype(np.uint8))
    save(study / f"masks/{name}.nii.gz", spot_mask(REACH).astype(np.uint8))
    np.savetxt(f"{stem}-preproc_dwi.bval", bvals[None, kept], "%d")
    np.savetxt(f"{stem}-preproc_dwi.bvec", bvecs[:, kept] * [[1], [-1], [1]], "%.6f")
    return f"{name}\t{50 + 1.5 * (angle - 67.5) + rng.normal(0, 4):.1f}\tsite{rng.integers(1, 4)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    for name, default in {"subjects": 100, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    rows = [write_subject(given.folder, index, given.seed) for index in range(given.subjects)]
    table = "\n".join(["participant_id\tage\tsite", *rows, ""])
    (given.folder / "participants.tsv").write_text(table)
    about = {"Name": "Simulated", "DatasetType": "derivative", "GeneratedBy": [{"Name": "qsiprep"}]}
    (given.folder / "derivatives/qsiprep/dataset_description.json").write_text(json.dumps(about))


if __name__ == "__main__":
    main()
