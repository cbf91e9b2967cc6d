"""How the papers' tables, and those of our further experiments, are laid out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import median

from ..reporting.spec import Roster, TableSpec
from ..reporting.table import Cell, Row, Score, Table
from ..runs.records import DataRecord, RunRecord
from . import printed
from .eeg_sets import MAMEM_NOTE, MAMEM_PUBLISHED
from .roles import LABELS, model_name, name_with_depth, role

ROSTER = Roster(role, LABELS, experiments=("table1", "table2", "armagnac"))
_CLIP_SETTINGS = {f"data.{key}": value for key, value in printed.CLIP_SETTINGS.items()}


def table_1() -> TableSpec:
    """The three Moving MNIST tasks."""
    return _of_clips("Table 1: Moving MNIST", printed.TASKS, quoting(printed.TABLE_1))


def table_2(plain: TableSpec) -> TableSpec:
    """Sex from HCP's ODFs."""
    roster = quoting(printed.TABLE_2)
    return replace(plain, title=f"Table 2: {plain.title}", roster=roster, brief=True)


def table_3(plain: Table, data: DataRecord) -> Table:
    """HCP's demographics, with the paper's counts."""
    counts = [
        str(printed.TABLE_3.get(title, {}).get(value, "-"))
        for title, values in data.summary.items()
        for value in values
    ]
    rows = [Row([*row.cells, count]) for row, count in zip(plain.rows, counts, strict=True)]
    return Table(f"Table 3: {plain.title}", [*plain.columns, "Paper"], rows)


def armagnac(plain: TableSpec, data: DataRecord) -> TableSpec:
    """SPDNet by its norm's mean."""
    rerun = printed.RERUN.get(data.name, {}) if data.shape[-1] == printed.RERUN_SIZE else {}
    quoted: dict[str | None, list[Cell]] = {
        mean: ["authors", "", "", Score(*score)] for mean, score in rerun.items()
    }
    notes = ["t runs from the harmonic mean (0) to the arithmetic mean (1)."]
    if rerun:
        notes.append("The authors' figures are from a re-run of theirs, not from their paper.")
    return replace(
        plain,
        title=f"ARMAGNAC, SPDNet's batch norm by its mean: {plain.title}",
        per_sample=False,
        roster=replace(ROSTER, quoted=quoted, required=list(printed.MEANS)),
        named=["norm.kind", "norm.mean"],
        brief=True,
        metrics={"Final t": ("t", lambda curve: curve[-1])},
        notes=notes,
    )


def mamem(plain: TableSpec) -> TableSpec:
    """MAMEM, with the figures that are published under the same protocol."""
    rows = [
        Row([f"{model} (published)", "", "", Score(accuracy, None)], quoted=True, source=source)
        for source, models in MAMEM_PUBLISHED.items()
        for model, accuracy in models.items()
    ]
    roster = replace(plain.roster, published=rows, about_published=MAMEM_NOTE)
    return replace(plain, title=f"{plain.title}, published protocol", roster=roster)


def depth(plain: TableSpec) -> TableSpec:
    """Networks by their number of layers and their learning rate, with their gradients."""

    def name(record: RunRecord) -> str:
        rate = record.settings.get("trainer.lr")
        return name_with_depth(record) + (f", rate {rate:g}" if rate else "")

    return replace(
        plain,
        title=f"Depth: {plain.title}",
        per_sample=False,
        roster=Roster(),
        name=name,
        named=["model.channels", "model.depth", "norm.kind", "manifold.name", "trainer.lr"],
        brief=True,
        metrics={"Gradient norm": ("grad_norm", median), "Largest": ("grad_norm", max)},
        notes=["An epoch's gradient norm is its steps' mean; a run's is its epochs' median."],
    )


def jitter(tasks: Iterable[str]) -> TableSpec:
    """Models at one speed and with jitter."""

    def name(record: RunRecord) -> str:
        share = record.dataset.settings.get("jitter")
        model = name_with_depth if record.settings.get("model.depth") else model_name
        return f"{model(record)}, {f'speed ±{share:.0%}' if share else 'one speed'}"

    headings = {task: printed.TASKS.get(task, task) for task in tasks}
    named = ["data.jitter", "model.depth"]
    return replace(_of_clips("Speed jitter", headings, ROSTER), name=name, named=named)


def _of_clips(title: str, tasks: Mapping[str, str], roster: Roster) -> TableSpec:
    return TableSpec(
        title, tasks, roster=roster, expected=_CLIP_SETTINGS, name=model_name, brief=True
    )


def quoting(rows: Mapping[str, printed.PaperRow], tasks: slice = slice(None)) -> Roster:
    """The paper's `rows`, with its scores on those `tasks`."""
    quoted: dict[str | None, list[Cell]] = {}
    for name, row in rows.items():
        scores = [Score(*accuracy, digits=2) for accuracy in row.accuracies[tasks]]
        quoted[name] = ["paper", row.parameters, f"{row.seconds:g}", *scores]
    return replace(ROSTER, quoted=quoted, required=list(rows))
