"""Epochs as one array, beside arrays of their labels, their channels' names and their rate."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from math import prod
from typing import Any

import numpy as np

from manifoldnorm.errors import UserError

from ..annotations import class_names, read_columns, warn_of_unused
from ..arrays import ArrayFile, read_header
from ..channels import CHANNEL_KEYS, channel_key, channel_names
from ..columns import GROUPINGS, canonical_name
from ..text import first_few
from .options import AXES
from .sources import Channels, Epochs, Trials, block_slices

LABEL = "y"
ID = "id"

_LABEL_KEYS = (LABEL, "labels", "label")
_RATE_KEYS = ("sfreq", "fs", "srate", "fsample", "sampling_rate", "sample_rate")


class StreamedFile(ArrayFile):
    """A NumPy file whose largest array need not fit in memory.

    Attributes:
        usual_axes: The order that is taken wherever the lengths allow it.
    """

    usual_axes: tuple[str, ...] | None = AXES

    def signals(self) -> str:
        """The name of the array of epochs."""
        return self.require("X")

    def dtype(self, name: str) -> np.dtype:
        """An array's type, from its header alone."""
        return self.header(name)[1]

    def blocks(self, name: str, axis: int) -> Iterator[np.ndarray]:
        """Consecutive slices of an array along `axis`."""
        with self.open(name) as file:
            shape, is_fortran, dtype = read_header(file)
            if axis != (len(shape) - 1 if is_fortran else 0):  # each epoch is spread over the file
                yield from sliced(self.read(name), axis)
                return
            others = (shape[::-1] if is_fortran else shape)[1:]
            for some in block_slices(shape[axis], prod(others)):
                data = file.read((some.stop - some.start) * prod(others) * dtype.itemsize)
                block = np.frombuffer(data, dtype).reshape(-1, *others)
                yield block.T if is_fortran else block


def sliced(array: np.ndarray, axis: int) -> Iterator[np.ndarray]:
    """Consecutive slices along `axis` of anything that is indexed like an array."""
    count = array.shape[axis]
    for some in block_slices(count, array.size // count):
        yield array[(slice(None),) * axis + (some,)]


def array_epochs(file: StreamedFile, axes: Sequence[str] | None, labelled: bool) -> Epochs:
    """Reads all but the array of epochs itself."""
    name = file.signals()
    shape = file.shape(name)
    if len(shape) != len(AXES) or 0 in shape or file.dtype(name).kind not in "iuf":
        raise UserError(
            f"{file.path}: {name} is {file.dtype(name)} of shape {shape}: give real numbers of "
            "shape (epochs, channels, time), or matrices to data=spd"
        )
    label_key, names_key = file.find(*_LABEL_KEYS), file.find(*CHANNEL_KEYS)
    if names_key and file.size(names_key) == 1 not in shape:
        names_key = None  # the number of channels
    axes = _find_axes(file, name, {"epochs": label_key, "channels": names_key}, axes)
    order = [axes.index(axis) for axis in AXES]
    count, rows, length = (shape[axis] for axis in order)

    names_key = channel_key(file, (count, rows, length))
    rate_key, id_key = file.find(*_RATE_KEYS), file.find("id", "ids")
    used = {
        name,
        label_key,
        names_key,
        rate_key,
        id_key,
        file.find("tmin"),
        file.find("class_names"),
    }
    columns = _columns(file, [other for other in file.names if other not in used], count)
    wanted = tuple(columns)
    if id_key:
        columns[ID] = file.column(id_key, count)
    if label_key and labelled:
        columns[LABEL] = _labels(file, label_key, count)
    sfreq, names = _number(file, rate_key), channel_names(file, names_key)
    if sfreq is not None and sfreq <= 0:
        raise UserError(f"{file.path}: {rate_key} is {sfreq:g}: give the sampling rate in Hz")
    return Epochs(
        name=str(file.path),
        channels=Channels(rows, None if names is None else tuple(names)),
        sfreq=sfreq,
        length=length,
        tmin=_number(file, file.find("tmin")),
        trials=Trials.numbered(count, columns),
        blocks=lambda: (block.transpose(order) for block in file.blocks(name, order[0])),
        label=LABEL,
        label_is_numeric=LABEL in columns and columns[LABEL].dtype.kind in "iuf",
        wanted=wanted,
        axes=axes,
    )


def _find_axes(
    file: StreamedFile, name: str, keys: dict[str, str | None], given: Sequence[str] | None
) -> tuple[str, ...]:
    """The one order in which the array is as long as its labels and its channels' names."""
    shape = file.shape(name)
    lengths = {axis: file.size(key) for axis, key in keys.items() if key}
    orders = [
        axes
        for axes in ([tuple(given)] if given else permutations(AXES))
        if all(shape[axes.index(axis)] == length for axis, length in lengths.items())
    ]
    if file.usual_axes in orders and (shape[1] < shape[2] or "channels" in lengths):
        return AXES
    if len(orders) == 1:
        return orders[0]
    found = f"{file.path}: {name} has shape {shape}"
    if not orders:
        counts = " and ".join(
            f"{keys[axis]} has {length} values" for axis, length in lengths.items()
        )
        order = f" as {', '.join(given)}" if given else ""
        raise UserError(
            f"{found}{order}, but {counts}: give one for each of the {' and '.join(lengths)}"
        )
    choices = first_few([f"data.axes=[{','.join(axes)}]" for axes in orders], 2)
    raise UserError(f"{found}, and nothing tells its axes apart: set one of {choices}")


def _columns(file: ArrayFile, names: list[str], count: int) -> dict[str, Any]:
    """The arrays of one value for each epoch. One subject or session may stand for them all."""
    columns, others = read_columns(file, names, count)
    unused = []
    for name in others:
        known = canonical_name(name)
        if known in GROUPINGS and known not in columns and file.size(name) == 1:
            columns[known] = file.column(name, 1, gaps=True).repeat(count)
        else:
            unused.append(name)
    warn_of_unused(file, unused)
    return columns


def _labels(file: ArrayFile, key: str, count: int) -> np.ndarray:
    values = file.column(key, count)
    classes, labels = np.unique(values, return_inverse=True)
    names = class_names(file, classes)
    return values if names is None else np.array(names)[labels]


def _number(file: ArrayFile, key: str | None) -> float | None:
    if key is None:
        return None
    values = np.unique(file.read(key))
    if len(values) != 1 or values.dtype.kind not in "iuf" or not np.isfinite(values[0]):
        raise UserError(f"{file.path}: {key} should be one number")
    return float(values[0])
