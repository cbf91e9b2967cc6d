"""Five folds of FilterNet, against spd_learn's TSMNet in a plain loop, from start to finish.

Run as a script on a file of epochs, this is the peer's side.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

TRIALS, SHAPE, EPOCHS, FOLDS = 576, (22, 750), 20, 5


def measure(device: torch.device) -> Iterator[dict[str, Any]]:
    """One row."""
    from .interfaces import write_signals
    from .processes import MNORM, run

    with TemporaryDirectory() as name:
        folder = Path(name)
        write_signals(folder / "epochs.npz", TRIALS, SHAPE, FOLDS)
        settings = f"data=eeg data.path=epochs.npz model=filternet trainer.epochs={EPOCHS}"
        settings += f" trainer.device={device} folds={FOLDS} fold=range({FOLDS})"
        ours = run([MNORM, "train", "-m", *settings.split()], folder)
        peer = run([sys.executable, __file__, "epochs.npz", str(device)], folder)
    yield {"ours": ours.seconds, "peer": peer.seconds}


def describe(rows: list[dict[str, Any]]) -> str:
    """The row as Markdown."""
    from .measure import table

    ((ours, peer),) = (row.values() for row in rows)
    line = [f"{TRIALS} × {SHAPE[0]} × {SHAPE[1]}", f"{ours:.1f}", f"{peer:.1f}"]
    header = ["trials", "`filternet`, s", "TSMNet, s", "speed-up", "target"]
    return table(header, [[*line, f"**{peer / ours:.1f}×**", "8×"]])


def plain_loop(path: str, device: str) -> None:
    """Trains and scores a TSMNet with each subject held out."""
    from spd_learn.models import TSMNet

    X, y, subject = (torch.from_numpy(np.load(path)[k]).to(device) for k in ("X", "y", "subject"))
    for fold in range(FOLDS):
        train, network = (subject != fold).nonzero()[:, 0], TSMNet(X.shape[1], n_outputs=2)
        optimizer = torch.optim.AdamW(network.to(device).parameters())
        for _ in range(EPOCHS):
            for rows in train[torch.randperm(len(train))].tensor_split(-(-len(train) // 50)):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(network(X[rows]), y[rows]).backward()
                optimizer.step()
        with torch.no_grad():
            right = network.eval()(X[subject == fold]).argmax(1) == y[subject == fold]
        print(right.float().mean().item())


if __name__ == "__main__":
    plain_loop(*sys.argv[1:])
