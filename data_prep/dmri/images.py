"""NIfTI images, seen along their closest RAS axes and read one volume at a time."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from manifoldnorm.errors import UserError

from .location import Box, Location

_MOST_VOXELS = 512**3  # in one volume; HCP has 145 × 174 × 145
_BLOCK = 1 << 20  # bytes; gzip files inflate into a copy first, which should stay in the cache
_GRID_TOLERANCE = 0.01  # mm
_DAMAGE: tuple[type[Exception], ...] = (
    OSError,
    EOFError,
    zlib.error,
    cast(type[Exception], isal_zlib.error),
    ImageFileError,
    HeaderDataError,
)


class Image:
    """A `.nii` or `.nii.gz` file. Opening it reads only the header.

    Attributes:
        path: The file.
        volumes: How many 3-D volumes it holds.
        shape: One volume's shape along the RAS axes.
        affine: From voxels along those axes to millimetres.
        is_lps: Whether it is stored along the left, posterior and superior axes.
        holds_matrices: Whether its header has the symmetric-matrix intent.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.name.lower().endswith((".nii", ".nii.gz")):
            remedy = "; convert it with mrconvert" * (".mif" in path.suffixes)
            raise UserError(f"{path}: not a .nii or .nii.gz file{remedy}")
        with self._naming_the_file():
            image = nib.load(path)
        # NIfTI keeps the fourth axis for time, and puts a matrix's entries on the fifth.
        laid_out = isinstance(image, nib.Nifti1Image) and (
            image.ndim in (3, 4) or image.shape[3:] == (1, 6)
        )
        if not isinstance(image, nib.Nifti1Image) or not laid_out or 0 in image.shape:
            raise UserError(f"{path}: not a 3-D or 4-D NIfTI image")
        self.holds_matrices = image.header.get_intent()[0] == "symmetric matrix"
        self._space = int(image.header["sform_code"] or image.header["qform_code"])
        self._data = cast(ArrayProxy, image.dataobj)
        self._stored = image.shape[:3]
        if prod(self._stored) > _MOST_VOXELS:
            raise UserError(f"{path}: {dimensions(self._stored)} voxels, above the limit of 512³")
        if self._data.dtype.kind not in "iuf":
            raise UserError(f"{path}: holds {self._data.dtype} values, not real numbers")
        determinant = np.linalg.det(np.nan_to_num(image.affine[:3, :3]))
        if determinant == 0 or not np.isfinite(image.affine).all():
            raise UserError(f"{path}: its affine is singular, so its orientation is unknown")
        # FSL's frame is always left-handed: it mirrors the first axis of a right-handed image.
        self._fsl_mirror = np.array([-np.sign(determinant), 1, 1])
        self._stored_affine = image.affine
        orientation = nib.io_orientation(image.affine)
        self.is_lps = nib.orientations.ornt2axcodes(orientation) == ("L", "P", "S")
        self._axes = np.argsort(orientation[:, 0])  # the stored axis along R, A and S
        self._signs = orientation[self._axes, 1]
        self.volumes = prod(image.shape[3:])
        self.shape = tuple(self._stored[axis] for axis in self._axes)
        self.affine = image.affine @ nib.orientations.inv_ornt_aff(orientation, self._stored)

    def orient(self, bvecs: np.ndarray) -> np.ndarray:
        """Turns FSL-style vectors, ``(V, 3)``, to the RAS axes."""
        return (bvecs * self._fsl_mirror)[:, self._axes] * self._signs + 0.0  # no negative zeros

    def as_fsl(self, bvecs: np.ndarray, convention: str) -> np.ndarray:
        """Vectors in the convention ``"fsl"``, ``"image"`` or ``"world"``, in FSL's."""
        if convention == "world":
            left, _, right = np.linalg.svd(self._stored_affine[:3, :3])  # less any shear
            bvecs = bvecs @ left @ right
        return bvecs if convention == "fsl" else bvecs * self._fsl_mirror

    def location(self, box: Box) -> Location:
        """Where a sample that is cut from `box` lies in the file."""
        starts = np.array([axis.start for axis in box])
        return Location(
            shape=self._stored,
            affine=self._stored_affine.tolist(),
            space=self._space,
            size=list(map(len, box)),
            axes=self._axes.tolist(),
            first=self._as_stored(starts).tolist(),
            steps=(self._signs * box[0].step).tolist(),
        )

    def volume(self) -> np.ndarray:
        """The values of a mask or an atlas, along the RAS axes."""
        if self.volumes != 1:
            raise UserError(f"{self.path}: a mask has one volume, and this has {self.volumes}")
        (volume,) = self._each_volume()
        if (self._data.slope, self._data.inter) != (1, 0):
            volume = volume * self._data.slope + self._data.inter
        turned = volume.reshape(self._stored, order="F").transpose(self._axes)
        return np.flip(turned, tuple(np.flatnonzero(self._signs < 0)))

    def check_grid(self, other: "Image") -> None:
        """Refuses a mask or an atlas whose voxels are not those of `other`."""
        if self.shape != other.shape:
            cause = f"{dimensions(self.shape)} voxels against {dimensions(other.shape)}"
        elif not np.allclose(self.affine, other.affine, rtol=0, atol=_GRID_TOLERANCE):
            cause = "their affines differ"
        else:
            return
        raise UserError(
            f"{self.path}: on another grid than {other.path.name} ({cause}); register it to that "
            "scan if need be, and resample it to its grid by nearest neighbour"
        )

    def read(self, voxels: np.ndarray) -> np.ndarray:
        """The values at `voxels`, ``(N, 3)`` RAS indices, in every volume: ``(N, V)``."""
        offsets = self._as_stored(voxels) @ np.cumprod([1, *self._stored[:2]])[self._axes]
        slope, intercept = self._data.slope, self._data.inter
        scaled = (slope, intercept) != (1, 0)
        exact = np.result_type(self._data.dtype, np.float64 if scaled else np.float32)
        values = np.empty((len(voxels), self.volumes), exact, order="F")
        for index, volume in enumerate(self._each_volume()):
            values[:, index] = volume[offsets]
        if scaled:
            values *= slope
            values += intercept
        return values

    def _as_stored(self, voxels: np.ndarray) -> np.ndarray:
        """RAS indices, each counted from the end of its axis where the file begins."""
        return np.where(self._signs > 0, voxels, np.subtract(self.shape, 1) - voxels)

    def _each_volume(self) -> Iterator[np.ndarray]:
        volume = np.empty(prod(self._stored), self._data.dtype)
        raw = volume.view(np.uint8).data
        blocks = [raw[start : start + _BLOCK] for start in range(0, len(raw), _BLOCK)]
        opener = igzip.open if self.path.suffix.lower() == ".gz" else open
        with self._naming_the_file(), opener(self.path, "rb") as file:
            file.seek(self._data.offset)
            for index in range(self.volumes):
                if sum(map(file.readinto, blocks)) != volume.nbytes:
                    raise EOFError(f"it ends after {index} of {self.volumes} volumes")
                yield volume
            while file.read(_BLOCK):  # gzip compares its checksum only at the end
                pass

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise UserError(f"{self.path}: No such file or directory") from None
        except (PermissionError, IsADirectoryError) as error:
            raise UserError(f"{self.path}: {error.strerror}") from None
        except _DAMAGE as error:
            raise UserError(f"{self.path}: truncated or corrupt ({error})") from None


def read_mask(path: Path, image: Image) -> np.ndarray:
    """Which voxels of `image` are inside the mask at `path`, which must lie on its grid."""
    mask = Image(path)
    mask.check_grid(image)
    return mask.volume() > 0


def dimensions(shape: Sequence[int]) -> str:
    """A shape as it is written in messages."""
    return " × ".join(map(str, shape))
