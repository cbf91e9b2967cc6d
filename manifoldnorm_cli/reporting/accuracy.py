"""The table of accuracies, which Tables 1 and 2 and any other data set share."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..training.records import Result
from .layout import Cell, Row, Score, Table
from .paper import LABELS, PaperRow
from .variants import Variant, group_variants


@dataclass(frozen=True)
class AccuracyLayout:
    """What differs between tables of accuracies.

    Attributes:
        title: The table's title.
        tasks: The column heading for each data set, by name.
        per_sample: Whether to show inference time for a sample or training time for an epoch.
        paper: The paper's rows to show beside ours, by model.
        expected: The paper's settings, where a row that departs from them should say so.
    """

    title: str
    tasks: Mapping[str, str]
    per_sample: bool = False
    paper: Mapping[str, PaperRow] = field(default_factory=dict)
    expected: Mapping[str, Any] = field(default_factory=dict)


def accuracy_table(results: Sequence[Result], layout: AccuracyLayout) -> Table:
    """One row for each variant, with the paper's row under it."""
    variants = group_variants(results, layout.expected)
    descriptions = [[_split_in_words(v.results[0]), *v.marks] for v in variants]
    shared = [text for text in descriptions[0] if all(text in other for other in descriptions)]
    notes = ["All rows: " + "; ".join(shared)] if shared else []
    numbers: dict[str, int] = {}
    rows = []
    for variant, description in zip(variants, descriptions, strict=True):
        label = LABELS.get(variant.model, variant.model)
        if own := "; ".join(text for text in description if text not in shared):
            label += f" [{numbers.setdefault(own, len(numbers) + 1)}]"
        rows.append(_our_row(label, variant, layout))
        paper = layout.paper.get(variant.model)
        if paper and paper.norm == variant.results[0].norm:
            scores = [Score(*accuracy) for accuracy in paper.accuracies]
            rows.append(Row(["paper", paper.parameters, f"{paper.seconds:g}", *scores], True))
    notes += [f"[{number}] {text}" for text, number in numbers.items()]
    machines = sorted({_machine_in_words(result) for result in results})
    notes.append(f"Mean ± s.d. over n runs. Times are medians on: {'; '.join(machines)}")
    time = "s/sample" if layout.per_sample else "s/epoch"
    return Table(layout.title, ["Model", "Params", time, *layout.tasks.values()], rows, notes)


def _our_row(label: str, variant: Variant, layout: AccuracyLayout) -> Row:
    # The last task has three classes, so more parameters and more samples than the others.
    counts = sorted({result.parameters for result in variant.results})
    key = "inference_seconds_per_sample" if layout.per_sample else "seconds_per_epoch"
    times = sorted(
        statistics.median(getattr(r, key) for r in runs) for runs in variant.runs.values()
    )
    cells: list[Cell] = [
        label,
        _span([str(count) for count in counts]),
        _span([f"{time:.2g}" if time < 10 else f"{time:.0f}" for time in times]),
    ]
    for task in layout.tasks:
        runs = variant.runs.get(task)
        cells.append(Score.of([result.accuracy for result in runs]) if runs else "-")
    return Row(cells)


def _span(texts: list[str]) -> str:
    return texts[0] if texts[0] == texts[-1] else f"{texts[0]}–{texts[-1]}"


def _split_in_words(result: Result) -> str:
    split = result.split
    if split.test_size is None:
        text = f"stratified {split.folds}-fold splits"
    elif split.test_size < 1:
        text = f"stratified random {100 - 100 * split.test_size:g}/{100 * split.test_size:g} splits"
    else:
        text = f"stratified random splits with {split.test_size:.0f} held out"
    if split.grouped:
        return f"{text}, groups kept together"
    return text if result.dataset.kind == "clips" else f"{text} of single samples, not of groups"


def _machine_in_words(result: Result) -> str:
    hardware = result.hardware
    threads = f", threads: {hardware.get('threads')}" if hardware.get("device") == "cpu" else ""
    ranks = f", ranks: {hardware['ranks']}" if hardware.get("ranks", 1) != 1 else ""
    return f"{hardware.get('name')}{threads}{ranks}"
