"""Scans and a subject table to the recipe of a prepared set."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from ..errors import UserError
from ..files import digest
from ..parts import PartWriter
from ..recipe import Part, Recipe
from .labels import demographics, read_families, read_family_table, read_labels
from .settings import Preprocessing, Scan, Settings
from .tables import read_subject_table, subject_key
from .text import first_few
from .volume import preprocess

log = logging.getLogger(__name__)

_SAMPLED_BYTES = 1 << 16

# Finds a subject's files, or says why it cannot.
FindScan = Callable[[], Scan]


class Selection(Settings):
    """Which subjects make a cohort, and how they are labelled.

    Attributes:
        label: The table's column that holds the classes.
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
    family: str | None = "auto"
    families: Path | None = None
    subjects: PositiveInt | None = None
    seed: NonNegativeInt = 0
    exclude: tuple[str, ...] = ()
    skip_unlabelled: bool = False
    workers: PositiveInt | None = None


def cohort(
    name: str, root: Path, scans: Mapping[str, FindScan], labels: Path, options: dict[str, Any]
) -> Recipe:
    """The recipe for `scans`, by subject, with the settings of `Selection` and `Preprocessing`."""
    chosen = {key: options.pop(key) for key in Selection.model_fields if key in options}
    selection = Selection.parse(chosen, "data.")
    settings = cohort_preprocessing(options)
    table = read_subject_table(labels)
    subjects = _without(sorted(scans), selection.exclude, root)
    classes = read_labels(table, selection.label, subjects)
    if not classes:
        examples = first_few(subjects, 3)
        raise UserError(f"{labels}: no {selection.label} for any subject in {root} ({examples})")
    if selection.skip_unlabelled and (skipped := [s for s in subjects if s not in classes]):
        log.warning("Left out for having no %s: %s", selection.label, first_few(skipped))
        subjects = list(classes)
    if unscanned := len(table.rows.keys() - map(subject_key, scans)):
        log.info("%d of the %d subjects in %s have no scan", unscanned, len(table.rows), labels)
    subjects = _draw(subjects, selection.subjects, selection.seed, root)

    groups = None
    if selection.family and selection.families:
        family_table = read_subject_table(selection.families.expanduser())
        groups = read_family_table(family_table, selection.family, subjects)
    elif selection.family:
        groups = read_families(table, selection.family, subjects)

    unlabelled = UserError(
        f"{labels}: no {selection.label} for this subject; add it, or set data.skip_unlabelled=true"
    )
    class_names = sorted({classes[subject] for subject in subjects if subject in classes})
    indices = {class_name: index for index, class_name in enumerate(class_names)}
    return Recipe(
        name=name,
        **layout(settings),
        parts=[
            _part(subject, scans[subject], settings)
            if subject in classes
            else _failing(subject, unlabelled)
            for subject in subjects
        ],
        class_names=class_names,
        # A subject without a label fails, so its placeholder is never stored.
        labels=[indices.get(classes.get(subject, ""), -1) for subject in subjects],
        ids=subjects,
        groups=groups,
        summary=demographics(table, subjects),
        provenance={
            **selection.model_dump(mode="json", exclude={"workers"}),
            "root": str(root.absolute()),
            "labels": str(labels.absolute()),
        },
        workers=selection.workers,
    )


def cohort_preprocessing(options: dict[str, Any]) -> Preprocessing:
    """Checks the preprocessing of a cohort, whose samples must all have one shape."""
    settings = Preprocessing.parse(options, "data.")
    if settings.size is None:
        raise UserError("data.size=null: a cohort needs one size, such as 32 or [32,40,32]")
    return settings


def layout(settings: Preprocessing, **more: Any) -> dict[str, Any]:
    """The fields of a recipe that follow from its preprocessing and any `more` settings."""
    return {
        "settings": {"preprocessing": settings.model_dump(mode="json"), **more},
        "kind": "sphere" if settings.representation == "odf" else "spd",
        "shape": (1, *(settings.size or ()), *settings.point),
        "dtype": "float32",
    }


def write_subject(scan: Scan, settings: Preprocessing, out: PartWriter) -> None:
    """Stores one subject's field, notes and picture."""
    field, notes = preprocess(scan, settings, out.picture)
    if "order_lowered_from" in notes:
        log.warning(
            "%s: too few directions, so %s has order %d", scan.bvals, notes["model"], notes["order"]
        )
    out.notes.update(notes)
    out.append(field[None, None])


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


def _part(subject: str, find: FindScan, settings: Preprocessing) -> Part:
    try:
        scan = find()
        source = [_identity(path) for path in (scan.dwi, scan.bvals, scan.bvecs, scan.mask) if path]
    except OSError as error:
        return _failing(subject, UserError(f"{error.filename}: {error.strerror}"))
    except UserError as error:
        return _failing(subject, error)
    return Part(subject, partial(write_subject, scan, settings), source=source)


def _failing(subject: str, error: UserError) -> Part:
    """A subject that fails with the others' work, so that they are finished and kept."""

    def write(out: PartWriter) -> None:
        raise error

    return Part(subject, write)


def _identity(path: Path) -> list[int | str]:
    """Changes with a file's content, without reading a gigabyte of it.

    A gzip file ends with the checksum of all it holds, so it keeps its identity when copied.
    Another large file is known by its time of modification.
    """
    status = path.stat()
    with path.open("rb") as file:
        ends = file.read(_SAMPLED_BYTES)
        file.seek(max(len(ends), status.st_size - _SAMPLED_BYTES))
        ends += file.read()
    covered = path.suffix.lower() == ".gz" or len(ends) == status.st_size
    return [status.st_size, hashlib.sha256(ends).hexdigest(), 0 if covered else status.st_mtime_ns]
