"""Runs may be averaged if they differ only in seed, fold and their value of ``split.within``."""

import json
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from manifoldnorm.files import digest

from ..runs.records import CLASSICAL, RunRecord, identifying
from .collect import Run
from .spec import Across

Item = TypeVar("Item")

_WEIGHT = "trainer.class_weight"


@dataclass
class Variant:
    """One model under one set of settings: a row of a table.

    Attributes:
        record: That of any of its runs.
        settings: Its settings and its data's, by dotted key.
        runs: Its runs in each column: by default on each data set, by name.
    """

    record: RunRecord
    settings: dict[str, Any]
    runs: dict[str, list[Run]] = field(default_factory=dict)

    @property
    def all_runs(self) -> list[Run]:
        """Its runs on every data set."""
        return [run for runs in self.runs.values() for run in runs]

    @property
    def code(self) -> str | None:
        """The version of a model of the user's own, if any of its runs recorded one."""
        return next(filter(None, (run.record.model_code for run in self.all_runs)), None)

    def marks(self, rivals: list["Variant"], expected: Mapping[str, Any]) -> dict[str, str]:
        """By key, the texts that set it apart from the defaults, `rivals` and `expected`."""
        typed = {key for run in self.all_runs for key in run.record.overrides}
        marks = {}
        for key, value in self.settings.items():
            if key.startswith("split.") and value is None:  # the split is told in words
                continue
            name = key.removesuffix(".kind")
            differs = any(other.settings.get(key, value) != value for other in rivals)
            if differs or name in typed or expected.get(key, value) != value:
                marks[key] = setting_in_words(name, value)
        if any(other.record.revisions != self.record.revisions for other in rivals):
            marks["revisions"] = f"code: {', '.join(self.record.revisions) or 'first release'}"
        if self.code and any(other.code not in (None, self.code) for other in rivals):
            marks["code"] = f"model code {self.code}"
        version = self.record.revisions, self.code
        twins = [other for other in rivals if (other.record.revisions, other.code) == version]
        if sum(other.settings == self.settings for other in twins) > 1:
            prints = (runs[0].record.dataset.fingerprint[:8] for runs in self.runs.values())
            marks["fingerprint"] = "data fingerprint " + ", ".join(prints)
        return marks


def group_variants(runs: Iterable[Run], across: Across | None = None) -> list[Variant]:
    """Groups runs into rows, in the order of their models' names and sizes, the classical last."""
    alike: dict[str, list[Variant]] = {}
    for run, settings in _with_settings(runs, across.keys if across else ()):
        record, column = run.record, column_of(run.record, across)
        candidates = alike.setdefault(_identity(record, settings), [])
        variant = next((other for other in candidates if _belongs(run, column, other)), None)
        if variant is None:
            candidates.append(variant := Variant(record, settings))
        variant.runs.setdefault(column, []).append(run)
    return sorted((each for candidates in alike.values() for each in candidates), key=_rank)


def column_of(record: RunRecord, across: Across | None) -> str:
    """The key of a run's column."""
    return across.heading(record) if across else record.dataset.name


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items that share each key, in the order of the keys' texts."""
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [groups[name] for name in sorted(groups, key=str)]


def by_within(runs: Iterable[Run]) -> list[list[Run]]:
    """The runs of each value of ``split.within``, or else all together.

    Samples are pooled only inside these, or models would be credited with telling the values apart.
    """
    return grouped(runs, lambda run: run.record.split.within)


def setting_in_words(key: str, value: Any) -> str:
    """A setting as it is typed."""
    return f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"


def _with_settings(
    runs: Iterable[Run], varied: Container[str]
) -> Iterator[tuple[Run, dict[str, Any]]]:
    """Each run with the settings of each row that it belongs to, but for the `varied` ones.

    A fold with even training classes is the same run with class weights and without, so it stands
    in whichever of those rows the other folds make.
    """
    described: dict[str, dict[str, Any]] = {}  # equal samples are one set, however described
    families: dict[str, list[tuple[Run, dict[str, Any]]]] = {}
    for run in runs:
        data = run.record.dataset
        made = described.setdefault(data.fingerprint, data.settings)
        # The angles name the task, which is a column rather than a row.
        settings = run.record.settings | {f"data.{k}": v for k, v in made.items() if k != "angles"}
        settings = {key: value for key, value in settings.items() if key not in varied}
        family = _identity(run.record, settings | {_WEIGHT: None})
        families.setdefault(family, []).append((run, settings))
    for alike in families.values():
        uneven = [own.get(_WEIGHT) for run, own in alike if not run.record.split.trains_evenly]
        rows = list(dict.fromkeys(uneven)) or [None]
        for run, settings in alike:
            for weight in rows if run.record.split.trains_evenly else [settings.get(_WEIGHT)]:
                yield run, settings | {_WEIGHT: weight}


def _rank(variant: Variant) -> tuple[Any, ...]:
    record, settings = variant.record, sorted(variant.settings.items())
    values = [(v, "") if isinstance(v, int | float) else (0, str(v)) for _, v in settings]
    kind = record.model in CLASSICAL, record.model, record.norm == "domain"
    return *kind, record.parameters, len(values), values


def _identity(record: RunRecord, settings: dict[str, Any]) -> str:
    return digest([record.model, identifying(settings), record.revisions])


def _belongs(run: Run, column: str, variant: Variant) -> bool:
    if (code := run.record.model_code) and variant.code not in (None, code):
        return False
    other = variant.runs.get(column, [run])[0]
    return other.record.dataset.fingerprint == run.record.dataset.fingerprint
