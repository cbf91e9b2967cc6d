"""FSL-style `bvals` and `bvecs` files."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import UserError
from .text import first_few, read_text

B0_THRESHOLD = 50  # s/mm²; DIPY's default. HCP writes its b0s as b = 5.
SHELL_WIDTH = 100  # s/mm²; the b-values of one HCP shell wander by 30

_LARGEST_B = 100_000
_MOST_VOLUMES = 5000
_UNIT_TOLERANCE = 0.01
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan)", re.IGNORECASE)
_OTHER_SEPARATOR = re.compile(r'\d[\s;"]+[-+\d]|"-?\d+,\d+"')  # so its commas separate nothing
_THOUSANDS = re.compile(r"[1-9]\d?\.\d{3}")


@dataclass(frozen=True)
class Gradients:
    """Each volume's b-value in s/mm², ``(V,)``, and direction, ``(V, 3)``; zero for a b0."""

    bvals: np.ndarray
    bvecs: np.ndarray

    @property
    def weighted(self) -> np.ndarray:
        """Which volumes are not b0s."""
        return self.bvals > B0_THRESHOLD

    def shells(self) -> dict[int, np.ndarray]:
        """The volumes of each shell, by its median b-value, in rising order."""
        shells = {}
        left = self.weighted
        while left.any():
            shell = left & (self.bvals <= self.bvals[left].min() + SHELL_WIDTH)
            shells[round(np.median(self.bvals[shell]))] = shell
            left = left & ~shell
        return shells

    def shell(self, bval: float) -> np.ndarray:
        """The b0s and the volumes of the shell at `bval`."""
        shells = self.shells()
        nearest = min(shells, key=lambda centre: abs(centre - bval))
        if abs(nearest - bval) > SHELL_WIDTH:
            raise UserError(f"no shell at b = {bval:g}; there are {first_few(list(shells))}")
        return shells[nearest] | ~self.weighted

    def __getitem__(self, volumes: np.ndarray) -> "Gradients":
        return Gradients(self.bvals[volumes], self.bvecs[volumes])


def read_gradients(bvals: Path, bvecs: Path) -> Gradients:
    """Reads and checks a pair of gradient files, each stored as rows or as columns."""
    values, vectors = _read_bvals(bvals), _read_numerals(bvecs).astype(float)
    if 3 not in vectors.shape:
        raise UserError(f"{bvecs}: needs three rows or three columns, and has {_layout(vectors)}")
    vectors = vectors.T if len(vectors) == 3 else vectors
    if len(vectors) != len(values):
        raise UserError(f"{bvecs}: {len(vectors)} vectors, but {bvals} has {len(values)} b-values")
    weighted = values > B0_THRESHOLD
    wrong = weighted & ~(abs(np.linalg.norm(vectors, axis=1) - 1) <= _UNIT_TOLERANCE)
    if wrong.any():
        raise UserError(
            f"{bvecs}: the vectors of weighted volumes {_volumes(wrong)} are not of unit length"
        )
    return Gradients(np.where(weighted, values, 0), np.where(weighted[:, None], vectors, 0))


def _read_bvals(path: Path) -> np.ndarray:
    table = _read_numerals(path)
    if 1 not in table.shape:
        raise UserError(f"{path}: needs one row or one column, and has {_layout(table)}")
    values = table.ravel().astype(float)
    if len(values) > _MOST_VOLUMES:
        raise UserError(f"{path}: {len(values)} volumes, above the limit of {_MOST_VOLUMES}")
    if (wrong := ~((values >= 0) & (values <= _LARGEST_B))).any():
        raise UserError(
            f"{path}: the b-values of volumes {_volumes(wrong)} are not between 0 and "
            f"{_LARGEST_B} s/mm²"
        )
    if values.max() <= B0_THRESHOLD:
        raise UserError(
            f"{path}: no weighted volumes, as the largest b-value is {values.max():g}; "
            "the unit must be s/mm² (multiply ms/µm² by 1000)"
        )
    if values.min() > B0_THRESHOLD:
        raise UserError(f"{path}: no b0 volume (b ≤ {B0_THRESHOLD} s/mm²)")
    _refuse_thousands_points(path, table.ravel(), values)
    return values


def _refuse_thousands_points(path: Path, numerals: np.ndarray, values: np.ndarray) -> None:
    """In "0 500 1.000", as German spreadsheets write it, the last volume would pass for a b0."""
    if values.max() >= 1000 or any("." in text for text in numerals[values > B0_THRESHOLD]):
        return
    if doubtful := next(filter(_THOUSANDS.fullmatch, numerals), None):
        raise UserError(
            f"{path}: {doubtful} may mean {doubtful.replace('.', '')}; write b-values without "
            "thousands separators, and a b0 as a whole number"
        )


def _read_numerals(path: Path) -> np.ndarray:
    """A file's table of numbers, each as it is written."""
    rows: list[list[str]] = []
    for number, line in enumerate(read_text(path, most_megabytes=2).splitlines(), 1):
        line = re.sub(r"^\s*#.*|\s#\s.*", "", line).replace("−", "-")
        cells = re.findall(r"[^\s,;\"']+", line)
        words = [cell for cell in cells if not _NUMBER.fullmatch(cell)]
        if not cells or (not rows and 2 * len(words) >= len(cells)):
            continue  # a blank line, or a title or header above the numbers
        if words:
            raise UserError(f"{path}, line {number}: {words[0][:20]!r} is not a number")
        if (comma := re.search(r"\d,\d", line)) and _OTHER_SEPARATOR.search(line):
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
    return np.array(rows, object)


def _layout(table: np.ndarray) -> str:
    return "{} rows of {} numbers".format(*table.shape)


def _volumes(which: np.ndarray) -> str:
    return f"{first_few(np.flatnonzero(which).tolist())} (counting from 0)"
