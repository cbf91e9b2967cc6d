"""Patterns in signals, whichever model decided on them."""

import numpy as np
import scipy  # which loads a submodule on first use

from manifoldnorm.models.networks.band_pass import Band

from .association import Association, Decisions, Read
from .sources import Sources, source_patterns

_EDGES = (1, 4, 8, 13, 30, 45)  # Hz
_TAPERED = 0.25  # of a sample, so that drift does not leak into every band
_MOST_BINS = 128  # of a channel's spectrum


class Spectra:
    """Samples of the `shape` ``(channels, time)``, and their Fourier transforms.

    Args:
        points: The length of the transform; by default a sample's.
    """

    def __init__(self, read: Read, shape: tuple[int, ...], sfreq: float, points: int = 0) -> None:
        self._read, self._points = read, points or shape[1]
        self._taper = scipy.signal.windows.tukey(shape[1], _TAPERED)
        self.hertz = np.fft.rfftfreq(self._points, 1 / sfreq)
        self.size = shape[0] * self._points

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Complex ``(n, channels, frequencies)``."""
        return np.fft.rfft(self._centred(rows) * self._taper, self._points)

    def sources(self, decisions: Decisions, count: int) -> tuple[list[Band], Sources]:
        """The usual bands and the rest of the spectrum, with `count` sources in each."""
        top = self.hertz[-1]
        edges = [edge for edge in _EDGES if 1.2 * edge < top] if top > 2 * _EDGES[1] else [0]
        starts = self.hertz.searchsorted(edges).clip(1)
        spans = zip(edges, [*edges[1:], top], starts, [*starts[1:], len(self.hertz)], strict=True)
        bins = {(low, high): slice(start, end) for low, high, start, end in spans if start < end}

        def in_bands(rows: np.ndarray) -> np.ndarray:
            spectra = self(rows)
            return np.stack([covariances(spectra[..., band]) for band in bins.values()], 1)

        return [*bins], source_patterns(in_bands, decisions, count, self.size)

    def power(self, decisions: Decisions) -> tuple[np.ndarray, Association]:
        """Frequencies, and the pattern of log power at each channel and each of them."""
        starts = np.arange(1, len(self.hertz), -(-len(self.hertz) // _MOST_BINS))

        def log_power(rows: np.ndarray) -> np.ndarray:
            power = np.add.reduceat(abs(self(rows)) ** 2, starts, axis=-1)
            return np.log(np.where(power > 0, power, np.nan))[..., None]

        centres = np.add.reduceat(self.hertz, starts) / np.diff(starts, append=len(self.hertz))
        return centres, decisions.associate(log_power, self.size)

    def evoked(self, decisions: Decisions) -> Association:
        """The pattern of the signal itself, at each channel and time."""
        return decisions.associate(lambda rows: self._centred(rows)[..., None], self.size)

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        signals = self._read(rows).astype(float)
        return signals - signals.mean(-1, keepdims=True)


def covariances(spectra: np.ndarray) -> np.ndarray:
    """Those of the signals with these spectra ``(..., n, frequencies)``, up to a factor."""
    parts = np.ascontiguousarray(spectra).view(float)
    return parts @ parts.mT
