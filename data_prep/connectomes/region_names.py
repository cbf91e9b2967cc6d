"""The names of an atlas's regions, from a file of their own."""

from pathlib import Path

from manifoldnorm.errors import UserError

from ..tables import read_subject_table
from ..text import read_text

_NAME_COLUMNS = ("name", "label name", "label", "roi name", "region")
_INDEX_COLUMNS = ("index", "id", "roi label", "roi number", "number")


def read_region_names(path: Path, count: int, header: list[str] | None = None) -> list[str]:
    """A name for each of `count` regions, in the order of the files, whose own names are `header`.

    The file has one on each line, or is a table with a column of names, and perhaps their indices.
    """
    names = _by_index(path, count)
    if header and all(own.isdecimal() and int(own) in names for own in header):
        return [names[int(own)] for own in header]
    listed = [names[index] for index in sorted(names) if index or len(names) <= count]
    if len(listed) != count:
        raise UserError(
            f"{path} should name the {count} regions, and has {len(listed)} entries: give one name "
            "on each line, or a table with the column name, and leave out the background"
        )
    for own, name in zip(header or listed, listed, strict=True):
        if own != name and own in listed:
            raise UserError(
                f"{path} has {name} where the connectomes have {own}: list the regions in their "
                "order, or drop data.regions"
            )
    return listed


def _by_index(path: Path, count: int) -> dict[int, str]:
    """By the table's own indices, where 0 may be the background. Otherwise they count from 1."""
    lines = [line.strip() for line in read_text(path, most_megabytes=2).splitlines()]
    lines = [line for line in lines if line and line.lower() not in _NAME_COLUMNS]
    has_tabs = any("\t" in line for line in lines)
    if len(lines) == count and not has_tabs:
        return dict(enumerate(lines, 1))
    try:
        table = read_subject_table(path, _NAME_COLUMNS)
    except UserError:
        if has_tabs:
            raise
        return dict(enumerate(lines, 1))
    rows = [row for _, row in sorted(row for alike in table.rows.values() for row in alike)]
    names, column = [row[table.id_column] for row in rows], table.find(_INDEX_COLUMNS)
    cells = [] if column is None else ["".join(row[column : column + 1]) for row in rows]
    if len({*filter(str.isdecimal, cells)}) == len(names):
        return dict(zip(map(int, cells), names, strict=True))
    return dict(enumerate(names, 1))
