"""Subject tables, as people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from manifoldnorm.errors import UserError

from .columns import entry_key, folded
from .text import SPREADSHEET_ERROR, first_few, read_text

_ID_COLUMNS = ("participant_id", "Subject", "subject_id", "participant", "sub", "id", "sub_id")
_HEADER_WITHIN = 50  # lines
_MISSING = {"", "-", "?", "n/a", "na", "nan", "null"}


@dataclass(frozen=True)
class SubjectTable:
    """A table with a column of subject ids.

    Attributes:
        path: The file.
        header: The names of its columns.
        id_column: The one that names the subjects.
        rows: The rows of each subject, with their line numbers, by `subject_key`.
    """

    path: Path
    header: list[str]
    id_column: int
    rows: dict[str, list[tuple[int, list[str]]]]

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of `names` that the table has, however it is spelt."""
        return _find(self.path, self.header, names)

    def require(self, names: Sequence[str]) -> int:
        """Like `find`, for a column that must be there."""
        if (column := self.find(names)) is None:
            present = first_few([name for name in self.header if name])
            raise UserError(f"{self.path}: no column {names[0]!r}; it has {present}")
        return column

    def value(self, subject: str, column: int, meaning: Callable[[str], str]) -> str | None:
        """A subject's entry in a column; `None` if it is blank or the subject has no row.

        The entries of a subject with several rows must have one `meaning`.
        """
        entries = {
            meaning(cell): (line, cell)
            for line, row in self.rows.get(subject_key(subject), [])
            if column < len(row) and not _is_missing(cell := _whole(row[column]))
        }
        if len(entries) > 1:
            (line, cell), (other_line, other) = islice(entries.values(), 2)
            raise UserError(
                f"{self.path}: {self.header[column]} of subject {subject} is {cell!r} on line "
                f"{line} and {other!r} on line {other_line}"
            )
        return next((cell for _, cell in entries.values()), None)


def read_subject_table(path: Path, id_columns: Sequence[str] = _ID_COLUMNS) -> SubjectTable:
    """Reads a table of text, whatever its separator and whatever stands above its header."""
    lines = io.StringIO(read_text(path, most_megabytes=200)).readlines()
    start, separator, header = _header(path, lines, id_columns)
    lines[: start - 1] = ["\n"] * (start - 1)  # a title may hold a stray quote
    ids = _find(path, header, id_columns) or 0
    rows: dict[str, list[tuple[int, list[str]]]] = {}
    for line, row in _rows(path, lines, separator):
        if ids >= len(row) or not row[ids] or row == header:
            continue
        if any(row[len(header) :]) or (separator == " " and 1 < len(row) < len(header)):
            raise UserError(f"{path}, line {line}: {len(row)} cells under {len(header)} columns")
        rows.setdefault(subject_key(row[ids]), []).append((line, row))
    return SubjectTable(path, header, ids, rows)


def subject_key(name: str) -> str:
    """What is left of an id without `sub-`, letter case and what spreadsheets do to numbers."""
    name = _whole(folded(name).removeprefix("'").removeprefix("sub-"))
    if re.fullmatch(r"\d{1,3}([,.' ]\d{3})+|\d+", name):
        return re.sub(r"\D", "", name).lstrip("0") or "0"
    return name


def _rows(path: Path, lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line."""
    # Only a quote that is never closed draws the extra line into a row that starts before it.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if line <= len(lines) < reader.line_num:
                raise csv.Error("a quote is not closed")
            yield line, [" ".join(cell.split()) for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}") from None


def _header(path: Path, lines: list[str], ids: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line, separator and cells of the first row that names a column of ids and another."""
    # Spaces separate columns only if nothing else does: a title has spaces too.
    for separators in (",\t;|", " "):
        for (line, text), separator in product(enumerate(lines[:_HEADER_WITHIN], 1), separators):
            with suppress(UserError):
                _, row = next(_rows(path, [text], separator))
                if len(set(row) - {""}) > 1 and {*map(_plain, ids)} & {*map(_plain, row)}:
                    return line, separator, row
    raise UserError(
        f"{path}: found no header with a column of ids ({', '.join(ids)}) and "
        "another column, separated by commas, tabs, semicolons, bars or spaces"
    )


def _find(path: Path, header: list[str], names: Sequence[str]) -> int | None:
    for name in names:
        columns = [index for index, cell in enumerate(header) if _plain(cell) == _plain(name)]
        if len(columns) > 1:
            raise UserError(f"{path}: {len(columns)} columns are named {header[columns[0]]!r}")
        if columns:
            return columns[0]
    return None


def _is_missing(cell: str) -> bool:
    return entry_key(cell) in _MISSING or bool(SPREADSHEET_ERROR.fullmatch(cell))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def _whole(cell: str) -> str:
    """Drops the zero decimals that a spreadsheet gives to a whole number."""
    match = re.fullmatch(r"(.*\d)[.,]0{1,2}", cell)
    return match[1] if match else cell
