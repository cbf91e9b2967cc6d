"""One subject's file as a grid of numbers."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError, first_line

from ..arrays import ArrayFile
from ..text import SPREADSHEET_ERROR, first_few, read_text

SUFFIXES = (".1d", ".tsv", ".csv", ".txt", ".npy", ".mat")

_MISSING = re.compile(r"|n/?a|nan|null|none|[-?]", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_NO_REGION = re.compile(  # what leads a table: pandas' index, a clock, or 3dROIstats' two columns
    r"|unnamed: 0|index|node|(time|frame|volume|tr)s?([ _]?(points?|s|\(s\)))?|t|file|sub-brick",
    re.IGNORECASE,
)

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Grid:
    """Numbers, with NaN for a missing one, and the names of their columns and rows if any."""

    values: np.ndarray
    columns: list[str] | None = None
    rows: list[str] | None = None

    @classmethod
    def of(cls, array: np.ndarray, regions: list[str] | None = None) -> "Grid":
        """Checks an array, of which one axis may have names. A complaint lacks its subject."""
        values = np.squeeze(array)
        if values.ndim != 2 or values.dtype.kind not in "iuf" or not values.size:
            raise UserError(
                f"holds {array.dtype} of shape {array.shape}: give real numbers, as time × "
                "regions or regions × regions"
            )
        rows, columns = (regions if regions and len(regions) == n else None for n in values.shape)
        if regions and not (rows or columns):
            raise UserError(f"has shape {array.shape}, and there are {len(regions)} names")
        return cls(values.astype(float), columns, rows)

    @property
    def transposed(self) -> "Grid":
        """With rows for columns."""
        return Grid(self.values.T, self.rows, self.columns)


def read_grid(path: Path) -> Grid:
    """Reads a file with any of `SUFFIXES`. Every complaint names it."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"{path} is no connectome: give one of {', '.join(SUFFIXES)}")
    if suffix not in (".npy", ".mat"):
        return _table(path)
    values = ArrayFile(path).read("X") if suffix == ".npy" else _matlab(path)
    try:
        return Grid.of(values)
    except UserError as error:
        raise UserError(f"{path} {error}") from None


def _matlab(path: Path) -> np.ndarray:
    """The one variable of numbers with two axes or more."""
    from pymatreader import read_mat

    try:
        variables = read_mat(path)
    except Exception as error:  # the readers meet a damaged file with errors of any type
        raise UserError(f"{path} cannot be read ({first_line(error)}): save it again") from error
    grids = [
        name
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.ndim > 1 and value.dtype.kind in "iufc"
    ]
    if len(grids) != 1 and "X" not in grids:
        raise UserError(
            f"{path} has {len(grids)} matrices ({first_few(grids)}): name the one to use X"
        )
    return variables["X" if "X" in grids else grids[0]]


def _table(path: Path) -> Grid:
    rows, separator = _rows(path)
    header, body = _header_and_body(path, rows, separator)
    lines, table = _rectangle(path, header, body, separator)
    names = _fitted(path, header, width := table.shape[1], separator)
    leading, row_names = 0, None
    while leading < min(2, width - 1):
        is_text = not any(_is_value(cell, separator) for cell in table[:, leading])
        if not (is_text or (names and _NO_REGION.fullmatch(names[leading]))):
            break
        row_names = [cell.strip() for cell in table[:, leading]] if is_text else row_names
        leading += 1
    values = _numbers(path, table[:, leading:], lines, separator)
    names = names and names[leading:]
    if names and row_names and len({*names} & {*row_names}) == len(names):  # a matrix, in any order
        values, row_names = values[[row_names.index(name) for name in names]], names
    if names is None and len(values) > 3 and _is_clock(values[:, 0]):
        values = values[:, 1:]
    if names is None and _is_numbering(values):
        names, values = [f"{number:.0f}" for number in values[0]], values[1:]
    if names == [str(number) for number in range(values.shape[1])]:  # pandas' way to name nothing
        names = None
    return Grid(values, names, row_names)


def _rows(path: Path) -> tuple[list[Row], str]:
    """The cells of each line that is not blank. The longer lines show the separator."""
    text = read_text(path, most_megabytes=200).replace("−", "-")
    lines = [(k, line) for k, line in enumerate(text.splitlines(), 1) if line.strip(" ")]
    if not re.search(r"\d", text):
        raise UserError(f"{path} holds no numbers: exclude it, or run its pipeline again")
    usual = sorted((line for _, line in lines[len(lines) // 2 :]), key=len)[-1]
    separator = next((mark for mark in "\t;|," if mark in usual), " ")
    try:
        return [(k, _cells(line, separator)) for k, line in lines], separator
    except csv.Error as error:
        raise UserError(f"{path}: {error}") from None


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        line = line.strip() if separator == " " else line
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(None if separator == " " else separator)


def _header_and_body(
    path: Path, rows: list[Row], separator: str
) -> tuple[list[str] | None, list[Row]]:
    """The header is the last line of words above the numbers, unless it is a mere title."""
    header, start = None, 0
    for index, (_, cells) in enumerate(rows):
        words = [cell for cell in cells[1:] if not _is_value(cell, separator)]
        numbers = sum(bool(_NUMBER.fullmatch(_plain(cell, separator))) for cell in cells)
        is_remark = "".join(cells[:1]).startswith("#") and not _is_value(cells[0], separator)
        numbers_columns = numbers > 1 and _NO_REGION.fullmatch(cells[0].strip()) and header is None
        if numbers_columns and all(cell.strip().isdecimal() for cell in cells[1:]):
            header, start = cells, index + 1
        elif numbers > len(words) and not is_remark:
            break
        elif len(words) > 1 or (words and len(cells) == 2) or (is_remark and numbers > 1):
            header, start = cells, index + 1
        elif (header is None and cells and not _is_value(cells[0], separator)) or len(cells) == 1:
            start = index + 1
    else:
        raise UserError(f"{path} has no line of numbers: choose other files with data.pattern")
    body = [row for row in rows[start:] if not "".join(row[1][:1]).startswith("# ")]
    return header and [cell.strip() for cell in header], body


def _rectangle(
    path: Path, header: list[str] | None, body: list[Row], separator: str
) -> tuple[list[int], np.ndarray]:
    """The lines' numbers and cells, without empty rows or a separator that ends each line."""
    filled = [(line, cells) for line, cells in body if any(cells) and cells != header] or body
    width = Counter(len(cells) for _, cells in filled).most_common(1)[0][0]
    whole = [(line, cells) for line, cells in body if len(cells) == width]
    is_indexed = _NO_REGION.fullmatch(header[0]) if header else None
    # In a matrix, pandas leaves a constant region's row and column empty.
    is_square = len(whole) == width and not is_indexed and _is_value(filled[0][1][0], separator)
    for line, cells in filled:
        if len(cells) < width or any(cells[width:]):
            raise UserError(
                f"{path}, line {line}: {len(cells)} cells where other lines have {width}: "
                "correct or remove the line"
            )
    body = whole if is_square else filled
    table = np.array([cells[:width] for _, cells in body], object)
    is_named = any(header[width - 1 :]) if header else is_square
    return [line for line, _ in body], table if is_named or any(table[:, -1]) else table[:, :-1]


def _fitted(path: Path, header: list[str] | None, width: int, separator: str) -> list[str] | None:
    """A name for each column, without the marks that make a header a comment."""
    if header is None:
        return None
    names = [name.lstrip("#").strip() for name in header[header[0] == "#" :]]
    if len(names) == width - 1:  # R names no column of row names
        return ["", *names]
    if len(names) >= width and not any(names[width:]):
        return names[:width]
    if separator == " " or header[0].startswith("#") or 2 * len(names) < width:
        return None  # a title
    raise UserError(f"{path} has {len(names)} names over {width} columns: correct its header")


def _numbers(path: Path, cells: np.ndarray, lines: list[int], separator: str) -> np.ndarray:
    try:
        return cells.astype(float)
    except ValueError:
        values = np.empty(cells.shape)
    for (row, column), cell in np.ndenumerate(cells):
        try:
            values[row, column] = float(_plain(cell, separator))
        except ValueError:
            if not _is_value(cell, separator):
                raise UserError(
                    f"{path}, line {lines[row]}: {cell[:20]!r} is not a number: correct it"
                ) from None
            values[row, column] = np.nan
    return values


def _plain(cell: str, separator: str) -> str:
    """Where commas separate nothing they are decimal marks."""
    return cell.strip() if separator == "," else cell.strip().replace(",", ".")


def _is_value(cell: str, separator: str) -> bool:
    cell = _plain(cell, separator)
    return any(form.fullmatch(cell) for form in (_NUMBER, _MISSING, SPREADSHEET_ERROR))


def _is_clock(column: np.ndarray) -> bool:
    """Whether it rises evenly, as an index or the volumes' times do."""
    steps = np.diff(np.nan_to_num(column, posinf=0, neginf=0))
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.01, atol=0))


def _is_numbering(values: np.ndarray) -> bool:
    """Whether the first row is an atlas's labels: whole numbers that rise, unlike the others."""
    if len(values) < 2 or not np.isfinite(values[0]).all():
        return False
    rises = (values[0] == values[0].round()).all() and (np.diff(values[0]) > 0).all()
    counts = (np.diff(values[0]) == 1).all() and values[0, 0] in (0, 1)
    return bool(rises and (counts or (values[1:] % 1 > 0).any()))
