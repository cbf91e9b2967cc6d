"""Each command's wall time, and the kernels' compilation."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from .measure import Row, table
from .processes import MNORM, run

COMMANDS = ["--help", "list", "prepare-data", "train trainer.epochs=1", "report"]
FIRST_CALL = "import torch; from manifoldnorm.models.linalg import logm; logm(torch.eye(3))"


def measure(device: torch.device) -> Iterator[Row]:
    """One row for each command."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        for command in COMMANDS:
            yield {"name": f"`mnorm {command}`", **run([MNORM, *command.split()], folder)._asdict()}
        for state in ("compiling the kernels", "with the kernels cached"):
            usage = run(
                [sys.executable, "-c", FIRST_CALL], folder, NUMBA_CACHE_DIR=str(folder / "cache")
            )
            yield {"name": f"Python up to its first `logm`, {state}", **usage._asdict()}


def describe(rows: list[Row]) -> str:
    """The rows as Markdown."""
    lines = ([row["name"], f"{row['seconds']:.2f}", f"{row['megabytes']:.0f}"] for row in rows)
    return table(["", "seconds", "peak MB"], lines)
