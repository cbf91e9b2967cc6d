"""FSL's `bvals` and `bvecs` files, and MRtrix's table of both."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError

from ..text import first_few
from .numerals import read_numerals

B0_THRESHOLD = 50  # s/mm²; DIPY's default. HCP writes its b0s as b = 5.
SHELL_WIDTH = 100  # s/mm²; the b-values of one HCP shell wander by 30
MRTRIX_SUFFIX = ".b"

_LARGEST_B = 100_000
_MOST_VOLUMES = 5000
_UNIT_TOLERANCE = 0.01
_THOUSANDS = re.compile(r"[1-9]\d?\.\d{3}")


@dataclass(frozen=True)
class Gradients:
    """A gradient table.

    Attributes:
        bvals: Each volume's b-value in s/mm², ``(V,)``; zero for a b0.
        bvecs: Its direction, ``(V, 3)``; zero for a b0 or a trace.
        reordered: Whether the file names its columns in another order than x, y, z.
    """

    bvals: np.ndarray
    bvecs: np.ndarray
    reordered: bool = False

    @property
    def weighted(self) -> np.ndarray:
        """Which volumes are not b0s."""
        return self.bvals > B0_THRESHOLD

    @property
    def traces(self) -> np.ndarray:
        """Which volumes are weighted in no direction: a scanner's own average over a shell."""
        return self.weighted & (self.bvecs == 0).all(axis=1)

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


def read_gradients(bvals: Path, bvecs: Path, by_name: bool = True) -> Gradients:
    """Reads and checks a pair of gradient files, each stored as rows or as columns.

    Args:
        bvals: The b-values, or a ``.b`` table.
        bvecs: The vectors, or a ``.b`` table.
        by_name: Whether the names of the vectors' columns count, if they have any.
    """
    numerals = _read_bvals(bvals)
    values = _checked_bvals(bvals, numerals)
    vectors, reordered = _read_bvecs(bvecs, by_name)
    if len(vectors) != len(values):
        raise UserError(f"{bvecs}: {len(vectors)} vectors, but {bvals} has {len(values)} b-values")
    weighted = values > B0_THRESHOLD
    _refuse_thousands_points(bvals, numerals[weighted], numerals[~weighted])
    directed = weighted & ~np.isnan(vectors).all(axis=1)  # NaN is a zero vector, normalised
    gradients = Gradients(
        np.where(weighted, values, 0), np.where(directed[:, None], vectors, 0), reordered
    )
    _check_vectors(bvecs, gradients)
    return gradients


def is_mrtrix_table(path: Path) -> bool:
    """Whether a gradient file is named like MRtrix's."""
    return path.suffix.lower() == MRTRIX_SUFFIX


def read_mrtrix_vectors(path: Path) -> np.ndarray:
    """The vectors of an MRtrix table, ``(V, 3)``, along the scanner's RAS axes."""
    return _read_mrtrix(path)[:, :3].astype(float)


def _read_mrtrix(path: Path) -> np.ndarray:
    table = read_numerals(path)
    if table.cells.shape[1] != 4:
        raise table.wrong_layout("a row of x, y, z and b for each volume")
    return table.cells[:, table.order("xyzb") or slice(None)]


def _read_bvecs(path: Path, by_name: bool) -> tuple[np.ndarray, bool]:
    if is_mrtrix_table(path):
        return read_mrtrix_vectors(path), False
    table = read_numerals(path)
    vectors = table.cells.astype(float)
    if 3 not in vectors.shape:
        raise table.wrong_layout("three rows or three columns")
    if by_name and (order := table.order("xyz")):
        return (vectors if vectors.shape[1] == 3 else vectors.T)[:, order], order != sorted(order)
    return vectors.T if len(vectors) == 3 else vectors, False


def _check_vectors(path: Path, gradients: Gradients) -> None:
    traces = gradients.traces
    directed = gradients.weighted & ~traces
    shells = gradients.shells().values() if traces.any() else ()
    if not directed.any() or any(traces[shell].sum() > 1 for shell in shells):
        raise UserError(
            f"{path}: weighted volumes {_volumes(traces)} have the vector 0 0 0 or NaN; only a "
            "trace image may, and a shell has one at most, beside its volumes with a direction"
        )
    wrong = directed & ~(abs(np.linalg.norm(gradients.bvecs, axis=1) - 1) <= _UNIT_TOLERANCE)
    if wrong.any():
        raise UserError(
            f"{path}: the vectors of weighted volumes {_volumes(wrong)} are not of unit length"
        )


def _read_bvals(path: Path) -> np.ndarray:
    if is_mrtrix_table(path):
        return _read_mrtrix(path)[:, 3]
    table = read_numerals(path)
    if 1 not in table.cells.shape:
        raise table.wrong_layout("one row or one column")
    return table.cells.ravel()


def _checked_bvals(path: Path, numerals: np.ndarray) -> np.ndarray:
    values = numerals.astype(float)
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
    return values


def _refuse_thousands_points(path: Path, weighted: np.ndarray, b0s: np.ndarray) -> None:
    """In "0 500 1.000", as German spreadsheets write it, the last volume would pass for a b0.

    The point is a decimal one if the weighted volumes have three decimals too. So it is in
    "4.998", which pads nothing, if they have any decimals or a thousand without a separator.
    """
    if all(re.search(r"\.\d{3}$", text) for text in weighted):
        return
    plain = any("." in text or float(text) >= 1000 for text in weighted)
    for text in filter(_THOUSANDS.fullmatch, b0s):
        if text.endswith("0") or not plain:
            raise UserError(
                f"{path}: {text} may mean {text.replace('.', '')}; write b-values without "
                "thousands separators, and a b0 as a whole number"
            )


def _volumes(which: np.ndarray) -> str:
    return f"{first_few(np.flatnonzero(which).tolist())} (counting from 0)"
