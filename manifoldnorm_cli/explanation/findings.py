"""The files of an explanation, and the folder that takes them."""

import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from pydantic import BaseModel

from manifoldnorm.errors import UserError
from manifoldnorm.explaining import Association, Sources
from manifoldnorm.files import atomic_file, read_record, write_json
from manifoldnorm.spreadsheets import inert

from ..outputs import check_output

EXPLANATION = "explanation.json"
_VERSION = 1


class Contrast(BaseModel):
    """One decision.

    Attributes:
        folder: Where its files are.
        r: Its correlation with the true target in the held-out samples.
        beats_chance: Whether that is above what chance gives one time in a hundred.
    """

    name: str
    folder: str
    r: float
    beats_chance: bool


class Explanation(BaseModel):
    """``explanation.json``: what was explained, and every file that belongs to it."""

    format_version: int = _VERSION
    explained_runs: list[str]
    samples: int
    within: list[str]
    contrasts: list[Contrast]
    files: list[str]


@dataclass
class Findings:
    """What was found for one contrast.

    Attributes:
        title: Of its figures.
        lines: To print.
        files: Their contents, by name.
    """

    title: str
    lines: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)

    def add_table(self, name: str, columns: Mapping[str, Any] | list[tuple[str, Any]]) -> None:
        """As CSV. NaN is an empty cell."""
        pairs = [*columns.items()] if isinstance(columns, Mapping) else columns
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(inert(heading) for heading, _ in pairs)
        writer.writerows(zip(*(_cells(values) for _, values in pairs), strict=True))
        self.files[f"{name}.csv"] = text.getvalue().encode()

    def add_figure(self, name: str, figure: Figure) -> None:
        """As PNG."""
        image = io.BytesIO()
        figure.suptitle(self.title)
        figure.savefig(image, format="png", dpi=130)
        self.files[f"{name}.png"] = image.getvalue()


def correlations(pattern: Association | Sources, at: Any) -> dict[str, np.ndarray]:
    """The columns that every table has, for the index `at`."""
    named = {"effect": pattern.effect, "r_decision": pattern.decision, "r_target": pattern.target}
    return {name: values[at] for name, values in named.items()}


def _cells(values: ArrayLike) -> list[str]:
    array = np.ravel(values)
    if array.dtype.kind == "f":
        return ["" if value != value else f"{value:.5g}" for value in array.tolist()]
    cells = list(map(str, array.tolist()))
    safe = {cell: inert(cell) for cell in {*cells}}
    return [safe[cell] for cell in cells]


def subfolder(number: int, name: str) -> str:
    """For one of several contrasts."""
    return f"{number}-" + re.sub(r"[^\w-]", "_", name)[:40]


def earlier_files(out: Path) -> list[Path]:
    """Those of the explanation in `out`, if any. Refuses a folder that cannot take one."""
    check_output(out / EXPLANATION, "an explanation", rb'\{\s*"format_version".*"explained_runs"')
    if not (out / EXPLANATION).exists():
        return []
    names = read_record(out / EXPLANATION, Explanation, _VERSION).files
    return [out / name for name in names if (out / name).resolve().is_relative_to(out.resolve())]


def write(out: Path, record: Explanation, files: Mapping[str, bytes]) -> None:
    """Replaces an earlier explanation, and no other file."""
    earlier = earlier_files(out)
    for path in (out / name for name in files):
        if path.exists() and path not in earlier:
            raise UserError(f"{path} exists and is no explanation's: choose another --out")
    for path in earlier:
        path.unlink(missing_ok=True)
        if path.parent != out:
            with suppress(OSError):  # it holds more
                path.parent.rmdir()
    out.mkdir(parents=True, exist_ok=True)
    # First, so that the files of an interrupted command are known as its own.
    write_json(out / EXPLANATION, record.model_dump())
    for name, content in files.items():
        (out / name).parent.mkdir(exist_ok=True)
        with atomic_file(out / name) as file:
            file.write(content)
