"""Which trials of the files make samples, and what labels each."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from manifoldnorm.errors import UserError

from ..columns import canonical_name
from ..tables import SubjectTable
from ..text import first_few
from .collection import Entry
from .cutting import as_a_whole
from .events import check_all_occur, events_of, only, renamed
from .options import Options
from .sources import EVENT, Recording, Source, Trials
from .subjects import has, with_ids_as_subjects, with_subjects, with_table

log = logging.getLogger(__name__)

_NAMED_LABEL = "label"  # the part of a pattern that labels a file
_AS_FILED = "event before renaming"
_OTHER_WAYS = (
    "take the label from its path, as in data.pattern='{subject}_{label}', or from a table of "
    "subjects, with data.labels=FILE data.label=COLUMN"
)


@dataclass(frozen=True)
class Selection:
    """One file's labelled trials.

    Attributes:
        label: The column of their labels.
    """

    entry: Entry
    source: Source
    trials: Trials
    label: str

    @property
    def events(self) -> set[str]:
        """The events that they came from, as the file names them."""
        return {*np.unique(self.trials.columns.get(_AS_FILED, [])).tolist()}


def select(
    entries: Sequence[Entry],
    sources: Sequence[Source],
    table: SubjectTable | None,
    options: Options,
) -> list[Selection]:
    """The chosen trials that have a label, in the files that have any."""
    label = options.label or (_NAMED_LABEL if _NAMED_LABEL in entries[0].matched else None)
    at_events = bool(options.events) or not (label and _labels_files(label, entries, table))
    if options.events:
        check_all_occur("data.events", options.events, _event_names(sources))
    files = [
        entry.describe(_trials(source, options, at_events))
        for entry, source in zip(entries, sources, strict=True)
    ]
    if at_events and not options.events and label in (None, EVENT):
        _refuse_mere_notes(sources, files)
    if len(files) == 1:  # several files must say whose they are
        files = [with_ids_as_subjects(sources[0], files[0])]
    files = with_subjects(entries, files)
    asked = [*options.columns, *filter(None, [label])]
    if table and ("subject" in files[0].columns or any(has(table, name) for name in asked)):
        files = with_table(files, table, asked)
    if label:
        label = column_named("data.label", label, files, table)

    chosen = []
    for entry, source, trials in zip(entries, sources, files, strict=True):
        column = label or source.label
        if column not in trials.columns and not label:
            raise UserError(f"{source.name} has no labels: save them as y, or {_OTHER_WAYS}")
        if EVENT in trials.columns:
            trials = trials.having({_AS_FILED: trials.columns[EVENT]})
        trials = trials.having({column: trials.columns.get(column, "")})
        if options.events:
            trials = renamed(trials, source.label, options.events)
        chosen.append(Selection(entry, source, trials, column))
    return _labelled(chosen, options)


def column_named(key: str, typed: str, files: Sequence[Trials], table: SubjectTable | None) -> str:
    """The column that the user means, in any letter case."""
    names = [*{name: None for trials in files for name in trials.columns if name != _AS_FILED}]
    alike = [name for name in names if name.casefold() == canonical_name(typed).casefold()]
    if typed not in names and len(alike) != 1:
        names += [name for name in (table.header if table else ()) if name]
        raise UserError(
            f"{key}={typed} is not a column: there are {first_few(names, 20) or 'none'}"
        )
    return typed if typed in names else alike[0]


def left_out(files: Sequence[Selection], kept: Sequence[Trials], why: str) -> list[Selection]:
    """The files with only the `kept` trials. Names those that have none left."""
    empty = [file.entry.name for file, trials in zip(files, kept, strict=True) if not len(trials)]
    if len(empty) == len(files):
        raise UserError(f"no sample is left: {first_few(empty, 2)} {why}")
    if empty:
        log.warning("Left out %s, which %s", first_few(empty, 4), why)
    return [replace(file, trials=some) for file, some in zip(files, kept, strict=True) if len(some)]


def _labels_files(label: str, entries: Sequence[Entry], table: SubjectTable | None) -> bool:
    """Whether the label belongs to whole files, and not to their events."""
    parts = {name.casefold() for entry in entries for name in entry.evident | entry.matched}
    return canonical_name(label).casefold() in parts or bool(table and has(table, label))


def _event_names(sources: Sequence[Source]) -> list[np.ndarray]:
    return [
        trials.columns.get(source.label, np.array([], str))
        for source in sources
        for trials in (source.events if isinstance(source, Recording) else [source.trials])
    ]


def _trials(source: Source, options: Options, at_events: bool) -> Trials:
    if isinstance(source, Recording):
        return events_of(source, options.events) if at_events else as_a_whole(source)
    if options.events and source.label not in source.trials.columns:
        raise UserError(f"{source.name} has no events for data.events to choose from")
    return only(source.trials, source.label, options.events)


def _refuse_mere_notes(sources: Sequence[Source], files: Sequence[Trials]) -> None:
    """A lone annotation in each recording, such as its total time, is no class."""
    if all(isinstance(source, Recording) for source in sources) and max(map(len, files)) < 2:
        notes = [name for trials in files for name in trials.columns[EVENT].tolist()]
        but = f" but {notes[0]!r} (see data.events)" if notes else ""
        raise UserError(f"{sources[0].name} has no events{but}: {_OTHER_WAYS}")


def _labelled(files: Sequence[Selection], options: Options) -> list[Selection]:
    labels = [file.trials.columns[file.label] for file in files]
    check_all_occur("data.classes", options.classes, labels)
    if gaps := sum((values == "").sum() for values in labels if (values != "").any()):
        log.warning("Left out %d trials that have no %s", gaps, files[0].label)
    kept = [
        renamed(file.trials[values != ""], file.label, options.classes)
        for file, values in zip(files, labels, strict=True)
    ]
    chosen = " that is chosen" if options.events or options.classes else ""
    return left_out(files, kept, f"gave no {files[0].label}{chosen}")
