"""One scan to one field of ODFs or tensors."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from manifoldnorm.errors import UserError

from .layouts import with_region
from .remarks import remarks
from .settings import AnyScan, Convention, FittedScan, Preprocessing, Scan, TensorFormat, Unit

File = str | PathLike[str]
Size = int | tuple[int, int, int] | Literal["auto"] | None
Labels = int | Sequence[int]


def odf_volume(
    dwi: File,
    bvals: File,
    bvecs: File,
    *,
    mask: File | None = None,
    region: File | None = None,
    region_labels: Labels = (),
    size: Size = "auto",
    stride: int = 1,
    model: Literal["auto", "shore", "csa"] = "auto",
    order: int | None = None,
    shell: float | None = None,
    sphere: Literal["symmetric362", "hemisphere"] = "symmetric362",
    convention: Convention = "auto",
) -> np.ndarray:
    """The square-root ODFs of a scan's central cube or its `region`, as points on S^361.

    The image is first turned to its closest RAS orientation, and the directions follow those
    axes. Voxels outside the mask or without a usable signal get the uniform point; a warning
    counts the latter, and others tell of a lowered order, a trace volume and a mask that the
    cube cuts. With a `region`, they and all voxels outside it get zeros. `Preprocessing` has the
    settings.

    Returns:
        ``(X, Y, Z, 362)`` float32 unit vectors.

    Raises:
        UserError: A file or a setting is unusable. The message names it and the cause.

    Examples:
        >>> folder = write_phantom(Path("scans"), per_class=1, size=2).parent / "phantom00000/T1w"
        >>> files = [folder / "Diffusion" / name for name in ("data.nii.gz", "bvals", "bvecs")]
        >>> odf_volume(*files, size=2).shape
        (2, 2, 2, 362)
    """
    odf = {"model": model, "order": order, "sphere": sphere, "convention": convention}
    cut = {"region": region, "region_labels": region_labels, "size": size, "stride": stride}
    return _volume(
        Scan(Path(dwi), Path(bvals), Path(bvecs), _path(mask)), shell=shell, **cut, **odf
    )


def tensor_volume(
    dwi: File,
    bvals: File,
    bvecs: File,
    *,
    mask: File | None = None,
    region: File | None = None,
    region_labels: Labels = (),
    size: Size = "auto",
    stride: int = 1,
    shell: float | None = None,
    convention: Convention = "auto",
) -> np.ndarray:
    """Like `odf_volume`, with diffusion tensors in µm²/ms and the identity for empty voxels.

    Returns:
        ``(X, Y, Z, 3, 3)`` float32 positive definite matrices.

    Examples:
        >>> folder = write_phantom(Path("scans"), per_class=1, size=2).parent / "phantom00000/T1w"
        >>> files = [folder / "Diffusion" / name for name in ("data.nii.gz", "bvals", "bvecs")]
        >>> tensor_volume(*files, size=None).shape
        (4, 4, 4, 3, 3)
    """
    cut = {"region": region, "region_labels": region_labels, "size": size, "stride": stride}
    scan = Scan(Path(dwi), Path(bvals), Path(bvecs), _path(mask))
    return _volume(scan, representation="tensor", shell=shell, convention=convention, **cut)


def fitted_volume(
    tensors: File,
    tensor_format: TensorFormat = "auto",
    *,
    convention: Convention = "auto",
    unit: Unit = "mm2/s",
    mask: File | None = None,
    region: File | None = None,
    region_labels: Labels = (),
    size: Size = "auto",
    stride: int = 1,
) -> np.ndarray:
    """Like `tensor_volume`, from an image of tensors that another program has fitted.

    Examples:
        >>> import nibabel
        >>> entries = np.tile([2e-3, 1e-3, 1e-3, 0, 0, 0], (4, 4, 4, 1))  # xx, yy, zz, xy, xz, yz
        >>> nibabel.Nifti1Image(entries, np.eye(4)).to_filename("dt.nii.gz")
        >>> fitted_volume("dt.nii.gz", "mrtrix", size=None)[0, 0, 0].diagonal()
        array([2., 1., 1.], dtype=float32)
    """
    cut = {"region": region, "region_labels": region_labels, "size": size, "stride": stride}
    stored = {"tensor_format": tensor_format, "convention": convention, "unit": unit}
    return _volume(FittedScan(Path(tensors), _path(mask)), representation="tensor", **stored, **cut)


def preprocess(
    scan: AnyScan, settings: Preprocessing, picture: Path | None = None
) -> tuple[np.ndarray, dict[str, Any]]:
    """Makes a scan's field, in one pass over its image.

    Args:
        scan: The files.
        settings: What to make of them.
        picture: Where to save a PNG of the FA map, the region and its ODFs.

    Returns:
        The field, ``(X, Y, Z, *point)``, and notes on the model used, the voxels fitted and their
        `Location`.

    Examples:
        >>> folder = write_phantom(Path("scans"), per_class=1, size=2).parent / "phantom00000/T1w"
        >>> files = [folder / "Diffusion" / name for name in ("data.nii.gz", "bvals", "bvecs")]
        >>> field, notes = preprocess(Scan(*files), Preprocessing(representation="tensor", size=2))
        >>> field.shape, Location(**notes["location"]).first
        ((2, 2, 2, 3, 3), [2, 1, 1])
    """
    # DIPY and nibabel take a second to load, which listing a cohort should not pay.
    from .images import read_mask
    from .reading import open_scan
    from .regions import Cut, cut_of
    from .tensors import anisotropy

    opened = open_scan(scan, settings)
    image, fit = opened.image, opened.fit
    brain = read_mask(scan.mask, image) if scan.mask else None
    cut = cut_of(scan, image, brain, settings)
    shown = int(cut.inside.sum(axis=(0, 1)).argmax()) if scan.region else len(cut.box[2]) // 2
    height = cut.box[2][shown]
    plane = Cut(
        [range(image.shape[0]), range(image.shape[1]), range(height, height + 1)],
        np.ones((*image.shape[:2], 1), bool) if brain is None else brain[:, :, height, None],
        {},
    )
    voxels, count = cut.voxels, int(cut.inside.sum())
    values = image.read(np.concatenate([voxels, plane.voxels]) if picture else voxels)
    values = values[:, opened.volumes]
    opened.check(values[:count])
    field, unusable = fit(values[:count], cut.inside, leave_out=scan.region is not None)
    if unusable == count:
        raise UserError(f"{scan.image}: no voxel of the region has a usable signal")
    notes = fit.notes | {
        "voxel_mm": np.linalg.norm(image.affine[:3, :3], axis=0).round(2).tolist(),
        "brain_voxels": count,
        "unusable_voxels": unusable,
        **cut.notes,
        "location": image.location(cut.box).model_dump(mode="json"),
    }
    if picture:
        from .picture import save_picture

        tensors, _ = opened.tensor_fit()(values[count:], plane.inside[:, :, 0])
        save_picture(picture, anisotropy(tensors), cut.box, field[:, :, shown], fit, notes)
    return field, notes


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _volume(scan: AnyScan, **options: Any) -> np.ndarray:
    settings = Preprocessing.parse(options)
    # The products are too small to gain from threads, which wait for each other on a busy machine.
    with threadpool_limits(1):
        field, notes = preprocess(with_region(scan, settings.region), settings)
    for remark in remarks({str(scan.image): notes}):
        warnings.warn(remark, stacklevel=3)
    if notes["unusable_voxels"]:
        warnings.warn(
            f"{scan.image}: {notes['unusable_voxels']} of {notes['brain_voxels']} voxels have no "
            f"usable signal and were {'left out' if settings.region else 'made isotropic'}",
            stacklevel=3,
        )
    return field
