"""An epoch of every model, as `mnorm train` runs it."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

from .measure import Row, table
from .processes import MNORM, run

CLIPS = ["data=mnist-10-15"]
# Twelve training subjects of the full size, in batches of four.
VOLUMES = [
    "data=phantom",
    "data.size=32",
    "data.per_class=7",
    "split.test_size=2",
    "trainer.batch_size=4",
]
MANIFOLD_NETS = ["manifoldnet-gn", "manifoldnet-bn", "manifoldnet"]
BASELINES = ["mvc-net", "manifold-dcnn", "spd-sru", "tt-gru", "tt-lstm", "sru", "lstm"]


def epoch(
    model: str, data: list[str], folder: Path, device: torch.device, **environment: str
) -> Row:
    """The median of three epochs, after one that loads the kernels."""
    with TemporaryDirectory(dir=folder) as runs:
        settings = [
            f"model={model}",
            *data,
            "trainer.epochs=4",
            f"trainer.device={device}",
            f"paths.runs={runs}",
        ]
        usage = run([MNORM, "train", *settings], folder, **environment)
        (metrics,) = Path(runs).glob("*/metrics.jsonl")
        seconds = median(
            json.loads(line)["seconds"] for line in metrics.read_text().splitlines()[1:]
        )
    return {"model": model, "seconds": seconds, "megabytes": usage.megabytes}


def measure(device: torch.device) -> Iterator[Row]:
    """One row for each model and kind of data."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        run([MNORM, "prepare-data", *CLIPS], folder)
        for model in [*MANIFOLD_NETS, "manifoldnet-le-bn", "manifoldnet-armagnac", *BASELINES]:
            row = {**epoch(model, CLIPS, folder, device), "data": "1,800 clips"}
            if model == "manifoldnet-gn":
                row["plain"] = epoch(model, CLIPS, folder, device, MNORM_BACKEND="plain")["seconds"]
            yield row
        run([MNORM, "prepare-data", *VOLUMES[:3]], folder)
        for model in [*MANIFOLD_NETS, "resnet34"]:
            yield {**epoch(model, VOLUMES, folder, device), "data": "12 volumes of 32³ × 362"}


def describe(rows: list[Row]) -> str:
    """The rows as Markdown."""

    def cells(row: Row) -> list[str]:
        plain = (
            f"{row['plain']:.1f} (**{row['plain'] / row['seconds']:.1f}×**)"
            if "plain" in row
            else ""
        )
        return [
            f"`{row['model']}`",
            row["data"],
            f"{row['seconds']:.2f}",
            plain,
            f"{row['megabytes'] / 1e3:.1f}",
        ]

    return table(
        ["model", "epoch of", "seconds", "on the plain path", "process peak, GB"], map(cells, rows)
    )
