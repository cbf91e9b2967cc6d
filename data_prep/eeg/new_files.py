"""New files, made into samples as a run's training files were."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manifoldnorm.errors import UserError

from ..text import first_few
from .array_epochs import ID
from .collection import find_entries, joined_columns, with_runs
from .cutting import as_a_whole, cut
from .events import events_of
from .folders import suffix
from .formats import open_source
from .samples import Sampler
from .sources import EVENT, Epochs, Recording, Trials
from .treatment import Treatment

log = logging.getLogger(__name__)


class NewSignals(NamedTuple):
    """Samples ``(N, channels, time)`` in float32, each with its name and its columns."""

    ids: list[str]
    columns: dict[str, list[str]]
    samples: np.ndarray


def read_new_files(
    path: str | PathLike[str],
    settings: Mapping[str, Any],
    *,
    events: Sequence[str] | None = None,
    pattern: str | None = None,
) -> NewSignals:
    """Reads a file or a folder of any format, with or without labels.

    Every ready-made epoch is a sample. A recording is cut at the events that the run was trained
    on, or into consecutive windows if either has none.

    Args:
        path: The file or the folder.
        settings: Those of the run's prepared set.
        events: Others to cut recordings at. An empty list asks for windows.
        pattern: Chooses files and names their parts. By default the run's names those it fits.
    """
    treatment = Treatment.from_settings(settings)
    sampler = Sampler(treatment)
    entries = find_entries(Path(path).expanduser(), pattern or treatment.pattern, bool(pattern))
    sources, files = [], []
    for entry in entries:
        source = open_source(entry.path, treatment.axes.get(suffix(entry.path)), labelled=False)
        sampler.check(source)
        trials = source.trials if isinstance(source, Epochs) else _cut(source, treatment, events)
        sources.append(source)
        files.append(entry.describe(trials))

    ids: list[str] = []
    samples, done = np.empty((sum(map(len, files)), *treatment.shape), np.float32), 0
    for entry, source, trials in zip(entries, sources, files, strict=True):
        ids += entry.ids(source, trials)
        for block in sampler.blocks(source, trials.positions):
            samples[done : done + len(block)] = block
            done += len(block)
    files = with_runs(entries, files)
    names = dict.fromkeys(name for trials in files for name in trials.columns if name != ID)
    return NewSignals(ids, joined_columns(files, names), samples)


def _cut(recording: Recording, treatment: Treatment, asked: Sequence[str] | None) -> Trials:
    wanted = treatment.events if asked is None else [str(event) for event in asked]
    trials = events_of(recording, wanted)
    if not len(trials):
        others = events_of(recording, None)
        if asked or (wanted and len(others) > 1):
            have = first_few(np.unique(others.columns[EVENT]).tolist()) or "none"
            raise UserError(
                f"{recording.name} has none of the events {first_few(list(wanted))} (it has "
                f"{have}): name the events to cut it at"
            )
        if wanted:
            log.warning("%s has no events, so it is cut into consecutive windows", recording.name)
        if treatment.events or not treatment.windows:  # whose times count from an event
            treatment = replace(treatment, windows=True, tmin=0.0, tmax=None)
        trials = as_a_whole(recording)
    elif treatment.windows and not treatment.events:  # whose times count from the recording's start
        treatment = replace(treatment, windows=False, tmin=0.0)
    trials, unusable = cut(recording, trials, treatment)
    if not len(trials):
        raise UserError(
            f"{recording.name} lasts {recording.length / recording.sfreq:g} s, and has no usable "
            f"stretch for a sample of {treatment.seconds:g} s"
        )
    if unusable:
        line = "%s: left out %d samples that overlap a bad span, a boundary or an end"
        log.info(line, recording.name, unusable)
    return trials[np.diff(trials.positions, prepend=-1) > 0]
