"""Each kind of data through each interface, at a usual size and at ten times that."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from manifoldnorm import ManifoldClassifier
from manifoldnorm.models.linalg import logm

from .measure import Row, table
from .processes import MNORM, run

COLUMNS = ["prepare-data", "train", "evaluate", "predict", "report", "fit", "predict_proba"]
EPOCHS, RATE = 2, 250


def write_signals(path: Path, count: int, shape: tuple[int, int], subjects: int = 5) -> np.ndarray:
    """Mixed noise, in which one source is stronger in the second class."""
    rng, y = np.random.default_rng(0), np.arange(count) % 2
    sources = rng.standard_normal((count, *shape), np.float32)
    sources[:, 0] *= 1 + 0.1 * y[:, None]
    mixing = np.eye(shape[0]) + rng.normal(size=(shape[0],) * 2) / (2 * shape[0] ** 0.5)
    X = mixing.astype(np.float32) @ sources
    np.savez(path, X=X, y=y, subject=np.arange(count) * subjects // count, sfreq=RATE)
    return X


def _signals(folder: Path, scale: int) -> tuple[list[str], np.ndarray | None]:
    X = write_signals(folder / "given.npz", 300 * scale, (22, 500))
    return ["data=eeg", "data.path=given.npz"], X


def _matrices(folder: Path, scale: int) -> tuple[list[str], np.ndarray | None]:
    X = write_signals(folder / "given.npz", 500 * scale, (22, 60))
    arrays = dict(np.load(folder / "given.npz"))
    np.savez(folder / "given.npz", X=X @ X.mT, y=arrays["y"], subject=arrays["subject"])
    return ["data=spd", "data.path=given.npz"], X @ X.mT


KINDS: dict[str, Callable[[Path, int], tuple[list[str], np.ndarray | None]]] = {
    "300 signals of 22 × 500": _signals,
    "500 matrices of 22×22": _matrices,
    "600 clips": lambda _, scale: (["data=mnist-10-15", f"data.per_class={300 * scale}"], None),
    "16 scans of 8³": lambda _, k: (
        ["data=phantom", "data.size=8", f"data.per_class={8 * k}"],
        None,
    ),
}


def measure(device: torch.device) -> Iterator[Row]:
    """One row for each kind of data and size."""
    for dtype in (torch.float32, torch.float64):
        logm(torch.eye(3, dtype=dtype))  # so that no command has to compile the kernels
    for kind, make in KINDS.items():
        for scale in (1, 10):
            with TemporaryDirectory() as name:
                data, X = make(Path(name), scale)
                seconds = _commands(Path(name), data, device, X is not None)
            seconds |= {} if X is None else _estimator(X, device)
            yield {"name": kind if scale == 1 else "ten times as many", **seconds}


def _commands(folder: Path, data: list[str], device: torch.device, is_file: bool) -> Row:
    def timed(*command: str) -> Row:
        return {command[0]: run([MNORM, *command], folder).seconds}

    training = [*data, f"trainer.epochs={EPOCHS}", f"trainer.device={device}"]
    seconds = timed("prepare-data", *data) | timed("train", *training)
    if is_file:
        (trained,) = (folder / "runs").glob("*/result.json")
        seconds |= timed("predict", str(trained.parent), "given.npz")
        seconds |= timed("evaluate", *training, "fold=0", "paths.runs=compared")
    return seconds | timed("report")


def _estimator(X: np.ndarray, device: torch.device) -> Row:
    named = {} if X.shape[1] == X.shape[2] else {"model": "filternet", "sfreq": RATE}
    model, y = ManifoldClassifier(epochs=EPOCHS, device=str(device), **named), np.arange(len(X)) % 2
    model.fit(X[:64], y[:64])  # loads the kernels
    start = time.perf_counter()
    model.fit(X, y)
    fitted = time.perf_counter()
    model.predict_proba(X)
    return {"fit": fitted - start, "predict_proba": time.perf_counter() - fitted}


def describe(rows: list[Row]) -> str:
    """The rows as Markdown, in seconds."""
    lines = (
        [row["name"], *(f"{row[name]:.2f}" if name in row else "" for name in COLUMNS)]
        for row in rows
    )
    return table(["", *(f"`{name}`" for name in COLUMNS)], lines)
