"""What ODF and tensor fits share: which voxels have a signal, and what the others get."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from dipy.core.gradients import GradientTable, gradient_table

from .gradients import B0_THRESHOLD, Gradients

_CHUNK = 256  # voxels at a time, so that every intermediate array stays in the cache


class Fit(ABC):
    """Makes a point of each voxel's values.

    Attributes:
        origin: The point that an empty voxel gets, unless it is left out.
        notes: What was fitted, for the record.
    """

    origin: np.ndarray
    notes: dict[str, Any]

    def __call__(
        self, values: np.ndarray, inside: np.ndarray, leave_out: bool = False
    ) -> tuple[np.ndarray, int]:
        """Fits a field of voxels.

        Args:
            values: ``(N, V)``, a row for each true entry of `inside`.
            inside: Which voxels of the field are in the brain.
            leave_out: Whether empty voxels get zeros, which are no point, in place of `origin`.

        Returns:
            The float32 field, ``(*inside.shape, *point)``, and how many voxels in the brain had
            no usable values.
        """
        field = np.empty((inside.size, *self.origin.shape), np.float32)
        places = np.flatnonzero(inside)
        fitted = np.zeros(inside.size, bool)
        with np.errstate(all="ignore"):
            for start in range(0, len(values), _CHUNK):
                chunk, usable = self._usable(values[start : start + _CHUNK])
                here = places[start : start + _CHUNK]
                if not usable.all():
                    chunk, here = chunk[usable], here[usable]
                if len(here):
                    field[here], fitted[here] = self._points(chunk)
        field[~fitted] = 0 if leave_out else self.origin
        return field.reshape(*inside.shape, *self.origin.shape), len(places) - int(fitted.sum())

    @abstractmethod
    def _usable(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The volumes that count, in float64, and which of their rows can be fitted."""

    @abstractmethod
    def _points(self, signal: np.ndarray, /) -> tuple[np.ndarray, np.ndarray]:
        """The point of each usable row, and whether it is valid."""

    @abstractmethod
    def profiles(self, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """The ODFs of `points` along any unit `directions`, up to scale: ``(N, D)``."""


class SignalFit(Fit):
    """A model of the signal, built for one gradient table.

    A usable signal is finite, and positive on average both in the b0s and in the other volumes.

    Attributes:
        gradients: The part of the table that the model uses.
    """

    def __init__(self, gradients: Gradients, volumes: np.ndarray) -> None:
        self.gradients = gradients[volumes]
        self.notes = {"shells": list(self.gradients.shells()), "volumes": int(volumes.sum())}
        self._volumes = slice(None) if volumes.all() else volumes
        kinds = np.stack([~self.gradients.weighted, self.gradients.weighted], axis=1)
        self._b0_and_weighted_mean = kinds / kinds.sum(axis=0)

    @property
    def table(self) -> GradientTable:
        """`gradients` as DIPY's models take them."""
        return gradient_table(
            self.gradients.bvals, bvecs=self.gradients.bvecs, b0_threshold=B0_THRESHOLD
        )

    def _usable(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        signal = values[:, self._volumes].astype(np.float64)
        means = signal @ self._b0_and_weighted_mean
        return signal, (np.isfinite(means) & (means > 0)).all(axis=1)
