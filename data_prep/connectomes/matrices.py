"""From one subject's numbers to a positive definite correlation matrix.

Each subject is treated alone, so no test sample decides anything about another.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from manifoldnorm.errors import UserError

from ..text import first_few
from .grids import Grid, read_grid

Holds = Literal["series", "covariances", "correlations", "fisher-z"]

_MATRIX_SHRINKAGE = 0.1  # about Ledoit and Wolf's for a usual scan; a matrix tells no length
_LEAST_SHRINKAGE = 1e-3  # which keeps a matrix definite in single precision
_FEWEST_POINTS = 10
_ASYMMETRY = 1e-3
_ROUNDING = 0.01  # of a correlation that was saved with two decimals


@dataclass(frozen=True)
class Connectomes:
    """How files become matrices. A prepared set keeps these fields in its settings.

    Attributes:
        holds: What a file holds. Covariances may be correlations, but need their diagonal.
        transpose: Whether series have a row for each region.
        shrinkage: The share of the identity.
        regions: How many there are.
        header: What the files call them, if anything. Files are matched by these names.
        version: Changes with the values that the same files give.
    """

    holds: Holds
    transpose: bool
    shrinkage: float | Literal["auto"]
    regions: int
    header: list[str] | None
    version: int = 1

    def read(self, path: Path) -> np.ndarray:
        """`convert`, for a file."""
        grid = read_grid(path)
        try:
            return self.convert(grid)
        except UserError as error:
            raise UserError(f"{path} {error}") from None

    def convert(self, grid: Grid) -> np.ndarray:
        """``(regions, regions)``. A constant or absent region correlates with no other.

        Raises:
            UserError: Its message lacks a subject, such as the file's name.
        """
        if (self.holds == "series") == is_matrix(grid.values):
            wanted = "time series" if self.holds == "series" else "symmetric matrices"
            raise UserError(
                f"is {_described(grid.values)}, and the study holds {wanted}: replace it, or "
                "choose one kind of file with data.pattern"
            )
        grid = grid.transposed if self.transpose and self.holds == "series" else grid
        places = self._places(grid)
        if self.holds == "series":
            varies, matrix, share = _of_series(grid.values)
        else:
            (varies, matrix), share = _of_matrix(grid.values, self.holds), _MATRIX_SHRINKAGE
        share = max(share if self.shrinkage == "auto" else self.shrinkage, _LEAST_SHRINKAGE)
        whole = np.zeros((self.regions, self.regions))
        whole[np.ix_(places[varies], places[varies])] = (1 - share) * (matrix + matrix.T) / 2
        np.fill_diagonal(whole, 1)
        return whole

    def _places(self, grid: Grid) -> np.ndarray:
        """Where each of a file's regions is among the study's."""
        names, count = grid.columns, grid.values.shape[1]
        if not (names and self.header) or names == self.header:
            if count != self.regions:
                is_turned = self.holds == "series" and len(grid.values) == self.regions
                remedy = "transpose it" if is_turned else "use one atlas for all"
                raise UserError(f"has {count} regions, and the study {self.regions}: {remedy}")
            return np.arange(count)
        known = {name.casefold(): place for place, name in enumerate(self.header)}
        if unknown := [name for name in names if name.casefold() not in known]:
            raise UserError(
                f"has regions that the study lacks ({first_few(unknown, 3)}): use one atlas for "
                "all, or choose one's files with data.pattern"
            )
        counts = Counter(name.casefold() for name in names)
        if len(known) < self.regions or len(counts) < count:
            raise UserError("repeats a region's name, or the study does: give them in one order")
        if 2 * count < self.regions:
            raise UserError(
                f"has only {count} of the {self.regions} regions: use one atlas for all"
            )
        return np.array([known[name] for name in counts])


def constant_regions(matrix: np.ndarray) -> np.ndarray:
    """Marks them, in what `Connectomes.convert` gave."""
    return np.count_nonzero(matrix, -1) == 1


def is_matrix(values: np.ndarray) -> bool:
    """Whether it is symmetric or a triangle, unlike as many time points as regions."""
    if values.shape[0] != values.shape[1]:
        return False
    full = _mirrored(values)
    return bool(abs(full - full.T).max() <= _ASYMMETRY * abs(full).max())


def _mirrored(values: np.ndarray) -> np.ndarray:
    """With zeros for what is not finite, and an empty triangle filled from the other."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    upper, lower = np.triu(values, 1), np.tril(values, -1)
    return values if upper.any() and lower.any() else values + upper.T + lower.T


def _described(values: np.ndarray) -> str:
    kind = "a symmetric matrix" if is_matrix(values) else "no symmetric matrix"
    return f"{kind} ({' × '.join(map(str, values.shape))})"


def _of_series(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Marks on the regions that vary, their correlations, and Ledoit and Wolf's shrinkage."""
    from sklearn.covariance import ledoit_wolf_shrinkage

    missing = np.isnan(values)
    present, kept = ~missing.all(0), ~missing.all(1)  # regions with coverage, uncensored volumes
    for time, region in np.argwhere(~np.isfinite(values) & present & kept[:, None])[:1]:
        raise UserError(
            f"has {values[time, region]} at time point {time + 1} of region {region + 1} alone: "
            "fill it in, or remove the time point"
        )
    if kept.sum() < _FEWEST_POINTS:
        raise UserError(
            f"has {kept.sum()} time points, and needs {_FEWEST_POINTS}: add it to data.exclude"
        )
    values = values[kept]
    varies = present & (np.ptp(values, axis=0) > 1e-10 * abs(values).max(0))
    _check_some_vary(varies)
    scores = values[:, varies] / abs(values[:, varies]).max(0)
    scores = (scores - scores.mean(0)) / scores.std(0)
    matrix = scores.T @ scores / len(scores)
    # Never all, or unrelated regions would pass for constant ones.
    return varies, matrix, min(ledoit_wolf_shrinkage(scores, assume_centered=True), 0.99)


def _of_matrix(values: np.ndarray, holds: Holds) -> tuple[np.ndarray, np.ndarray]:
    """Marks on the regions that vary, and their correlations without negative eigenvalues."""
    matrix, off_diagonal = _mirrored(values), ~np.eye(len(values), dtype=bool)
    varies = (matrix * off_diagonal).any(1)
    _check_some_vary(varies)
    missing = ~np.isfinite(values) & (matrix == 0) & off_diagonal & varies & varies[:, None]
    for row, column in np.argwhere(missing & missing.T)[:1]:
        raise UserError(f"has no number for regions {row + 1} and {column + 1}: fill it in")
    matrix = matrix[np.ix_(varies, varies)]
    if holds == "covariances":
        if (matrix.diagonal() <= 0).any():
            raise UserError(
                "has an empty diagonal: say what it holds, with data.holds=correlations or "
                "data.holds=fisher-z"
            )
        matrix = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    matrix = np.tanh(matrix) if holds == "fisher-z" else matrix
    np.fill_diagonal(matrix, 1)
    powers, axes = np.linalg.eigh(matrix)
    if powers[0] < -_ROUNDING * len(matrix) ** 0.5 or abs(matrix).max() > 1 + _ROUNDING:
        raise UserError(
            "is no correlation matrix, since it is indefinite: set data.holds=fisher-z if it is "
            "that, and otherwise give plain correlations with no threshold, or the time series"
        )
    matrix = axes * powers.clip(0) @ axes.T
    return varies, matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))


def _check_some_vary(varies: np.ndarray) -> None:
    if varies.sum() < 2:
        raise UserError("has no two regions that vary: add it to data.exclude")
