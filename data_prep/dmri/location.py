"""Where a sample lies in its scan, and the way back there."""

from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from manifoldnorm.errors import UserError

from ..manifest import Manifest

if TYPE_CHECKING:
    from nibabel import Nifti1Image

Box = list[range]
"""A sample's voxels along each RAS axis. That of a region may reach beyond the image."""


class Location(BaseModel):
    """The grid of a scan as its file stores it, and a sample's voxels on that grid.

    Attributes:
        shape: The file's three spatial axes.
        affine: From its voxels to millimetres.
        space: NIfTI's code for what those are measured in, such as 1 for the scanner.
        size: The sample's axes, which point right, forward and up.
        axes: The file's axis that each of them runs along.
        first: The index on that axis of the sample's first voxel.
        steps: How far the index moves from one voxel to the next: the stride, with a sign.

    Examples:
        >>> location = Location(
        ...     shape=(4, 4, 4), affine=np.eye(4).tolist(), space=1,
        ...     size=[2, 2, 2], axes=[0, 1, 2], first=[1, 1, 1], steps=[1, 1, 1],
        ... )
        >>> location.image(np.ones((2, 2, 2))).get_fdata()[:, 1, 1]
        array([0., 1., 1., 0.])
    """

    shape: tuple[int, ...]
    affine: list[list[float]]
    space: int
    size: list[int]
    axes: list[int]
    first: list[int]
    steps: list[int]

    @classmethod
    def of(cls, manifest: Manifest, subject: str) -> Self:
        """That of the sample with this id in a prepared set of scans."""
        for part in manifest.parts:
            if part.name == subject and "location" in part.notes:
                return cls.model_validate(part.notes["location"])
        raise UserError(
            f"the set {manifest.name} does not say where {subject} lies in a scan; if an earlier "
            "release prepared it, run `mnorm prepare-data` again, which fits nothing anew"
        )

    @property
    def sample_affine(self) -> np.ndarray:
        """From the sample's voxels to millimetres, ``(4, 4)``."""
        to_stored = np.diag([0.0, 0, 0, 1])
        to_stored[self.axes, range(3)], to_stored[self.axes, 3] = self.steps, self.first
        return np.array(self.affine) @ to_stored

    def to_scan(self, values: ArrayLike) -> np.ndarray:
        """From ``(*size, ...)`` to ``(*shape, ...)``, with zeros beyond the sample.

        A voxel that the stride skipped gets its nearest neighbour's value.
        """
        nearest = []
        for axis, first, step in zip(self.axes, self.first, self.steps, strict=True):
            along = (np.arange(self.shape[axis]) - first) * np.sign(step)
            nearest.append((along + (abs(step) - 1) // 2) // abs(step))
        return np.moveaxis(take(_shaped(values, self.size), nearest), range(3), self.axes)

    def from_scan(self, volume: ArrayLike) -> np.ndarray:
        """From ``(*shape, ...)`` to ``(*size, ...)``, with zeros beyond the scan."""
        along = zip(self.first, self.steps, self.size, strict=True)
        turned = np.moveaxis(_shaped(volume, self.shape), self.axes, range(3))
        return take(turned, [first + step * np.arange(count) for first, step, count in along])

    def image(self, values: ArrayLike) -> "Nifti1Image":
        """`to_scan` as a float32 image, which lies over the scan in any viewer."""
        from nibabel import Nifti1Image

        image = Nifti1Image(self.to_scan(values).astype(np.float32), np.array(self.affine))
        image.header.set_xyzt_units("mm")
        image.set_sform(image.affine, self.space or "aligned")
        return image


def take(volume: np.ndarray, indices: Box | list[np.ndarray]) -> np.ndarray:
    """The voxels at these indices along the first three axes, and zeros where there are none."""
    along = [np.asarray(axis) for axis in indices]
    found = [(axis >= 0) & (axis < n) for axis, n in zip(along, volume.shape, strict=False)]
    taken = np.zeros((*map(len, along), *volume.shape[3:]), volume.dtype)
    present = [axis[here] for axis, here in zip(along, found, strict=True)]
    taken[np.ix_(*found)] = volume[np.ix_(*present)]
    return taken


def _shaped(values: ArrayLike, shape: tuple[int, ...] | list[int]) -> np.ndarray:
    if np.shape(values)[:3] != tuple(shape):
        raise ValueError(f"expected the spatial shape {tuple(shape)}, got {np.shape(values)}")
    return np.asarray(values)
