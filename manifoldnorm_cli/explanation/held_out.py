"""The samples that runs were scored on, with what the runs said of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.manifest import Manifest
from manifoldnorm.errors import UserError
from manifoldnorm.explaining import Decisions, log_odds
from manifoldnorm.fitting.domains import domain_names

from ..reporting.collect import Run
from ..runs.records import PREDICTIONS, Prediction

FEWEST = 4
"""The samples that it takes to compare any, beyond one for each set."""


@dataclass(frozen=True)
class HeldOut:
    """Each sample once. Its decision is the mean over the runs that held it out.

    Attributes:
        within: The columns whose values make the sets of `decisions`.
        rows: The samples' indices in `data`.
    """

    runs: Mapping[Path, Run]
    data: PreparedSet
    within: Sequence[str]
    rows: np.ndarray
    decisions: Decisions

    @classmethod
    def of(cls, runs: Mapping[Path, Run], data: PreparedSet, within: Sequence[str]) -> Self:
        """From the runs' stored predictions, so these are the decisions that were scored."""
        about = data.manifest
        scored = np.concatenate([_rows(run.predictions, about, at) for at, run in runs.items()])
        lines = [line for run in runs.values() for line in run.predictions]
        values, targets = _answers(lines, about)
        rows, first, sample = np.unique(scored, return_index=True, return_inverse=True)
        means = np.stack([np.bincount(sample, own) / np.bincount(sample) for own in values.T], 1)
        names = np.array(domain_names(about.columns, within) or [""] * len(data))[rows]
        sets = np.unique(names, return_inverse=True)[1]
        return cls(runs, data, within, rows, Decisions(means, targets[first], sets))

    @property
    def contrasts(self) -> list[str]:
        """What each decision rises with."""
        about = self.data.manifest
        if len(names := about.class_names) == 2:
            return [f"{names[1]} against {names[0]}"]
        return [about.quantity] if about.quantity else [f"{n} against the rest" for n in names]

    @property
    def channels(self) -> list[str]:
        """The names of a signal's or a matrix's rows, or their numbers from 1."""
        about = self.data.manifest
        return about.settings.get("channels") or [str(k + 1) for k in range(about.shape[-2])]

    def read(self, positions: np.ndarray) -> np.ndarray:
        """The samples at these positions in `rows`."""
        return self.data.read(self.rows[positions])


def _rows(lines: Sequence[Prediction], about: Manifest, folder: Path) -> np.ndarray:
    """Samples that share an id and all columns are held out together, and scored in order."""
    names = [name for name in lines[0].columns if name in about.columns]
    rows: dict[tuple[str | None, ...], list[int]] = {}
    for row, key in enumerate(zip(about.ids, *(about.columns[n] for n in names), strict=True)):
        rows.setdefault(key, []).append(row)
    keys = [(line.id, *map(line.columns.get, names)) for line in lines]
    for own, count in Counter(keys).items():
        if (known := len(rows.get(own, ()))) != count:
            raise UserError(
                f"{folder / PREDICTIONS} has the id {own[0]} {count} times and the set {known} "
                "times, so its samples cannot be found: give each its own id, and train again"
            )
    return np.array([rows[key].pop(0) for key in keys])


def _answers(lines: Sequence[Prediction], about: Manifest) -> tuple[np.ndarray, np.ndarray]:
    """Decisions and targets ``(N, contrasts)``. Under shuffled labels these are the shuffled."""
    if about.quantity:
        pairs = np.array([(line.predicted, line.label) for line in lines], float)
        return pairs[:, :1], pairs[:, 1:]
    names = about.class_names
    for line in lines:
        if len(line.probabilities) != len(names) or not np.isfinite(line.probabilities).all():
            raise UserError(f"{PREDICTIONS} is damaged: {line.id} lacks a class's probability")
    odds = log_odds(np.array([line.probabilities for line in lines]))
    members = np.array([line.label for line in lines])[:, None] == np.array(names)
    first = int(len(names) == 2)  # the first of two only mirrors the second
    return odds[:, first:], members[:, first:].astype(float)
