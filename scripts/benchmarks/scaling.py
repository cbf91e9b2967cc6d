"""Time and memory for each matrix, as a batch of 3×3 matrices grows to a million."""

from collections.abc import Iterator

import torch

from manifoldnorm.models import SPD, ManifoldBatchNorm
from manifoldnorm.models.linalg import logm

from .measure import Row, peak_megabytes, side_by_side, table, training_step, wishart

COUNTS = (62_500, 250_000, 1_000_000)


def measure(device: torch.device) -> Iterator[Row]:
    """One row for each function and batch size."""
    for count in COUNTS:
        x = wishart(count, 3, device)
        for name, function in [
            ("logm", logm),
            ("batch norm, SPD", ManifoldBatchNorm(SPD(3), 1).to(device)),
        ]:
            job = training_step(function, x)
            seconds = side_by_side({name: job})[name]
            yield {
                "name": name,
                "count": count,
                "ours": seconds,
                "megabytes": peak_megabytes(job, device),
            }


def describe(rows: list[Row]) -> str:
    """The rows as Markdown."""
    cells: dict[str, list[str]] = {}
    for row in rows:
        each = row["ours"] * 1e9 / row["count"], row["megabytes"] * 1e6 / row["count"]
        cells.setdefault(row["name"], []).append("{:.0f} ns, {:.0f} B".format(*each))
    header = ["for each matrix", *(f"{count:,}" for count in COUNTS)]
    return table(header, ([name, *line] for name, line in cells.items()))
