"""A recording's events, and choosing among them by name."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from manifoldnorm.errors import UserError

from ..columns import as_text, entry_key
from ..text import first_few
from .sources import EVENT, Recording, Trials

# EEGLAB's boundary, BrainVision's New Segment and GDF's 0x7FFE all start a new stretch.
_BOUNDARY = re.compile(r"(.*/)?((bad[ _]|edge[ _])?boundary|edge|32766)|new segment/.*", re.I)
_GAP = re.compile(r"(.*/)?bad_(acq_skip|nan)", re.I)
_BAD = re.compile(r"(.*/)?bad(?![a-z]).*", re.I | re.DOTALL)
_BIOSEMI_CODES = 2**16 - 1  # the bits above them report on the amplifier


def is_mark(names: np.ndarray) -> np.ndarray:
    """Which events mark a bad span or a boundary, and so are never a class."""
    return _match(_BAD, names) | _match(_BOUNDARY, names)


def marked_spans(events: Trials, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """The `bad` spans and the `breaks` of a `Recording`."""
    names = events.columns[EVENT]
    boundary = _match(_BOUNDARY, names)  # whose duration is that of what was cut out
    points = np.where(boundary, 0, np.rint(events.durations * sfreq).clip(1)).astype(int)
    spans = np.stack([events.positions, events.positions + points], 1)
    return spans[is_mark(names)], spans[boundary | _match(_GAP, names)]


def timed_events(onsets: Any, durations: Any, columns: Mapping[str, Any], sfreq: float) -> Trials:
    """Events at these seconds after a recording's first point, in order."""
    # EEGLAB puts a boundary halfway between two points, and it belongs before the later one.
    positions = np.floor(np.asarray(onsets, float) * sfreq + 0.501).astype(int)
    events = Trials(positions, np.nan_to_num(np.asarray(durations, float))).having(columns)
    return events[np.argsort(positions, kind="stable")]


def annotated_events(raw: Any) -> Trials:
    """The annotations of MNE's `Raw`."""
    notes = raw.annotations
    names = [event_name(text) for text in notes.description]
    onsets = notes.onset - raw.first_time
    return timed_events(onsets, notes.duration, {EVENT: names}, raw.info["sfreq"])


def triggered_events(raw: Any, triggers: list[str], is_biosemi: bool) -> Trials:
    """Each step of the trigger channels to a code other than 0."""
    import mne

    # A Neuromag system sums its single lines in one channel.
    summed = [name for name in ("STI101", "STI 014") if name in triggers]
    mask = _BIOSEMI_CODES if is_biosemi else None
    found = mne.find_events(
        raw, summed[:1] or triggers, consecutive=True, shortest_event=1, mask=mask
    )
    return Trials(found[:, 0] - raw.first_samp, np.zeros(len(found))).having({EVENT: found[:, 2]})


def event_name(text: object) -> str:
    """With single spaces, and without the decimals that MATLAB gives to a whole number."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(as_text(text).split()))


def events_of(recording: Recording, chosen: Collection[str] | None) -> Trials:
    """The `chosen` events, or all, from the set in which the recording has most of them."""
    sets = [only(events, EVENT, chosen) for events in recording.events]
    return max(sets, key=len)


def only(trials: Trials, column: str, chosen: Collection[str] | None) -> Trials:
    """The trials whose value is among those `chosen`, or all."""
    if chosen is None:
        return trials
    values = trials.columns[column]
    return trials[np.isin(values, [name for name in np.unique(values) if _typed(name, chosen)])]


def renamed(trials: Trials, column: str, renaming: Mapping[str, str | None] | None) -> Trials:
    """The trials that `renaming` lists, under its names."""
    if renaming is None:
        return trials
    trials = only(trials, column, renaming)
    old, places = np.unique(trials.columns[column], return_inverse=True)
    new = []
    for name in old.tolist():
        typed = _typed(name, renaming)
        names = {renaming[key] or (name if _key(key) == _key(name) else key) for key in typed}
        if len(names) > 1:
            raise UserError(f"{name} is both {' and '.join(sorted(names))}: list it in full")
        new.append(names.pop())
    return trials.having({column: np.array(new, str)[places]})


def check_all_occur(key: str, chosen: Collection[str] | None, values: Iterable[np.ndarray]) -> None:
    """Refuses a name that none of the `values` has, which is most likely misspelt."""
    names = sorted({name for some in values for name in np.unique(some).tolist()} - {""})
    for typed in chosen or ():
        if not any(_typed(name, [typed]) for name in names):
            raise UserError(
                f"{key}: no file has {typed}; they have {first_few(names, 20) or 'none'}"
            )


def _typed(name: str, chosen: Collection[str]) -> list[str]:
    """Those that mean `name`: itself, or else some of its tags, as ``left`` for ``visual/left``."""
    if name in chosen:
        return [name]
    tags = {*_key(name).split("/")}
    whole = [typed for typed in chosen if _key(typed) == _key(name)]
    return whole or [typed for typed in chosen if {*_key(typed).split("/")} <= tags]


def _key(name: str) -> str:
    """Without spaces, letter case and leading zeros, which the command line drops."""
    return re.sub(r"^0+(?=\d)", "", entry_key(event_name(name)).replace(" ", ""))


def _match(pattern: re.Pattern[str], names: np.ndarray) -> np.ndarray:
    return np.isin(names, [name for name in np.unique(names) if pattern.fullmatch(name)])
