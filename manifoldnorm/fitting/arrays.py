"""Arrays of samples, made into what a prepared set would store."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from manifoldnorm.data_prep.channels import match_channels
from manifoldnorm.data_prep.eeg import conform_array
from manifoldnorm.data_prep.spd.covariances import Covariances
from manifoldnorm.data_prep.spd.findings import notices, tally
from manifoldnorm.data_prep.spd.hermitian import embedded_order
from manifoldnorm.errors import UserError

from .record import Layout

log = logging.getLogger(__name__)

Chunks = Sequence[np.ndarray]
"""Consecutive samples, in as many arrays as their unequal lengths in time need."""


def as_stored(
    chunks: Chunks, data: Layout, channels: Sequence[str] | None, sfreq: float | None = None
) -> np.ndarray:
    """``(N, *data.shape)``. A chunk may also be a single sample, without its first axis."""
    if data.kind == "signals":
        rate = None if data.settings.get("rate_assumed") else sfreq
        return np.concatenate([conform_array(x, data.settings, channels, rate) for x in chunks])
    maker = Covariances(**data.settings.get("covariances", {"holds": "matrices", "shrinkage": 0}))
    order = _matched(channels, data) if data.kind == "spd" else None
    stored: list[np.ndarray] = []
    count, notes = 0, dict[str, Any]()
    for chunk in chunks:
        array = _laid_out(chunk, data, maker, channels, order)
        if data.kind == "spd":
            for matrices, found in maker.convert(array, count):
                stored.append(matrices.astype(data.dtype or "float32", copy=False))
                tally(notes, found)
        elif array.dtype.kind not in "iuf":
            raise UserError(f"X holds {array.dtype} values: give real numbers")
        else:
            convert = _clips if data.kind == "clips" else _directions
            stored.append(convert(array.reshape(-1, *data.shape)))
        count += len(array)
    if maker.version > 1:
        for line in notices(notes, data.settings.get("channels")):
            log.info("%s", line)
    return stored[0] if len(stored) == 1 else np.concatenate(stored)


def channel_order(channels: Sequence[str] | None, data: Layout) -> list[int] | None:
    """Where the run's rows are among those stored for these channels, if both have names."""
    order = _matched(channels, data)
    if order and channels and data.settings.get("covariances", {}).get("is_complex"):
        return embedded_order(order, len(channels))
    return order


def _matched(channels: Sequence[str] | None, data: Layout) -> list[int] | None:
    trained = data.settings.get("channels")
    if channels is not None and trained:
        return match_channels(channels, trained)
    if trained or (channels is not None and data.kind == "spd"):
        unnamed = "These samples" if trained else "The training samples"
        log.info("%s have no ch_names, so channels are matched by position", unnamed)
    return None


def _laid_out(
    array: np.ndarray,
    data: Layout,
    maker: Covariances,
    channels: Sequence[str] | None,
    order: list[int] | None,
) -> np.ndarray:
    """Samples first, and the channels in the model's order."""
    if channels is not None and array.shape[-2:-1] != (len(channels),):
        raise UserError(f"X has shape {array.shape}, and there are {len(channels)} channel names")
    square = array.ndim > 1 and array.shape[-1] == array.shape[-2]
    if maker.holds == "signals" and square:
        _refuse_matrices(array)
    if (square or maker.holds == "signals") and order:
        array = array[..., order, :]
        array = array if maker.holds == "signals" else array[..., order]
    wanted: tuple[int | str, ...] = data.shape
    if maker.is_complex:
        wanted = (*wanted[:-2], *[data.shape[-1] // 2] * 2)
    wanted = (*wanted[:-1], "time") if maker.holds == "signals" else wanted
    bare = wanted[1:] if wanted[0] == 1 and data.kind != "clips" else wanted
    layouts: list[tuple[int | str, ...]] = [("N", *bare), bare, ("N", *wanted)]
    if not array.size or not any(_fits(array.shape, layout) for layout in layouts):
        what = {"clips": "clips", "spd": maker.holds, "sphere": "unit vectors"}[data.kind]
        raise UserError(
            f"X has shape {array.shape}, and the model was trained on {what} "
            f"({', '.join(map(str, layouts[0]))})"
        )
    return array[None] if array.ndim == len(bare) else array


def _fits(shape: tuple[int, ...], layout: tuple[int | str, ...]) -> bool:
    return len(shape) == len(layout) and all(
        isinstance(wanted, str) or wanted == length
        for wanted, length in zip(layout, shape, strict=True)
    )


def _refuse_matrices(array: np.ndarray) -> None:
    if array.size and array.dtype.kind in "iufc" and np.allclose(array, array.conj().mT, atol=0):
        raise UserError("X holds symmetric matrices, and the model was trained on signals")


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
