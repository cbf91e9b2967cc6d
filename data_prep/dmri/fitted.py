"""Tensors that another program has fitted: the order, the axes and the unit of their entries."""

import numpy as np

from manifoldnorm.errors import UserError

from .images import Image
from .settings import Preprocessing
from .tensors import Tensors

_ENTRIES = {
    "fsl": ("xx", "xy", "xz", "yy", "yz", "zz"),
    "mrtrix": ("xx", "yy", "zz", "xy", "xz", "yz"),
    "nifti": ("xx", "xy", "yy", "xz", "yz", "zz"),
}
_OWN_AXES = {"fsl": "fsl", "mrtrix": "world"}  # NIfTI's standard names none
_IN_UM2_PER_MS = {"mm2/s": 1e3, "um2/ms": 1.0, "um2/s": 1e-3, "m2/s": 1e9}
_TISSUE = (0.02, 20)  # µm²/ms; from fixed tissue to far beyond free water, and one unit wide
_CHECKED = 4096  # voxels


class FittedTensors(Tensors):
    """Turns an image's six volumes into tensors along its RAS axes, in µm²/ms.

    A voxel is usable if its entries are finite, and not all zero.
    """

    def __init__(self, image: Image, settings: Preprocessing) -> None:
        self._path, self._unit = image.path, settings.unit
        self._format = _format(image, settings)
        if (convention := str(settings.convention)) in ("auto", "unchecked"):
            if self._format not in _OWN_AXES:
                raise UserError(
                    f"{image.path}: NIfTI's order does not tell the tensors' axes; set convention "
                    "to fsl if they were fitted with FSL's bvecs as they are, as by DIPY, or to "
                    "image or world"
                )
            convention = _OWN_AXES[self._format]
        self._turn = image.orient(image.as_fsl(np.eye(3), convention))
        self.notes = {"model": "tensor", "tensor_format": self._format, "convention": convention}

    def check(self, values: np.ndarray) -> None:
        """Refuses the voxels ``(N, 6)`` if their order or their unit is plainly another."""
        values, usable = self._usable(values)
        values = values[usable][:: max(1, usable.sum() // _CHECKED)]
        spectra = {name: np.linalg.eigvalsh(_matrices(values, name)) for name in _ENTRIES}
        definite = {name: spectrum[spectrum[:, 0] > 0] for name, spectrum in spectra.items()}
        ours, best = definite[self._format], max(definite, key=lambda name: len(definite[name]))
        if 2 * len(ours) < len(definite[best]):
            raise UserError(
                f"{self._path}: {len(ours) / len(values):.0%} of its tensors are positive definite "
                f"in the order of {self._format}, and {len(definite[best]) / len(values):.0%} in "
                f"that of {best}; correct tensor_format"
            )
        if not len(ours):
            raise UserError(f"{self._path}: no positive definite tensor in the region; check both")
        size = np.median(ours.mean(axis=1))
        units = [u for u, one in _IN_UM2_PER_MS.items() if _TISSUE[0] <= size * one < _TISSUE[1]]
        if self._unit not in units:
            raise UserError(
                f"{self._path}: a median diffusivity of {size:.2g} {self._unit} is no tissue's; "
                f"set unit to that of the tensors{f', probably {units[0]}' if units else ''}"
            )

    def _usable(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values.astype(np.float64), np.isfinite(values).all(axis=1) & values.any(axis=1)

    def _points(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tensors = _matrices(values * _IN_UM2_PER_MS[self._unit], self._format)
        return self._bounded(self._turn.T @ tensors @ self._turn)


def _format(image: Image, settings: Preprocessing) -> str:
    given = settings.tensor_format
    if image.volumes != 6:
        raise UserError(
            f"{image.path}: {image.volumes} volume{'s' * (image.volumes > 1)}, and tensors have 6; "
            "give the image of dtifit --save_tensor, dwi2tensor or the like"
        )
    if image.holds_matrices and given not in ("auto", "nifti"):
        raise UserError(
            f"{image.path}: its header says that it has NIfTI's order, not that of {given}; set "
            "tensor_format to nifti"
        )
    if not image.holds_matrices and given == "auto":
        raise UserError(
            f"{image.path}: its header does not tell the order of its six volumes; set "
            "tensor_format to fsl (dtifit), mrtrix (dwi2tensor) or nifti (the lower triangle)"
        )
    return "nifti" if image.holds_matrices else str(given)


def _matrices(values: np.ndarray, order: str) -> np.ndarray:
    names = _ENTRIES[order]
    return values[:, [[names.index(min(a + b, b + a)) for b in "xyz"] for a in "xyz"]]
