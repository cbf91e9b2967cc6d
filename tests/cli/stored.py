"""Run folders with made-up figures, and readers of their report."""

import csv
import io
import json
from pathlib import Path

from manifoldnorm.cli.papers import printed

FIXTURE = next((Path(__file__).parents[1] / "fixtures/format-1/runs").glob("*/result.json"))
CLIPS = printed.CLIP_SETTINGS
HARD = printed.HARDEST_TASK


def store(accuracy, fold=0, task="mnist-10-15", data=(), settings=(), lines=(), **changes):
    """Writes the fixture's result with other values, and any files of JSON lines."""
    record = json.loads(FIXTURE.read_text())
    model = changes.get("model", "manifoldnet-gn")
    norm = printed.TABLE_1[model].norm if model in printed.TABLE_1 else "none"
    record |= {"model": model, "norm": norm, "overrides": [], "fold": fold}
    record |= {"test_accuracy": accuracy, **changes}
    record["settings"] |= dict(settings)
    lines = dict(lines)
    if guesses := lines.get("predictions"):
        lines["predictions"] = [{"id": f"{fold}-{k}"} | line for k, line in enumerate(guesses)]
    record["split"] |= {"train_samples": 2700, "scored_samples": len(guesses) if guesses else 300}
    record["dataset"] |= {"name": task, "fingerprint": task, "kind": "clips", "summary": {}}
    record["dataset"] |= {"settings": CLIPS, **dict(data)}
    folder = Path("runs") / f"run{len(list(Path().glob('runs/*')))}"
    folder.mkdir(parents=True)
    for name in ("run.json", "result.json"):
        (folder / name).write_text(json.dumps(record))
    for name, values in lines.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(v) + "\n" for v in values))
    return folder


def store_spdnet(accuracy, seed, mean, task, t=None, n=64, **changes):
    """A run of the ARMAGNAC comparison, which stops early by its validation samples."""
    return store(
        accuracy,
        task=task,
        data={"kind": "spd", "settings": {}, "shape": [1, n, n]},
        settings={"norm.mean": mean, "trainer.validation": 0.125, "trainer.patience": 50},
        lines={"metrics": [{"t": [0.5]}, {"t": [t]}] if t else []},
        model="spdnet",
        norm="armagnac" if mean == "armagnac" else "bn",
        seed=seed,
        **{"experiment": "armagnac"} | changes,
    )


def figures(mnorm, title_end):
    """The unrounded numbers of the table whose title so ends, by row and column."""
    records = csv.DictReader(io.StringIO(mnorm("report", "--format", "csv").out))
    return {
        (record["row"], record["column"]): float(record["mean"])
        for record in records
        if record["table"].endswith(title_end) and record["mean"]
    }


def rows(outcome, start):
    """The printed lines that start with a text, their spaces squeezed."""
    assert outcome.code == 0
    lines = (" ".join(line.split()) for line in outcome.out.splitlines())
    return [line for line in lines if line.startswith(start)]
