"""The files under a path, each opened and with what its name says."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError

from ..columns import canonical_name
from ..text import first_few
from .array_epochs import ID
from .folders import signal_files, stem
from .naming import Pattern, evident_parts
from .sources import Recording, Source, Trials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A file before it is opened.

    Attributes:
        name: Its path under the folder, which names its samples.
        evident: The columns that its path evidently gives.
        matched: Those that a pattern gives, which overrule even the file's own.
    """

    path: Path
    name: str
    evident: dict[str, str]
    matched: dict[str, str]

    def describe(self, trials: Trials) -> Trials:
        """The trials with the columns of the file's path, and with their own under usual names."""
        usual = {
            canonical_name(name): values
            for name, values in trials.columns.items()
            if canonical_name(name) not in trials.columns
        }
        return trials.having(self.evident | dict(trials.columns) | usual | self.matched)

    def ids(self, source: Source, trials: Trials) -> list[str]:
        """The file with each epoch's own id or index, or with the second at which it starts."""
        if isinstance(source, Recording):
            seconds = np.round(trials.positions / source.sfreq, 6)
            return [f"{self.name}@{second:.12g}s" for second in seconds]
        return [f"{self.name}#{epoch}" for epoch in trials.columns.get(ID, trials.positions)]


def find_entries(path: Path, pattern: str | None, must_match: bool = True) -> list[Entry]:
    """The file `path`, or those under it. With `must_match`, only those that fit the pattern."""
    matcher = Pattern(pattern or "*")
    entries, others = [], []
    for file in signal_files(path):
        name = file.relative_to(path) if path.is_dir() else Path(file.name)
        matched = matcher.parts(file)
        if matched is None and must_match:
            others.append(name.as_posix())
        else:
            evident = evident_parts(name.with_name(stem(file)).as_posix())
            entries.append(Entry(file, name.as_posix(), evident, matched or {}))
    if not entries:
        raise UserError(f"data.pattern={pattern} matches no file: there are {first_few(others, 4)}")
    if others:
        log.warning("Left out files that data.pattern does not match: %s", first_few(others, 4))
    _refuse_copies(entries)
    return entries


def joined_columns(files: Sequence[Trials], names: Iterable[str]) -> dict[str, list[str]]:
    """Each column through all files, and empty where a file lacks it."""
    return {
        name: [
            value
            for trials in files
            for value in trials.columns.get(name, np.full(len(trials), "")).tolist()
        ]
        for name in names
    }


def with_runs(entries: Sequence[Entry], files: Sequence[Trials]) -> list[Trials]:
    """Where a subject has several files that name no run, each file is one."""
    subjects = [{*trials.columns.get("subject", [""])} for trials in files]
    if sum(map(len, subjects)) == len(set().union(*subjects)):
        return list(files)
    return [
        trials if "run" in trials.columns else trials.having({"run": _bare(entry)})
        for entry, trials in zip(entries, files, strict=True)
    ]


def _bare(entry: Entry) -> str:
    return entry.name.removesuffix(entry.path.name) + stem(entry.path)


def _refuse_copies(entries: Sequence[Entry]) -> None:
    """One recording in two formats would be trained on and scored."""
    first = {_bare(entry): entry for entry in reversed(entries)}
    for entry in entries:
        if (other := first[_bare(entry)]) is not entry:
            raise UserError(
                f"{other.path} and {entry.path.name} look like one recording in two formats: "
                f"choose one with data.pattern='*{other.path.suffix}'"
            )
