"""MATLAB files up to version 7.3: arrays, and FieldTrip's structs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from manifoldnorm.errors import UserError

from ..text import first_few
from .array_epochs import StreamedFile, sliced
from .mne_epochs import from_mne
from .quiet import quietly
from .sources import EVENT, Epochs

_NUMBERS = (
    "double",
    "single",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


class MatlabFile(StreamedFile):
    """The variables of a ``.mat``, as if they were the arrays of a ``.npz``."""

    usual_axes = None  # EEGLAB, FieldTrip and the public sets each have their own

    def __init__(self, path: Path) -> None:
        import h5py
        from scipy.io import whosmat

        self.path = path
        with quietly(path):
            self._is_hdf5 = h5py.is_hdf5(path)
            listed = _hdf5_variables(path) if self._is_hdf5 else whosmat(path)
        self._variables = [name for name, _, _ in listed]
        self._volumes = {
            name: shape for name, shape, kind in listed if len(shape) > 2 and kind in _NUMBERS
        }

    @property
    def has_array(self) -> bool:
        """Whether a variable has three or more axes."""
        return bool(self._volumes)

    @cached_property
    def others(self) -> dict[str, Any]:
        """The values of the other variables."""
        from pymatreader import read_mat

        names = [name for name in self._variables if name not in self._volumes]
        with quietly(self.path):
            read = read_mat(self.path, names, ignore_fields=["previous"]) if names else {}
        return {name: read[name] for name in names if name in read}

    @property
    def names(self) -> list[str]:
        return [*self._volumes, *self._arrays]

    def signals(self) -> str:
        name = next(iter(self._volumes)) if len(self._volumes) == 1 else self.find("X")
        if name not in self._volumes:
            raise UserError(
                f"{self.path} has several arrays of epochs ({first_few([*self._volumes])}): "
                "name the one to use X"
            )
        return name

    def shape(self, name: str) -> tuple[int, ...]:
        return self.header(name)[0]

    def read(self, name: str) -> np.ndarray:
        if name in self._arrays:
            return self._arrays[name]
        from pymatreader import read_mat

        with quietly(self.path):
            return np.reshape(read_mat(self.path, [name])[name], self._volumes[name])

    def blocks(self, name: str, axis: int) -> Iterator[np.ndarray]:
        for block in (
            self._hdf5_blocks(name, axis) if self._is_hdf5 else sliced(self.read(name), axis)
        ):
            if block.dtype.kind not in "iuf":  # which no header says
                raise UserError(f"{self.path}: {name} is complex: give real numbers")
            yield block

    def _hdf5_blocks(self, name: str, axis: int) -> Iterator[np.ndarray]:
        import h5py

        with h5py.File(self.path) as file:
            yield from (block.T for block in sliced(file[name], file[name].ndim - 1 - axis))

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        """Those of `others` that are numbers or texts, or cells of them."""
        arrays = {}
        for name, value in self.others.items():
            with suppress(ValueError):  # cells of unequal lengths
                arrays[name] = np.array(value)
        return {name: array for name, array in arrays.items() if array.dtype.kind in "biufU"}

    def header(self, name: str) -> tuple[tuple[int, ...], np.dtype]:
        if name in self._volumes:
            return self._volumes[name], np.dtype(float)
        return self._arrays[name].shape, self._arrays[name].dtype


def fieldtrip_epochs(file: MatlabFile) -> Epochs:
    """Its one struct of trials. The first column of ``trialinfo`` names their events."""
    import mne

    structs = {
        name: value
        for name, value in file.others.items()
        if isinstance(value, dict) and {"trial", "time", "label"} <= value.keys()
    }
    if len(structs) != 1:
        raise UserError(
            f"{file.path} holds {first_few([*file.others]) or 'nothing'}, and should hold an array "
            "of epochs, channels and time, or one FieldTrip struct of trials"
        )
    [(name, struct)] = structs.items()
    with quietly(file.path):
        times = struct["time"]
        if not isinstance(times, list) or len({len(time) for time in times}) > 1:
            raise UserError(
                f"{file.path}: {name} should have several trials of one length: cut them with "
                "ft_redefinetrial"
            )
        sfreq = float(struct.get("fsample") or 1 / np.diff(times[0]).mean())
        # Without an info, MNE takes each channel that has no position for miscellaneous.
        info = mne.create_info([str(label) for label in struct["label"]], sfreq, "eeg")
        table = np.reshape(struct.get("trialinfo", []), (len(times), -1))
    path = file.path
    epochs = from_mne(str(path), lambda: mne.read_epochs_fieldtrip(path, info, name))
    texts = [[f"{value:.15g}".replace("nan", "") for value in column] for column in table.T]
    columns = {f"trialinfo{number}": column for number, column in enumerate(texts, 1)}
    trials = replace(epochs.trials, columns={}).having(
        columns | ({EVENT: texts[0]} if texts else {})
    )
    return replace(epochs, trials=trials, label_is_numeric=True)


def _hdf5_variables(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    """Each name with its shape and class, as `scipy.io.whosmat` lists those of older files."""
    import h5py

    with h5py.File(path) as file:
        return [
            (name, getattr(item, "shape", ())[::-1], np.bytes_(item.attrs["MATLAB_class"]).decode())
            for name, item in file.items()
            if "MATLAB_class" in item.attrs
        ]
