"""Targets and families, from a subject table."""

import numpy as np

from manifoldnorm.errors import UserError

from .columns import entry_key, spellings
from .quantities import read_numbers
from .tables import SubjectTable, subject_key
from .targets import Target, Targets, is_whole, look_like_classes, read_targets
from .text import first_few

SEX_COLUMNS = ("Gender", "sex")
_FAMILY_COLUMNS = ("Family_ID", "family", "fam_id", "fid")
_SEXES = {"f": "Female", "female": "Female", "m": "Male", "male": "Male"}


def read_labels(table: SubjectTable, label: str, subjects: list[str]) -> dict[str, str]:
    """The entry of each of `subjects` that has one in the column `label`.

    Spellings with one `entry_key` are one entry. Gender and sex stand in for each other.
    """
    column = _label_column(table, label)
    values = {name: value for name in subjects if (value := table.value(name, column, meaning))}
    spelling = spellings(values.values())
    if _is_sex(label) or spelling.keys() <= _SEXES.keys():
        spelling |= _SEXES
    return {name: spelling[entry_key(value)] for name, value in values.items()}


def table_targets(
    table: SubjectTable, label: str, entries: dict[str, str], target: Target
) -> Targets:
    """What the `entries` of `read_labels` are to teach.

    Every cell is text, so under ``auto`` only fractions that are unlike classes make a quantity.
    """
    texts = list(entries.values())
    numbers = read_numbers(texts)
    unlike_classes = not (is_whole(numbers.bulk) or look_like_classes(numbers.bulk))
    if target == "auto" and unlike_classes and not numbers.unit:
        target = "number"
    name = table.header[_label_column(table, label)]
    return read_targets(np.array(texts, str), target, table.path, name, list(entries))


def read_families(table: SubjectTable, column: str, subjects: list[str]) -> list[str] | None:
    """Each subject's family; `None` if `column` is ``"auto"`` and the table has no such column.

    A subject with a blank entry is a family of one. Families are compared as ids are, since two
    spellings of one would put its members on both sides of a split.
    """
    index = table.find(_FAMILY_COLUMNS) if column == "auto" else table.require((column,))
    if index is None:
        return None
    families = [table.value(name, index, _family_key) for name in subjects]
    spelling = {_family_key(family): family.casefold() for family in families if family}
    return [
        spelling[_family_key(family)] if family else f"subject {name}"
        for name, family in zip(subjects, families, strict=True)
    ]


def read_family_table(table: SubjectTable, column: str, subjects: list[str]) -> list[str] | None:
    """Like `read_families`, from a table of its own, which must cover every subject."""
    table.require(_FAMILY_COLUMNS if column == "auto" else (column,))
    if absent := [name for name in subjects if subject_key(name) not in table.rows]:
        raise UserError(f"{table.path}: no row for {first_few(absent)}")
    return read_families(table, column, subjects)


def meaning(value: str) -> str:
    """What two spellings of one entry share."""
    return _SEXES.get(entry_key(value), entry_key(value))


def _family_key(family: str) -> str:
    return subject_key(entry_key(family))


def _label_column(table: SubjectTable, label: str) -> int:
    return table.require((label, *SEX_COLUMNS) if _is_sex(label) else (label,))


def _is_sex(label: str) -> bool:
    return label.casefold() in ("gender", "sex")
