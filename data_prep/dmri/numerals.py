"""The tables of numbers that describe gradients, as scanners and people save them."""

import re
from dataclasses import dataclass
from itertools import filterfalse, takewhile
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError

from ..text import SPREADSHEET_ERROR, read_text

_NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan)", re.IGNORECASE)
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_AS_SPACES = str.maketrans(",;\"'", "    ")
_OTHER_SEPARATOR = re.compile(r'\d[\s;"]+[-+\d]|"-?\d+,\d+"')  # so its commas separate nothing
_VECTOR = r"(?:b?vec(?:tor)?s?|grad(?:ient)?s?|dir(?:ection)?s?|axis|comp(?:onent)?|[bdgqv])*"
_COLUMN_NAMES = {
    "x": f"{_VECTOR}[xi]{_VECTOR}",
    "y": f"{_VECTOR}[yj]{_VECTOR}",
    "z": f"{_VECTOR}[zk]{_VECTOR}",
    "b": "b(val(ue)?s?|factor)?(smm)?",
    "anatomy": f"{_VECTOR}([lrapsi]|lr|rl|ap|pa|si|is|fh|hf)",
}
_NUMBERINGS = (["0", "1", "2"], ["1", "2", "3"])
_PROSE = re.compile(  # a title, or a remark such as "Scanner: ...", of three words
    r"^(?!.*(col|order|ax[ei]s)).*:|"
    r"(?<!\S)(the|of|for|from|by|in|with|table|scheme|gradients|directions|vectors)(?![^\s,.])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Numerals:
    """A file's table of numbers.

    Attributes:
        path: The file.
        cells: Each number as it is written, ``(rows, columns)``.
        heading: The lines above them.
    """

    path: Path
    cells: np.ndarray
    heading: list[str]

    def order(self, wanted: str) -> list[int] | None:
        """Where the heading puts each letter of `wanted`; `None` if it names none of them."""
        for line in reversed(self.heading):
            names = _names(line, len(wanted))
            if len(names) == 2 * len(wanted):  # of two words each, such as "x (mm)"
                names = [" ".join(pair) for pair in zip(names[::2], names[1::2], strict=True)]
            meanings = _meanings(names) if len(names) == len(wanted) else []
            if sorted(meanings) == sorted(wanted):
                return [meanings.index(letter) for letter in wanted]
            if sum(map(bool, meanings)) > 1:
                raise self._misnamed(names, wanted)
        if self.cells.shape[1] == len(wanted) == 3:
            for line in filterfalse(_PROSE.search, self.heading):
                if len(names := _names(line, 3)) == 3:
                    raise self._misnamed(names, wanted)
        return None

    def wrong_layout(self, needed: str) -> UserError:
        """The complaint about a table that does not have the `needed` rows or columns."""
        rows, columns = self.cells.shape
        return UserError(f"{self.path}: needs {needed}, and has {rows} rows of {columns} numbers")

    def _misnamed(self, names: list[str], wanted: str) -> UserError:
        return UserError(
            f"{self.path}: its columns are named {', '.join(names)}; "
            f"it needs {', '.join(wanted)}, in any order, or no such line above them"
        )


def read_numerals(path: Path) -> Numerals:
    """Reads a table, whatever its separator and whatever stands above it."""
    rows: list[list[str]] = []
    heading = []
    for number, written in enumerate(read_text(path, most_megabytes=2).splitlines(), 1):
        has_comment = "#" in written and not SPREADSHEET_ERROR.match(written.lstrip())
        line = _COMMENT.sub("", written) if has_comment else written
        line = line.replace("−", "-")
        cells = line.translate(_AS_SPACES).split()
        words = list(filterfalse(_NUMBER.fullmatch, cells))
        if not rows and 2 * len(words) >= len(cells):
            heading.append(written)
            continue
        if not cells:
            continue
        if words:
            raise UserError(f"{path}, line {number}: {words[0][:20]!r} is not a number")
        if "," in line and (comma := re.search(r"\d,\d", line)) and _OTHER_SEPARATOR.search(line):
            raise UserError(
                f"{path}, line {number}: a comma inside a number, at column {comma.start() + 2}; "
                "write decimal points and no thousands separators"
            )
        if rows and len(cells) != len(rows[0]):
            raise UserError(
                f"{path}, line {number}: {len(cells)} numbers, but earlier lines have "
                f"{len(rows[0])}"
            )
        rows.append(cells)
    if not rows:
        raise UserError(f"{path}: holds no numbers")
    return Numerals(path, np.array(rows, object), heading)


def _names(line: str, count: int) -> list[str]:
    """A header's cells. Spaces separate them only if nothing else gives `count` of them."""
    line = line.rpartition(":")[2].strip("#%[]() ")
    names = [name for cell in re.split(r"[,;\t|]", line) if (name := cell.strip("\"' "))]
    return names if len(names) == count else re.findall(r"[^\s,;|\"']+", line)


def _meanings(names: list[str]) -> list[str]:
    """What each name means, by itself or without the start and the end that the axes' share."""
    plain = [_meaning(name) for name in names]
    bare = [re.sub(r"\W", "", name.lower()) for name in names]
    axes = [name for name, meaning in zip(bare, plain, strict=True) if meaning != "b"]
    start = _shared_start(axes)
    end = _shared_start([name[start:][::-1] for name in axes])
    cores = [name[start : len(name) - end] for name in axes]
    if sorted(cores) in _NUMBERINGS:
        cores = ["xyz"[sorted(cores).index(core)] for core in cores]
    meant = [_meaning(core) for core in cores]
    if sorted(meant) != [*"xyz"]:
        return plain
    return [meaning if meaning == "b" else meant.pop(0) for meaning in plain]


def _shared_start(names: list[str]) -> int:
    return len([*takewhile(lambda letters: len({*letters}) == 1, zip(*names, strict=False))])


def _meaning(name: str) -> str:
    letters = re.sub(r"\(.*\)|[^a-z]", "", name[:40].lower())
    return next((key for key, form in _COLUMN_NAMES.items() if re.fullmatch(form, letters)), "")
