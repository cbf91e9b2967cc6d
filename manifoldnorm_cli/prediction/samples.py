"""New samples, made as a run's training samples were."""

import logging
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np

from manifoldnorm.data_prep import PreparedSet, UserError
from manifoldnorm.data_prep.arrays import ArrayFile
from manifoldnorm.data_prep.manifest import MANIFEST
from manifoldnorm.data_prep.spd.covariances import Covariances

from ..training.records import DataRecord

log = logging.getLogger(__name__)

File = str | PathLike[str]
Samples = tuple[list[str], Callable[[np.ndarray], np.ndarray]]


def read_samples(
    source: np.ndarray | File, data: DataRecord, scan_files: dict[str, File | None]
) -> Samples:
    """The samples' names, and a function from indices to a batch in the stored layout."""
    given = {key: Path(file) for key, file in scan_files.items() if file is not None}
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if path and not (path / MANIFEST).exists() and _is_scan(path):
        return _scan(path, data, given)
    if given:
        raise UserError(f"{' and '.join(given)} go only with a scan")
    if path is None:
        return _in_memory(_prepared(np.asarray(source), data))
    if path.is_dir():
        return _prepared_set(PreparedSet(path), data)
    file = ArrayFile(path)
    array = file.read(file.require("X"))
    try:
        samples = _prepared(array, data)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    key = file.find("id", "ids")
    return _in_memory(samples, None if key is None else file.column(key, len(samples)).tolist())


def _in_memory(samples: np.ndarray, ids: list | None = None) -> Samples:
    return [str(name) for name in ids or range(len(samples))], samples.__getitem__


def _is_scan(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith((".nii", ".nii.gz"))


def _scan(path: Path, data: DataRecord, given: dict[str, Path]) -> Samples:
    from manifoldnorm.data_prep.dmri import Preprocessing, preprocess
    from manifoldnorm.data_prep.dmri.single import find_scan

    if "preprocessing" not in data.settings:
        raise UserError(f"{path}: the run was trained on {data.name}, not scans: give a .npz")
    scan = find_scan(path, **given)
    if scan.mask is None:
        log.warning("%s has no mask beside it: if the training scans had one, give --mask", path)
    field, notes = preprocess(scan, Preprocessing.parse(data.settings["preprocessing"]))
    if "order_lowered_from" in notes:
        log.warning("%s has few directions, and gets order %d", path, notes["order"])
    return _in_memory(field[None, None].astype(np.float32), [path.absolute().name])


def _prepared_set(prepared: PreparedSet, data: DataRecord) -> Samples:
    theirs = prepared.manifest
    alike = (theirs.kind, theirs.shape, theirs.dtype) == (
        data.kind,
        data.shape,
        data.dtype or theirs.dtype,
    )
    steps = ("preprocessing", "covariances")
    if not alike or any(theirs.settings.get(key) != data.settings.get(key) for key in steps):
        raise UserError(f"{prepared.folder} was not prepared with the settings of the run's data")
    return theirs.ids, prepared.read


def _prepared(array: np.ndarray, data: DataRecord) -> np.ndarray:
    """An array of samples, or one sample, as a prepared set would store it."""
    maker = Covariances(**data.settings.get("covariances", {"holds": "matrices", "shrinkage": 0}))
    wanted: tuple[int | str, ...] = (
        (*data.shape[:-1], "time") if maker.holds == "signals" else data.shape
    )
    bare = wanted[1:] if wanted[0] == 1 and data.kind != "clips" else wanted
    layouts: list[tuple[int | str, ...]] = [("N", *bare), bare, ("N", *wanted)]
    if not array.size or not any(_fits(array.shape, layout) for layout in layouts):
        what = {"clips": "clips", "spd": maker.holds, "sphere": "unit vectors"}[data.kind]
        raise UserError(
            f"X has shape {array.shape}, and the run was trained on {what} "
            f"({', '.join(map(str, layouts[0]))})"
        )
    if maker.holds == "signals" and array.shape[-1] == array.shape[-2]:
        _refuse_matrices(array)
    array = array[None] if array.ndim == len(bare) else array
    if data.kind == "spd":
        samples = np.concatenate([matrices for matrices, _ in maker.convert(array)])
        return samples.astype(data.dtype or "float32", copy=False)
    if array.dtype.kind not in "iuf":
        raise UserError(f"X holds {array.dtype} values: give real numbers")
    return (_clips if data.kind == "clips" else _directions)(array.reshape(-1, *data.shape))


def _fits(shape: tuple[int, ...], layout: tuple[int | str, ...]) -> bool:
    return len(shape) == len(layout) and all(
        isinstance(wanted, str) or wanted == length
        for wanted, length in zip(layout, shape, strict=True)
    )


def _refuse_matrices(array: np.ndarray) -> None:
    if array.dtype.kind in "iuf" and np.allclose(array, array.mT, atol=0):
        raise UserError("X holds symmetric matrices, and the run was trained on signals")


def _clips(clips: np.ndarray) -> np.ndarray:
    """Pixels from 0 to 255, or as floats from 0 to 1, in bytes."""
    if clips.dtype == np.uint8:
        return clips
    pixels = np.rint(clips * 255 if clips.dtype.kind == "f" and clips.max() <= 1 else clips)
    _require((pixels >= 0) & (pixels <= 255), "has pixels outside 0 to 255: rescale or drop it")
    return pixels.astype(np.uint8)


def _directions(field: np.ndarray) -> np.ndarray:
    _require(
        abs(np.linalg.norm(field, axis=-1) - 1) < 1e-3,
        "holds vectors that are not of unit length: make it with odf_volume, or give the scan",
    )
    return field.astype(np.float32)


def _require(valid: np.ndarray, cause: str) -> None:
    for index in np.flatnonzero(~valid.reshape(len(valid), -1).all(1)):
        raise UserError(f"sample {index} {cause}")
