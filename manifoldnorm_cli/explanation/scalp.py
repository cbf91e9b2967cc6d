"""Patterns over channels, as tables and as maps of the scalp."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manifoldnorm.data_prep.eeg.channel_names import channel_keys
from manifoldnorm.data_prep.text import first_few
from manifoldnorm.errors import UserError
from manifoldnorm.explaining import Sources

from ..reporting.figures.picture import shortened
from .findings import Findings, correlations

if TYPE_CHECKING:
    from mne import Info

log = logging.getLogger(__name__)

SOURCES = 4  # in each band
_DRAWN, _PRINTED = 8, 3
_FEWEST = 4  # electrodes of a map
_MOST_NAMES = 16
_TEN_FIVE = ("spherical_1005", "standard_1005")  # the second in earlier releases of MNE


class Scalp:
    """Draws a pattern on the head if most channels have a position, and otherwise as bars.

    Args:
        montage: One of MNE's own, by name; by default the 10-05 system.
    """

    def __init__(self, channels: Sequence[str] | None, montage: str | None) -> None:
        self._channels, self._montage = channels or [], montage
        if montage is not None and self._placed is None:
            raise UserError(f"--montage {montage} places too few of the data's channels by name")

    def draw(self, axes: Axes, pattern: np.ndarray) -> None:
        """For a pattern with a peak of 1."""
        if self._placed is None:
            axes.bar(np.arange(1, len(pattern) + 1), pattern)
            if 0 < len(self._channels) <= _MOST_NAMES:
                names = [shortened(name, 10) for name in self._channels]
                axes.set_xticks(range(1, len(pattern) + 1), names, rotation=90, fontsize=7)
            return
        from mne.viz import plot_topomap

        rows, info = self._placed
        plot_topomap(pattern[rows], info, axes=axes, cmap="RdBu_r", vlim=(-1, 1), show=False)

    @cached_property
    def _placed(self) -> "tuple[list[int], Info] | None":
        """The channels that have a position."""
        if not self._channels:
            return None
        import mne

        known = mne.channels.get_builtin_montages()
        name = self._montage or next(name for name in _TEN_FIVE if name in known)
        if name not in known:
            raise UserError(f"--montage {name}: MNE has {', '.join(known)}")
        montage = mne.channels.make_standard_montage(name)
        spelling = {channel_keys([name])[0]: name for name in reversed(montage.ch_names)}
        keys = channel_keys(self._channels)
        rows = {spelling[key]: row for row, key in enumerate(keys) if key in spelling}
        if len(rows) < _FEWEST or 2 * len(rows) <= len(keys):
            return None
        if others := [name for k, name in enumerate(self._channels) if k not in rows.values()]:
            log.info("Only in the tables, as they have no position: %s", first_few(others))
        return [*rows.values()], mne.create_info([*rows], 1, "eeg").set_montage(montage)


def ranked(sources: Sources, contrast: int) -> tuple[np.ndarray, ...]:
    """The indices of a contrast's sources, the largest effect first."""
    r = sources.effect[contrast]
    band, source = np.unravel_index((-abs(r)).argsort(None, stable=True), r.shape)
    return np.full_like(band, contrast), band, source


def source_columns(
    sources: Sources, at: tuple[np.ndarray, ...], channels: Sequence[str]
) -> list[tuple[str, np.ndarray]]:
    """A row for each source: its figures, and then its pattern."""
    figures = correlations(sources, at) | {"log_power": sources.log_power[at]}
    return [*figures.items(), *zip(channels, sources.patterns[at].T, strict=True)]


def add_sources(
    findings: list[Findings],
    sources: Sources,
    bands: Sequence[str],
    channels: Sequence[str],
    scalp: Scalp,
) -> None:
    """``sources.csv``, and a figure of the strongest."""
    for k, found in enumerate(findings):
        at = ranked(sources, k)
        labels, r, patterns = np.array(bands)[at[1]], sources.effect[at], sources.patterns[at]
        found.add_table("sources", [("band", labels), *source_columns(sources, at, channels)])
        count = min(len(r), _DRAWN)
        figure = Figure((10, 0.5 + 2.6 * -(-count // 4)), layout="constrained")
        for place in range(count):
            axes = figure.add_subplot(-(-count // 4), 4, place + 1)
            scalp.draw(axes, patterns[place])
            axes.set_title(f"{labels[place]}: effect {r[place]:+.2f}")
        found.add_figure("sources", figure)
        for label, value, pattern in zip(labels[:_PRINTED], r, patterns, strict=False):
            peak = channels[pattern.argmax()]
            found.lines.append(f"source in {label}, largest at channel {peak}: effect {value:+.2f}")
