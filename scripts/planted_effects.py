"""Whether `mnorm explain` finds a planted place, edge and source, and not with shuffled labels.

    python scripts/planted_effects.py FOLDER place|brain|edge|source [--seeds 1 2 3] [--shuffles 1]

It simulates, trains and explains inside FOLDER, and prints a line for each explanation.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import planted_source

from manifoldnorm.cli.main import main as mnorm
from manifoldnorm.data_prep.dmri.phantom import spot_mask

REGIONS, EDGE = 100, (3, 40)


def share_in_spot(folder: Path, name: str = "map") -> float:
    """Of the top 1% of the region's voxels, in a map on the phantom's grid."""
    values = nib.load(folder / f"{name}.nii.gz").get_fdata().ravel()
    top = (-values).argsort()[: -(-len(pd.read_csv(folder / "voxels.csv")) // 100)]
    return spot_mask().ravel()[top].mean()


def rank_of_edge(folder: Path, edge: tuple[int, int], column: str = "effect") -> int:
    """From 1, of the edge between the regions with these indices."""
    first, second = pd.read_csv(folder / "matrix.csv", index_col=0).columns[[*edge]]
    sizes = pd.read_csv(folder / "edges.csv", index_col=["from", "to"])[column].abs()
    return int((sizes >= sizes[first, second]).sum())


def likeness(folder: Path, table: str = "sources") -> float:
    """The correlation, in size, of the planted pattern with that of the largest effect."""
    rows = pd.read_csv(folder / f"{table}.csv")
    top = rows.loc[rows["effect"].abs().idxmax(), [*planted_source.PLACES]].astype(float)
    return abs(np.corrcoef(top, planted_source.pattern(planted_source.PLANTED))[0, 1])


def studies(kind: str, seed: int) -> list[list[str]]:
    """Simulates, and returns the settings of each model's runs."""
    if kind == "edge":
        script, path = Path(__file__).with_name("connectome_study.py"), f"connectomes{seed}"
        sizes = f"--subjects 300 --regions {REGIONS} --sites 5 --edge {EDGE[0]} {EDGE[1]}".split()
        subprocess.run([sys.executable, script, path, f"--seed={seed}", *sizes], check=True)
        data = ["data=connectomes", f"data.path={path}", "fold=range(5)"]
        return [[*data, f"norm={norm}"] for norm in ("bn", "domain")]
    if kind == "source":
        np.savez(f"eeg{seed}.npz", allow_pickle=False, **planted_source.simulate(6, 60, seed))
        data = ["data=eeg", f"data.path=eeg{seed}.npz", "folds=2", "fold=0,1"]
        return [[*data, "norm=domain", "model=filternet"], [*data, "model=tsmnet"]]
    data = ["data=phantom", "data.spot=true", f"data.seed={seed}"]
    if kind == "place":
        return [[*data, "data.per_class=100", "split.test_size=0.25", "data.region=around"]]
    data += ["data.per_class=50", "data.representation=tensor", "data.region=brain"]
    folds = ["split.test_size=null", "folds=4", "fold=range(4)"]
    return [[*data, *folds, "trainer.epochs=10", "model=spdnet"]]


def verdict(kind: str, folder: Path) -> str:
    """How near an explanation comes to what was planted."""
    if kind == "edge":
        ranks = (rank_of_edge(folder, EDGE, column) for column in ("effect", "r_decision"))
        return "rank {}, by the decision alone {}".format(*ranks)
    if kind == "source":
        top = pd.read_csv(folder / "sources.csv").iloc[0]
        found = f"likeness {likeness(folder):.2f}, {top['band']}, effect {top['effect']:.2f}"
        return f"{found}; filter's likeness {likeness(folder, 'filters'):.2f}"
    shares = (share_in_spot(folder, name) for name in ("map", "decision"))
    peak = pd.read_csv(folder / "voxels.csv")["effect"][0]
    return "share {:.2f}, by the decision alone {:.2f}, peak {:.2f}".format(*shares, peak)


def _quietly(*arguments: str) -> None:
    with contextlib.redirect_stdout(log := io.StringIO()), contextlib.redirect_stderr(log):
        failed = mnorm(arguments)
    if failed:
        sys.exit(log.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=["place", "brain", "edge", "source"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--shuffles", type=int, default=1)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    labels: dict[str, list[str]] = {"true": []}
    for k in range(given.shuffles):
        labels[f"shuffle{k}"] = [f"seed={k}", "split.shuffle_labels=true"]
    with contextlib.chdir(given.folder):
        for seed in given.seeds:
            for settings in studies(given.kind, seed):
                for name, more in labels.items():
                    out = Path(f"{given.kind}-{seed}-{settings[-1].partition('=')[2]}-{name}")
                    _quietly("train", "-m", *settings, *more, f"paths.runs={out}")
                    _quietly("explain", str(out), "--out", str(out))
                    (contrast,) = json.loads((out / "explanation.json").read_text())["contrasts"]
                    chance = "" if contrast["beats_chance"] else " (chance)"
                    found = verdict(given.kind, out)
                    print(f"{out}: r {contrast['r']:.2f}{chance}; {found}", flush=True)


if __name__ == "__main__":
    main()
