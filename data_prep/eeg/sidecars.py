"""The tables beside a recording, as BIDS defines them: ``events.tsv`` and ``channels.tsv``."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError

from ..columns import entry_key
from ..text import SPREADSHEET_ERROR, first_few, read_text
from .channel_names import channel_keys
from .events import event_name, timed_events
from .folders import BIDS_DESCRIPTION, stem
from .sources import EVENT, Channels, Trials

log = logging.getLogger(__name__)

_MISSING = ("", "n/a", "na", "nan", "null")
_SECONDS = re.compile(r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)(e-\d+|e\+?0*\d)?", re.IGNORECASE)
_TYPES = {"eeg": "eeg", "ecog": "ecog", "seeg": "seeg", "dbs": "dbs", "trig": "stim"}


def listed_events(recording: Path, sfreq: float) -> Trials | None:
    """The events of its ``events.tsv``, named by ``trial_type`` or else by ``value``."""
    if (path := _sidecar(recording, "events")) is None:
        return None
    lines, columns = _read(path, ("onset", "duration"))
    onsets, durations = (
        _seconds(path, lines, key, columns.pop(key)) for key in ("onset", "duration")
    )
    naming = (columns[key] for key in ("trial_type", "value") if any(columns.get(key, ())))
    names = [event_name(name) for name in next(naming, [EVENT] * len(lines))]
    if not (timed := ~np.isnan(onsets)).all():
        log.warning("%s: left out %d events that have no onset", path, (~timed).sum())
    kept = {key: np.array(values, str)[timed] for key, values in (columns | {EVENT: names}).items()}
    return timed_events(onsets[timed], durations[timed], kept, sfreq)


def listed_channels(recording: Path, channels: Channels) -> Channels:
    """With the types and the bad status of its ``channels.tsv``."""
    if (path := _sidecar(recording, "channels")) is None:
        return channels
    lines, columns = _read(path, ("name", "type"))
    names, types, bad = channels.names or (), list(channels.types or ()), set(channels.bad)
    rows = {key: row for row, key in enumerate(channel_keys(names))}
    statuses = columns.get("status", [""] * len(lines))
    listed = zip(lines, channel_keys(columns["name"]), columns["type"], statuses, strict=True)
    for place, (line, key, kind, status) in enumerate(listed):
        kind, status = entry_key(kind), entry_key(status)
        if status not in ("good", "bad", ""):
            raise UserError(f"{path}, line {line}: the status {status!r} is not good, bad or n/a")
        if key not in rows:
            if kind == "trig":  # whose codes some formats keep as annotations
                continue
            raise UserError(
                f"{path}, line {line}: {recording.name} has no channel {columns['name'][place]!r}"
            )
        if kind and not kind.startswith(("meg", "nirs")):  # which only the recording tells apart
            types[rows[key]] = _TYPES.get(kind, "misc")
        if status == "bad":
            bad.add(names[rows[key]])
    return replace(channels, types=tuple(types), bad=frozenset(bad))


def _sidecar(recording: Path, kind: str) -> Path | None:
    """The closest table whose name has only parts that the recording's has: BIDS's inheritance."""
    parts = {*stem(recording).split("_")}
    for folder in _folders(recording.absolute()):
        tables = sorted(folder.glob(f"*{kind}.tsv"), key=lambda table: -len(table.name))
        for table in tables:
            *entities, suffix = table.stem.split("_")
            if suffix == kind and {*entities} <= parts:
                return table
    return None


def _folders(recording: Path) -> Iterator[Path]:
    """Its own, and those above it inside a BIDS data set."""
    above = recording.parents[:4]  # the data set, a subject, a session and eeg
    roots = (depth for depth, folder in enumerate(above) if (folder / BIDS_DESCRIPTION).exists())
    yield from above[: next(roots, 0) + 1]


def _read(path: Path, required: tuple[str, ...]) -> tuple[list[int], dict[str, list[str]]]:
    """The line of each row, and the columns, in which a missing value is empty."""
    reader = csv.reader(
        io.StringIO(read_text(path, most_megabytes=200)), delimiter="\t", strict=True
    )
    rows = {}
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows[reader.line_num] = cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}") from None
    header = [re.sub(r"[ -]+", "_", name.lower()) for name in rows.pop(min(rows, default=0), [])]
    if not {*required} <= {*header}:
        raise UserError(
            f"{path} should start with the columns {' and '.join(required)}, separated by tabs, "
            f"and has {first_few(header)[:80] or 'none'}"
        )
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f"{path}: several columns are named {twice[0]}")
    width = max(place for place, name in enumerate(header) if name) + 1
    for line, row in rows.items():
        if len(row) < width or any(row[width:]):
            raise UserError(f"{path}, line {line}: {len(row)} cells under {width} columns")
    columns = {
        name: ["" if _is_missing(row[place]) else row[place] for row in rows.values()]
        for place, name in enumerate(header)
        if name
    }
    return list(rows), columns


def _is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or bool(SPREADSHEET_ERROR.fullmatch(cell))


def _seconds(path: Path, lines: list[int], name: str, cells: list[str]) -> np.ndarray:
    for line, cell in zip(lines, cells, strict=True):
        if cell and not _SECONDS.fullmatch(cell):
            raise UserError(f"{path}, line {line}: the {name} {cell!r} is not seconds, such as 1.5")
    return np.array([float(cell or "nan") for cell in cells])
