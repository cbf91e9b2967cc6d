"""What a few files tell of a whole study: what they hold, and their regions."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np

from manifoldnorm.errors import UserError

from ..spd.layout import MOST_CHANNELS
from .grids import Grid, read_grid
from .matrices import Connectomes, Holds, is_matrix

log = logging.getLogger(__name__)

_SURVEYED = 7  # files, so that an odd one is outvoted
_MOST_REGIONS = MOST_CHANNELS + 76  # the largest usual atlases add a subcortex to 1,000 parcels
_FISHER_ONE = (2.6, 19.1)  # what a diagonal becomes, from 0.99 to the last number below 1


def survey(
    files: Sequence[Path],
    holds: Literal["auto", Holds],
    transpose: bool,
    shrinkage: float | Literal["auto"],
) -> Connectomes:
    """How to read these files. A faulty one is named later, when all are read."""
    some = [files[k] for k in sorted({*np.linspace(0, len(files) - 1, _SURVEYED, dtype=int)})]
    grids = []
    for path in some:
        with suppress(UserError):
            grids.append(read_grid(path))
    grids = grids or [read_grid(some[0])]
    if holds == "auto":
        matrices = sum(is_matrix(grid.values) for grid in grids)
        holds = "covariances" if 2 * matrices > len(grids) else "series"
        if holds == "covariances":
            _question_diagonals(grids, some[0].parent)
    if holds == "series":
        grids = [grid.transposed if transpose else grid for grid in grids]
        _question_axes(grids, some[0].parent, transpose)
    header = _header(grids)
    regions = len(header) if header else _commonest([grid.values.shape[1] for grid in grids])
    if not 2 <= regions <= _MOST_REGIONS:
        raise UserError(
            f"{some[0]} would have {regions} regions, and needs 2 to {_MOST_REGIONS}: if its rows "
            "are the regions, set data.transpose=true"
        )
    return Connectomes(holds, transpose, shrinkage, regions, header)


def _header(grids: list[Grid]) -> list[str] | None:
    """The commonest, or one that adds to it, since pipelines drop regions outside a scan."""
    if not (headers := [tuple(grid.columns) for grid in grids if grid.columns]):
        return None
    usual = Counter(headers).most_common(1)[0][0]
    fullest = max((names for names in [usual, *headers] if {*names} >= {*usual}), key=len)
    return [*fullest]


def _commonest(numbers: list[int]) -> int:
    return Counter(numbers).most_common(1)[0][0]


def _question_diagonals(grids: list[Grid], folder: Path) -> None:
    """Fisher's z of a diagonal that was clipped below 1 would pass for variances."""
    diagonals = np.concatenate([grid.values.diagonal() for grid in grids])
    diagonals = diagonals[(diagonals > _FISHER_ONE[0]) & (diagonals < _FISHER_ONE[1])].round(1)
    entries = sum(len(grid.values) for grid in grids)
    if len(diagonals) and 2 * np.sum(diagonals == (usual := np.median(diagonals))) > entries:
        raise UserError(
            f"{folder}: the matrices have {usual:.1f} along their diagonals, as Fisher's z has: "
            "set data.holds=fisher-z, or data.holds=covariances"
        )


def _question_axes(grids: list[Grid], folder: Path, transpose: bool) -> None:
    """Refuses series whose rows can only be regions, and warns of those that look so."""
    remedy = f"set data.transpose={str(not transpose).lower()}"
    lengths, widths = ({grid.values.shape[axis] for grid in grids} for axis in (0, 1))
    named_rows = all(grid.rows and len({*grid.rows}) > 1 and not grid.columns for grid in grids)
    unequal = len(lengths) == 1 and len(widths) > 2 and not any(grid.columns for grid in grids)
    if named_rows or unequal:
        raise UserError(f"{folder}: the files have time and regions the other way round: {remedy}")
    along, across = np.median([_smoothness(grid.values) for grid in grids], 0)
    if across > 0.3 and across > along + 0.2:
        log.warning(
            "%s: the signals are smoother from region to region than in time. If the files have "
            "them the other way round, %s",
            folder,
            remedy,
        )


def _smoothness(values: np.ndarray) -> tuple[float, float]:
    """The correlation of neighbours down the columns, and along the rows."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    values = values / (abs(values).max() or 1)
    values = values - values.mean(0) - values.mean(1, keepdims=True) + values.mean()
    down, along = ((v[1:] * v[:-1]).sum() / ((v * v).sum() or 1) for v in (values, values.T))
    return down, along
