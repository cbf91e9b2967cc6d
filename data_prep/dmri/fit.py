"""What ODF and tensor fits share: which voxels have a signal, and what the others get."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from dipy.core.gradients import GradientTable, gradient_table

from .gradients import B0_THRESHOLD, Gradients

_CHUNK = 256  # voxels at a time, so that every intermediate array stays in the cache


class Fit(ABC):
    """A model of the signal, built for one gradient table.

    Attributes:
        gradients: The part of the table that the model uses.
        origin: The point that a voxel without a usable signal gets.
        notes: What was fitted, for the record.
    """

    origin: np.ndarray

    def __init__(self, gradients: Gradients, volumes: np.ndarray) -> None:
        self.gradients = gradients[volumes]
        self.notes: dict[str, Any] = {
            "shells": list(self.gradients.shells()),
            "volumes": int(volumes.sum()),
        }
        self._volumes = slice(None) if volumes.all() else volumes
        kinds = np.stack([~self.gradients.weighted, self.gradients.weighted], axis=1)
        self._b0_and_weighted_mean = kinds / kinds.sum(axis=0)

    @property
    def table(self) -> GradientTable:
        """`gradients` as DIPY's models take them."""
        return gradient_table(
            self.gradients.bvals, bvecs=self.gradients.bvecs, b0_threshold=B0_THRESHOLD
        )

    def __call__(self, signal: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, int]:
        """Fits a field of voxels.

        Args:
            signal: ``(N, V)``, a row for each true entry of `inside`.
            inside: Which voxels of the field are in the brain.

        Returns:
            The float32 field, ``(*inside.shape, *point)``, and how many voxels in the brain had
            no usable signal: one that is not finite, or not positive on average either in the
            b0s or in the weighted volumes.
        """
        field = np.empty((inside.size, *self.origin.shape), np.float32)
        places = np.flatnonzero(inside)
        fitted = np.zeros(inside.size, bool)
        with np.errstate(all="ignore"):
            for start in range(0, len(signal), _CHUNK):
                chunk = signal[start : start + _CHUNK, self._volumes].astype(np.float64)
                here = places[start : start + _CHUNK]
                means = chunk @ self._b0_and_weighted_mean
                usable = (np.isfinite(means) & (means > 0)).all(axis=1)
                if not usable.all():
                    chunk, here = chunk[usable], here[usable]
                if len(here):
                    field[here], fitted[here] = self._points(chunk)
        field[~fitted] = self.origin
        return field.reshape(*inside.shape, *self.origin.shape), len(places) - int(fitted.sum())

    @abstractmethod
    def _points(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The point of each row of a float64 signal, and whether it is valid."""

    @abstractmethod
    def profiles(self, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """The ODFs of `points` along any unit `directions`, up to scale: ``(N, D)``."""
