"""Whose each trial is, and what a table says about them."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError

from ..annotations import subjects_from_ids
from ..columns import canonical_name
from ..labels import read_labels
from ..tables import SubjectTable, read_subject_table, subject_key
from ..text import read_text
from .array_epochs import ID
from .collection import Entry
from .sources import Epochs, Source, Trials

log = logging.getLogger(__name__)

_SHARED = ("family", "site")  # not group, which in a table of subjects is the diagnosis


def subject_table(path: Path, labels: Path | None) -> SubjectTable | None:
    """The table `labels`, or else the folder's ``participants.tsv`` if it has one."""
    if labels is not None:
        return read_subject_table(labels.expanduser())
    if not (participants := path / "participants.tsv").is_file():
        return None
    lists_only_ids = read_text(participants, 200).partition("\n")[0].strip() == "participant_id"
    return None if lists_only_ids else read_subject_table(participants)


def with_ids_as_subjects(source: Source, trials: Trials) -> Trials:
    """Epochs whose ids repeat get them as their subjects, unless something else groups them."""
    if not isinstance(source, Epochs):
        return trials
    columns = {name: values.tolist() for name, values in trials.columns.items()}
    if "group" not in source.wanted:  # in metadata it is a diagnosis
        columns.pop("group", None)
    key = next((name for name in columns if name.lower() in ("id", "ids")), ID)
    return trials.having(subjects_from_ids(columns.get(key, []), columns, source.name))


def with_subjects(entries: Sequence[Entry], files: Sequence[Trials]) -> list[Trials]:
    """Spells each subject one way. Refuses several files whose subjects are simply unknown."""
    known = [(trials.columns.get("subject", np.array([""])) != "").all() for trials in files]
    if not all(known):
        unknown = entries[known.index(False)]
        is_one = len(files) == 1 or {"run", "session"} & unknown.matched.keys()
        if not is_one or any("subject" in trials.columns for trials in files):
            raise UserError(
                f"{unknown.path} does not say whose all its signals are, and splits must know: "
                "mark the subject in the path, as in data.pattern='{subject}_*' or "
                "'{subject}/*', or give data.pattern='{run}' if all files are one subject's"
            )
        if len(files) > 1:
            log.info("data.pattern has no {subject}, so all files are taken as one subject's")
        return list(files)
    spelling: dict[str, str] = {}
    spelt = []
    for trials in files:
        names, places = np.unique(trials.columns["subject"], return_inverse=True)
        usual = [spelling.setdefault(subject_key(name), name) for name in names.tolist()]
        spelt.append(trials.having({"subject": np.array(usual, str)[places]}))
    return spelt


def with_table(files: Sequence[Trials], table: SubjectTable, asked: Sequence[str]) -> list[Trials]:
    """With the table's families and sites, and those of the columns `asked` for that it has."""
    if "subject" not in files[0].columns:
        raise UserError(f"{table.path} lists subjects, and the files name none: set data.pattern")
    subjects = sorted({name for trials in files for name in trials.columns["subject"].tolist()})
    rows = _row_names(table, subjects)
    headers = {
        canonical_name(name): name for name in table.header if canonical_name(name) in _SHARED
    }
    columns = {key: read_labels(table, name, [*rows.values()]) for key, name in headers.items()}
    columns |= {
        name: read_labels(table, name, [*rows.values()]) for name in asked if has(table, name)
    }
    if "family" in columns:  # a subject without one is a family of one
        columns["family"] = {row: f"subject {row}" for row in rows.values()} | columns["family"]
    described = []
    for trials in files:
        names, places = np.unique(trials.columns["subject"], return_inverse=True)
        added = {
            key: np.array([values.get(rows[name], "") for name in names], str)[places]
            for key, values in columns.items()
            if key not in trials.columns
        }
        described.append(trials.having(added))
    return described


def has(table: SubjectTable, column: str) -> bool:
    """Whether the table has a column, for which gender and sex stand in for each other."""
    is_sex = column.casefold() in ("gender", "sex")
    return table.find(("gender", "sex") if is_sex else (column,)) is not None


def _row_names(table: SubjectTable, subjects: list[str]) -> dict[str, str]:
    """Each subject as the table names it, where one side says ``Subject01`` and the other ``1``."""

    def bare(name: str) -> str:
        return subject_key(re.sub(r"(?i)^(subject|subj|sub|participant|s)[-_ ]?(?=\d)", "", name))

    alike: dict[str, list[str]] = {}
    for key in table.rows:
        alike.setdefault(bare(key), []).append(key)
    matches = {name: alike.get(bare(name), []) for name in subjects}
    return {name: keys[0] if len(keys) == 1 else name for name, keys in matches.items()}
