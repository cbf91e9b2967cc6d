"""Scans and a subject table to the recipe of a prepared set."""

import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt, field_validator

from manifoldnorm.errors import UserError
from manifoldnorm.files import digest

from ..labels import read_families, read_family_table, read_labels, table_targets
from ..named_columns import read_columns
from ..recipe import Recipe
from ..tables import read_subject_table, subject_key
from ..targets import Target
from ..text import first_few
from .settings import Settings
from .subjects import FindScan, Subjects, failing_part
from .summary import summarise

log = logging.getLogger(__name__)


class Selection(Settings):
    """Which subjects make a cohort, and how they are labelled.

    Attributes:
        label: The table's column to learn.
        target: Whether it holds classes or a quantity.
        columns: Other columns of the table, to keep in the set and in its runs' predictions.
        split_columns: Likewise, those that the split and the domains name: each a name, a
            list of names, or `None`.
        family: The column whose equal entries splits keep together. ``"auto"`` takes
            ``Family_ID`` or ``family`` if there is one; `None` takes none.
        families: A second table that holds that column, such as HCP's restricted one.
        subjects: Draws this many at random; all by default.
        seed: Seeds that draw. A smaller draw is part of a larger one.
        exclude: Subjects to leave out.
        skip_unlabelled: Leaves out scans without a label, which are otherwise errors.
        workers: How many subjects to prepare at once.
    """

    label: str = "Gender"
    target: Target = "auto"
    columns: tuple[str, ...] = ()
    split_columns: tuple[str | None, ...] = ()
    family: str | None = "auto"
    families: Path | None = None
    subjects: PositiveInt | None = None
    seed: NonNegativeInt = 0
    exclude: tuple[str, ...] = ()
    skip_unlabelled: bool = False
    workers: PositiveInt | None = None

    @field_validator("exclude", "columns", mode="before")
    @classmethod
    def _one_name_needs_no_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str | int) else names

    @field_validator("split_columns", mode="before")
    @classmethod
    def _in_one_list(cls, given: Any) -> Any:
        return [name for item in given for name in (item if isinstance(item, list) else [item])]


def cohort(
    name: str, root: Path, scans: Mapping[str, FindScan], labels: Path, options: dict[str, Any]
) -> Recipe:
    """The recipe for `scans`, by subject, with the settings of `Selection` and `Preprocessing`."""
    chosen = {key: options.pop(key) for key in Selection.model_fields if key in options}
    selection = Selection.parse(chosen, "data.")
    maker = Subjects(options)
    table = read_subject_table(labels)
    subjects = _without(sorted(scans), selection.exclude, root)
    entries = read_labels(table, selection.label, subjects)
    if not entries:
        examples = first_few(subjects, 3)
        raise UserError(f"{labels}: no {selection.label} for any subject in {root} ({examples})")
    if selection.skip_unlabelled and (skipped := [s for s in subjects if s not in entries]):
        log.warning("Left out for having no %s: %s", selection.label, first_few(skipped))
        subjects = list(entries)
    if unscanned := len(table.rows.keys() - map(subject_key, scans)):
        log.info("%d of the %d subjects in %s have no scan", unscanned, len(table.rows), labels)
    subjects = _draw(subjects, selection.subjects, selection.seed, root)

    groups = None
    if selection.family and selection.families:
        family_table = read_subject_table(selection.families.expanduser())
        groups = read_family_table(family_table, selection.family, subjects)
    elif selection.family:
        groups = read_families(table, selection.family, subjects)

    unlabelled = (
        f"{labels}: no {selection.label} for this subject; add it, or set data.skip_unlabelled=true"
    )
    entries = {subject: entries[subject] for subject in subjects if subject in entries}
    targets = table_targets(table, selection.label, entries, selection.target)
    label_of = dict(zip(entries, targets.labels.tolist(), strict=True))
    maker.measure_regions({subject: scans[subject] for subject in entries or subjects})
    asked = filter(None, [*selection.columns, *selection.split_columns])
    return Recipe(
        name=name,
        **maker.layout(),
        parts=[
            maker.part(subject, scans[subject])
            if subject in entries
            else failing_part(subject, unlabelled)
            for subject in subjects
        ],
        class_names=targets.class_names,
        quantity=targets.quantity,
        # A subject without a label fails, so its placeholder is never stored.
        labels=[label_of.get(subject, -1) for subject in subjects],
        ids=subjects,
        groups=groups,
        columns=read_columns(table, asked, subjects, groups),
        summary=summarise(table, subjects, targets),
        provenance={
            **selection.model_dump(mode="json", exclude={"workers"}),
            "root": str(root.absolute()),
            "labels": str(labels.absolute()),
        },
        workers=selection.workers,
    )


def subject_folders(root: Path, pattern: str) -> list[Path]:
    """The folders under `root` that match `pattern`."""
    if not root.is_dir():
        raise UserError(f"data.root={root}: no such folder")
    return sorted(path for path in root.glob(pattern) if path.is_dir())


def _without(subjects: list[str], exclude: tuple[str, ...], root: Path) -> list[str]:
    keys = Counter(map(subject_key, subjects))
    if alike := [subject for subject in subjects if keys[subject_key(subject)] > 1]:
        raise UserError(f"{root}: a table cannot tell apart the ids {first_few(alike)}")
    if unknown := [subject for subject in exclude if subject_key(subject) not in keys]:
        raise UserError(f"data.exclude: {root} has no scan of {first_few(unknown)}")
    excluded = set(map(subject_key, exclude))
    if len(excluded) == len(keys):
        raise UserError("data.exclude leaves no subject")
    return [subject for subject in subjects if subject_key(subject) not in excluded]


def _draw(subjects: list[str], count: int | None, seed: int, root: Path) -> list[str]:
    if count and count > len(subjects):
        raise UserError(f"data.subjects={count}: {root} offers only {len(subjects)}")
    # Ranking by a hash keeps the rest of a draw when one subject is added or excluded.
    return sorted(sorted(subjects, key=lambda name: digest([seed, subject_key(name)]))[:count])
