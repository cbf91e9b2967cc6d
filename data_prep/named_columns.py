"""The columns of a subject table that were asked for. No other leaves the table."""

from collections.abc import Iterable

from .columns import as_text, canonical_name
from .labels import read_families, read_labels
from .tables import SubjectTable


def read_columns(
    table: SubjectTable, names: Iterable[str], subjects: list[str], families: list[str] | None
) -> dict[str, list[str]]:
    """The columns with these names, each under its `canonical_name` unless another has that.

    The families are a set's column ``group`` already, so asking for it adds nothing.
    """
    columns = {"group": families} if families else {}
    for name in sorted(set(names), key=lambda name: (name != canonical_name(name), name)):
        if name not in columns:
            known, values = canonical_name(name), _column(table, name, subjects, families)
            if columns.setdefault(known, values) != values:
                columns[as_text(name)] = values
    return {name: values for name, values in columns.items() if name != "group" or not families}


def _column(
    table: SubjectTable, name: str, subjects: list[str], families: list[str] | None
) -> list[str]:
    known, column = canonical_name(name), table.find([name])
    if known == "subject" and column in (None, table.id_column):
        return subjects
    if known in ("group", "family") and column is None and families:
        return families
    alike = [other for other in table.header if canonical_name(other) == known]
    if column is None and len(alike) == 1:
        (name,) = alike
    if known == "family":
        return read_families(table, name, subjects) or []
    entries = read_labels(table, name, subjects)
    return [entries.get(subject, "") for subject in subjects]
