"""Which tables a set of runs makes."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

from ..training.records import DataRecord, Result
from . import paper
from .accuracy import AccuracyLayout, accuracy_table
from .collect import Runs
from .layout import Row, Table

_TABLE_1 = AccuracyLayout(
    "Table 1: Moving MNIST",
    paper.TASKS,
    paper=paper.TABLE_1,
    expected={f"data.{key}": value for key, value in paper.CLIP_SETTINGS.items()},
)
_SEXES = ({"female", "male"}, {"f", "m"})


def build_tables(runs: Runs) -> list[Table]:
    """Table 1, then each other data set's accuracies and demographics, then the runs left out."""
    clips = [result for result in runs.results if result.dataset.name in paper.TASKS]
    others = [result for result in runs.results if result.dataset.name not in paper.TASKS]
    tables = list(_accuracy_tables(clips, _TABLE_1))
    cohorts = _group(others, lambda result: (result.dataset.name, result.dataset.fingerprint))
    for results in cohorts:
        data = results[0].dataset
        name = _name(data)
        if sum(other[0].dataset.name == data.name for other in cohorts) > 1:
            name += f", data {data.fingerprint[:8]}"
        tables += _accuracy_tables(results, _layout(data, name))
        if data.summary:
            tables.append(_demographics(data, name))
    if runs.left_out:
        tables.append(Table("Runs left out", ["Run", "Why"], [Row(run) for run in runs.left_out]))
    return tables


def _accuracy_tables(results: list[Result], layout: AccuracyLayout) -> Iterator[Table]:
    """Tuning runs and controls get tables of their own, without the paper's figures."""
    for part in _group(results, lambda result: (result.split.shuffled_labels, result.scored_on)):
        shuffled, scored_on = part[0].split.shuffled_labels, part[0].scored_on
        title = f"{layout.title}, {scored_on} accuracy"
        if shuffled:
            title += ", control with shuffled labels"
        quoted = layout.paper if scored_on == "test" and not shuffled else {}
        yield accuracy_table(part, replace(layout, title=title, paper=quoted))


def _layout(data: DataRecord, name: str) -> AccuracyLayout:
    tasks = {data.name: " vs ".join(data.class_names) if len(data.class_names) < 4 else "Accuracy"}
    by_sex = {label.lower() for label in data.class_names} in _SEXES
    if data.name == "hcp" and data.kind == "sphere" and by_sex:
        return AccuracyLayout(f"Table 2: {name}", tasks, per_sample=True, paper=paper.TABLE_2)
    return AccuracyLayout(name, tasks, per_sample=data.kind != "clips")


def _name(data: DataRecord) -> str:
    name = {"hcp": "HCP", "phantom": "Simulated phantom, not HCP"}.get(data.name, data.name)
    return f"{name} ({data.samples} samples)"


def _demographics(data: DataRecord, name: str) -> Table:
    is_hcp = data.name == "hcp"
    rows = []
    for title, counts in data.summary.items():
        for position, (value, count) in enumerate(counts.items()):
            cells = ["" if position else title, value, f"{count} ({count / data.samples:.1%})"]
            if is_hcp:
                cells.append(str(paper.TABLE_3.get(title, {}).get(value, "-")))
            rows.append(Row(cells))
    if is_hcp:
        return Table(f"Table 3: {name}, demographics", ["", "", "Subjects", "Paper"], rows)
    return Table(f"{name}, demographics", ["", "", "Subjects"], rows)


def _group(results: Iterable[Result], key: Callable[[Result], Hashable]) -> list[list[Result]]:
    groups: dict[Hashable, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return [groups[name] for name in sorted(groups, key=str)]
