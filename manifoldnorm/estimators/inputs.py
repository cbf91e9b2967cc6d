"""What users pass as ``X``."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import issparse

from manifoldnorm.data_prep.channels import match_channels
from manifoldnorm.data_prep.eeg import conform_epochs, describe_array, describe_epochs
from manifoldnorm.data_prep.spd.covariances import covariances_for
from manifoldnorm.errors import UserError
from manifoldnorm.fitting.arguments import checked_arguments
from manifoldnorm.fitting.arrays import Chunks, as_stored
from manifoldnorm.fitting.record import Layout

_ASSUMED_RATE = 128.0  # of arrays that do not say; it only shapes the filters' starting point
_BRAIN = ("eeg", "csd", "mag", "grad", "ecog", "seeg", "dbs", "hbo", "hbr")


class Given(NamedTuple):
    """Samples as arrays, with their channels' names if those are known."""

    chunks: Chunks
    channels: list[str] | None = None
    are_signals: bool = False
    epochs: list[Any] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """That of all samples, were they as long as the first."""
        return (sum(map(len, self.chunks)), *self.chunks[0].shape[1:])

    @property
    def is_complex(self) -> bool:
        return any(map(np.iscomplexobj, self.chunks))

    def as_stored(self, data: Layout, sfreq: float | None = None) -> np.ndarray:
        """The samples as a prepared set of this layout would hold them."""
        if self.epochs and data.kind == "signals" and not data.settings.get("rate_assumed"):
            return conform_epochs(self.epochs, data.settings)
        return as_stored(self.chunks, data, self.channels, sfreq)


def read_input(X: Any) -> Given:
    """From an array, a tensor, MNE's `Epochs`, or a list of single samples or of `Epochs`."""
    if issparse(X):
        raise TypeError("sparse input is not supported: give a dense array")
    if _is_epochs(X):
        return _from_epochs([X])
    listed = isinstance(X, Sequence) or getattr(X, "dtype", None) == np.dtype(object)
    if listed and len(X) and all(map(_is_epochs, X)):
        return _from_epochs(list(X))
    samples = [_array(sample) for sample in X] if listed else []
    if len({sample.shape for sample in samples}) > 1:
        for k, sample in enumerate(samples):
            if sample.ndim < 2 or sample.shape[:-1] != samples[0].shape[:-1]:
                raise UserError(
                    f"sample {k} has shape {sample.shape} and sample 0 {samples[0].shape}: "
                    "samples may differ only in their last axis, which is then time"
                )
        return Given([sample[None] for sample in samples], are_signals=True)
    array = np.stack(samples) if samples else _array(X)
    if array.ndim < 3 and np.iscomplexobj(array):
        raise UserError(
            f"Complex data not supported in the shape {array.shape}: give Hermitian matrices "
            "(N, n, n) or signals (N, channels, time)"
        )
    if array.ndim < 3 or not array.size:
        raise UserError(
            f"X has shape {array.shape}: give matrices (N, n, n) or signals (N, channels, time). "
            "Reshape your data with X[None] if it is a single sample"
        )
    return Given([array])


def describe_samples(
    given: Given, options: dict[str, Any], manifold: str | None, sfreq: float | None
) -> tuple[Callable[[Layout], np.ndarray], dict[str, Any]]:
    """What makes the stored samples, and the fields of a `Layout` that describe them.

    Args:
        options: The keys of ``data=eeg`` or of ``data=spd``, whose ``holds`` may be ``"clips"``.
    """
    if "band" not in options:
        return given.as_stored, _describe_points(given, options, manifold == "sphere")
    if len({chunk.shape[1:] for chunk in given.chunks}) > 1 and given.epochs is None:
        raise UserError("this model filters signals of one length: crop them, or use spdnet")
    if given.epochs is not None:
        samples, settings = describe_epochs(given.epochs, **options)
    elif sfreq is not None:
        samples, settings = describe_array(given.chunks[0], sfreq, **options)
    else:
        for key in (key for key in ("band", "sfreq", "tmin", "tmax") if options[key] is not None):
            raise UserError(f"data.{key} needs the signals' rate: give sfreq")
        samples, settings = describe_array(given.chunks[0], _ASSUMED_RATE, **options)
        settings["rate_assumed"] = True
    about = {"kind": "signals", "shape": samples.shape[1:], "dtype": "float32"}
    return lambda _: samples, about | {"settings": settings}


def _describe_points(given: Given, options: dict[str, Any], directions: bool) -> dict[str, Any]:
    shape = given.shape
    if directions:
        return {"kind": "sphere", "shape": shape[1:], "dtype": "float32", "settings": {}}
    if options["holds"] == "clips":
        if len(shape) != 4:
            raise UserError(f"X has shape {shape}: give clips as (N, frames, height, width)")
        return {"kind": "clips", "shape": shape[1:], "dtype": "uint8", "settings": {}}
    if given.are_signals and options["holds"] == "auto":
        options = options | {"holds": "signals"}
    checked = checked_arguments(covariances_for, options, "")
    maker = covariances_for(shape, **checked, is_complex=given.is_complex)
    return {
        "kind": "spd",
        "shape": maker.stored_shape(shape),
        "dtype": "float64",
        "settings": {"covariances": maker.settings, "channels": given.channels},
    }


def _array(values: Any) -> np.ndarray:
    array = values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)
    return array.astype(float) if array.dtype == object else array


def _is_epochs(X: Any) -> bool:
    return hasattr(X, "get_data") and hasattr(X, "ch_names")


def _from_epochs(several: list[Any]) -> Given:
    """The brain's channels. Bad ones stay in their rows, flat, so that they are filled in."""
    kinds = zip(several[0].ch_names, several[0].get_channel_types(), strict=True)
    names = [name for name, kind in kinds if kind in _BRAIN]
    if not names:
        raise UserError(
            f"the epochs have no channel of the types {', '.join(_BRAIN)}: pass epochs.get_data()"
        )
    chunks = []
    for epochs in several:
        rows = match_channels(epochs.ch_names, names)
        signals = epochs.get_data(verbose="error")[..., rows, :]
        signals[..., np.isin(np.array(epochs.ch_names)[rows], epochs.info["bads"]), :] = 0
        chunks.append(signals)
    if chunks[0].ndim != 3:
        raise UserError("X is a continuous recording: cut it into mne.Epochs first")
    if len({chunk.shape[1:] for chunk in chunks}) == 1:
        chunks = [np.concatenate(chunks)]
    return Given(chunks, names, are_signals=True, epochs=several)
