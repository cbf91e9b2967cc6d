"""New samples, made as a run's training samples were."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np
import torch

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.annotations import name_unused
from manifoldnorm.data_prep.arrays import ArrayFile
from manifoldnorm.data_prep.channels import channel_key, channel_names
from manifoldnorm.data_prep.columns import canonical_name
from manifoldnorm.data_prep.eeg import read_new_files
from manifoldnorm.data_prep.manifest import MANIFEST
from manifoldnorm.errors import UserError
from manifoldnorm.fitting.arrays import as_stored, channel_order
from manifoldnorm.fitting.domains import USUAL
from manifoldnorm.fitting.record import Layout, ModelRecord

File = str | PathLike[str]
Source = np.ndarray | torch.Tensor | File

_SCAN_KEYS = ("bvals", "bvecs", "mask", "region", "convention", "tensor_format", "unit")


class Reading(TypedDict, total=False):
    """How to read new samples.

    Attributes:
        bvals: A scan's b-values, like `bvecs` and `mask` if they are not beside it.
        region: A scan's own mask or atlas, for a run that was trained on a region.
        convention: The axes of a scan's vectors or tensors, if they are not the run's.
        tensor_format: The order of fitted tensors' entries, like their `unit` if not the run's.
        ch_names: An array's channels, to match them to the run's in any order.
        sfreq: An array's rate in Hz, if it is not the run's.
        events: Those to cut recordings at, if not the run's. None at all asks for windows.
        pattern: Chooses among a folder's recordings, and names the parts of their paths.
    """

    bvals: File | None
    bvecs: File | None
    mask: File | None
    region: File | None
    convention: str | None
    tensor_format: str | None
    unit: str | None
    ch_names: Sequence[str] | None
    sfreq: float | None
    events: Sequence[str] | None
    pattern: str | None


@dataclass(frozen=True)
class NewSamples:
    """Samples with their names and columns.

    Attributes:
        read: From indices to those samples, as a prepared set stores them.
    """

    ids: Sequence[object]
    read: Callable[[np.ndarray], np.ndarray]
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, array: np.ndarray, ids: Sequence[object] | None = None) -> Self:
        """From memory. Without `ids` they are known by their positions."""
        return cls(ids or range(len(array)), array.__getitem__)


def read_samples(source: Source, record: ModelRecord, options: Reading) -> NewSamples:
    """Reads an array, a file or a folder."""
    data = record.dataset
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}

    def only(what: str, *keys: str) -> None:
        if others := [key for key in given if key not in keys]:
            raise UserError(f"{' and '.join(others)} cannot go with {what}")

    is_array = not isinstance(source, str | PathLike) or Path(source).suffix in (".npy", ".npz")
    if is_array and data.settings.get("preprocessing", {}).get("region"):
        raise UserError("the run was trained on a region of scans: give a scan or a prepared set")
    if not isinstance(source, str | PathLike):
        only("an array", "ch_names", *["sfreq"] * (data.kind == "signals"))
        array = source.numpy(force=True) if isinstance(source, torch.Tensor) else np.asarray(source)
        return NewSamples.of(as_stored([array], data, given.get("ch_names"), given.get("sfreq")))
    path = Path(source).expanduser()
    if (path / MANIFEST).exists():
        only("a prepared set")
        return _prepared_set(PreparedSet(path), data)
    if data.kind == "signals" and (path.suffix != ".npy") and not data.settings.get("rate_assumed"):
        only("files of signals", "events", "pattern")
        ids, columns, signals = read_new_files(path, data.settings, **given)
        return NewSamples(ids, signals.__getitem__, columns)
    if _is_scan(path) and data.kind != "signals":
        only("a scan", *_SCAN_KEYS)
        return _scan(path, data, given)
    only("a file of arrays", "ch_names")
    return _array_file(path, data, given.get("ch_names"), record.settings.get("data.domain", ()))


def _array_file(
    path: Path, data: Layout, channels: Sequence[str] | None, domain: Sequence[str]
) -> NewSamples:
    file = ArrayFile(path)
    array = file.read(file.require("X"))
    key, names_key = file.find("id", "ids"), None
    if channels is None:
        names_key = channel_key(file, array.shape, strict=bool(data.settings.get("channels")))
        channels = channel_names(file, names_key)
    try:
        samples = as_stored([array], data, channels)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    wanted = [name for name in file.names if domain and canonical_name(name) in {*domain, *USUAL}]
    columns = {canonical_name(name): _column(file, name, len(samples)) for name in wanted}
    name_unused(file, [file.find("X"), key, names_key, *wanted])
    ids = None if key is None else file.column(key, len(samples)).tolist()
    return replace(NewSamples.of(samples, ids), columns=columns)


def _column(file: ArrayFile, name: str, count: int) -> list[str]:
    """A single value stands for the whole file."""
    values = file.column(name, 1 if file.size(name) == 1 else count)
    return [str(value) for value in np.broadcast_to(values, count).tolist()]


def _is_scan(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith((".nii", ".nii.gz", ".mif", ".mif.gz"))


def _scan(path: Path, data: Layout, given: dict[str, Any]) -> NewSamples:
    from manifoldnorm.data_prep.dmri.single import read_scan

    if "preprocessing" not in data.settings:
        raise UserError(f"{path}: the run was trained on {data.name}, not scans: give a .npz")
    volume = read_scan(path, data.settings["preprocessing"], **given)
    return NewSamples.of(volume[None, None].astype(np.float32), [path.absolute().name])


def _prepared_set(prepared: PreparedSet, data: Layout) -> NewSamples:
    theirs = prepared.manifest
    alike = (theirs.kind, theirs.shape, theirs.dtype, theirs.settings.get("covariances")) == (
        data.kind,
        data.shape,
        data.dtype or theirs.dtype,
        data.settings.get("covariances"),
    )
    if data.kind == "signals":
        alike = alike and _timing(theirs.settings) == _timing(data.settings)
    if "preprocessing" in data.settings:
        from manifoldnorm.data_prep.dmri.single import prepared_alike

        alike &= prepared_alike(data.settings["preprocessing"], theirs)
    else:
        alike &= "preprocessing" not in theirs.settings
    if not alike:
        remedy = ""
        if "preprocessing" in data.settings and theirs.shape[1:4] != data.shape[1:4]:
            remedy = f", such as data.size=[{','.join(map(str, data.shape[1:4]))}]"
        raise UserError(
            f"{prepared.folder} was not prepared with the settings of the run's data{remedy}"
        )
    channels = theirs.settings.get("channels")
    if (order := channel_order(channels, data)) is None:
        return NewSamples(theirs.ids, prepared.read, theirs.columns)

    def reordered(indices: np.ndarray) -> np.ndarray:
        rows = prepared.read(indices)[..., order, :]
        return rows if data.kind == "signals" else rows[..., order]

    return NewSamples(theirs.ids, reordered, theirs.columns)


def _timing(settings: Mapping[str, Any]) -> list[object]:
    return [settings["signals"][key] for key in ("sfreq", "tmin", "band")]
