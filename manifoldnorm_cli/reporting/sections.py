"""The table of scores, which every experiment and data set shares."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..runs.records import Result
from .adaptation import adaptation_notes
from .classes import ClassScoring
from .collect import Run, finished
from .groups import group_table, held_out
from .labels import labelled
from .paired import paired_table
from .quantities import QuantityScoring
from .scoring import Scoring
from .spec import Across, Roster, TableSpec
from .table import Cell, Row, Score, Table
from .variants import Variant, column_of, group_variants, grouped


@dataclass(frozen=True)
class Section:
    """A table, and by its label the variant behind each of our rows, for the figures."""

    table: Table
    variants: Mapping[str, Variant] = field(default_factory=dict)
    across: Across | None = None


def score_sections(runs: Sequence[Run], spec: TableSpec) -> Iterator[Section]:
    """The table of some runs, then those of their groups.

    Smoke runs, tuning runs and controls get tables of their own, without quoted figures.
    """
    for part in grouped(runs, _standing):
        smoke, control, tuning = _standing(part[0])
        if across := spec.across:
            records = sorted((run.record for run in part), key=across.position)
            spec = replace(spec, tasks={name: name for name in map(across.heading, records)})
        scoring = _scoring(part, spec)
        title = f"{spec.title}, {'validation' if tuning else 'test'} {scoring.name}"
        if control:
            title += ", control with shuffled labels"
        if smoke:
            title += ", SMOKE RUN: not a result"
        roster = spec.roster
        if smoke or control or tuning:
            roster = replace(roster, quoted={}, published=())
        section = _section(part, replace(spec, title=title, roster=roster), scoring)
        yield section
        if spec.by_group:
            yield from map(Section, _tables_of_groups(title, section.variants, scoring))


def _tables_of_groups(
    title: str, variants: Mapping[str, Variant], scoring: Scoring
) -> Iterator[Table]:
    for task in scoring.tasks:
        start = f"{title}, {task}" if len(scoring.tasks) > 1 else title
        columns = held_out(variants, task, scoring)
        yield from (group_table(start, column, scoring) for column in columns)
        if paired := paired_table(start, columns, variants, scoring):
            yield paired


def _standing(run: Run) -> tuple[bool, bool, bool]:
    return run.is_smoke, run.record.split.shuffled_labels, run.record.is_tuning


def _scoring(runs: list[Run], spec: TableSpec) -> Scoring:
    tasks = {
        task: [run for run in runs if column_of(run.record, spec.across) == task]
        for task in spec.tasks
    }
    if runs[0].record.dataset.quantity:
        return QuantityScoring(tasks)
    return ClassScoring(tasks, spec.brief)


def _section(runs: list[Run], spec: TableSpec, scoring: Scoring) -> Section:
    roster = spec.roster
    ordered = group_variants(runs, spec.across)
    ordered.sort(key=lambda v: roster.position(roster.role(v.record)))
    variants, notes = labelled(ordered, spec)
    ours = [
        (roster.role(v.record), _cells(label, v, spec, scoring)) for label, v in variants.items()
    ]
    if any(run.record.experiment in roster.experiments for run in runs):
        blank = ["", "", *["missing"] * len(spec.tasks)]
        absent = [role for role in roster.required if role not in dict(ours)]
        ours += [(role, [roster.labels[role], *blank]) for role in absent]
    notes += [*adaptation_notes(runs), *scoring.notes()]
    if machines := sorted({_machine_in_words(run.result) for run in finished(runs)}):
        notes.append(f"Mean ± s.d. over n runs. Times are medians on: {'; '.join(machines)}")
    if roster.published:
        notes.append(roster.about_published)
    columns = _columns(spec, scoring)
    rows = [
        replace(row, cells=[*row.cells, *[""] * (len(columns) - len(row.cells))])
        for row in (*_rows(ours, roster), *roster.published)
    ]
    return Section(Table(spec.title, columns, rows, [*notes, *spec.notes]), variants, spec.across)


def _columns(spec: TableSpec, scoring: Scoring) -> list[str]:
    beside = [
        f"{heading}, {spec.tasks[task]}" if len(spec.tasks) > 1 else heading
        for task in scoring.detailed
        for heading in scoring.headings
    ]
    time = "s/sample" if spec.per_sample else "s/epoch"
    return ["Model", "Params", time, *spec.tasks.values(), *beside, *spec.metrics]


def _rows(ours: list[tuple[str | None, list[Cell]]], roster: Roster) -> Iterator[Row]:
    """Our rows in the roster's order, each with any quoted one under it."""
    for role, cells in sorted(ours, key=lambda row: roster.position(row[0])):
        for line, quoted in ((cells, False), (roster.quoted.get(role), True)):
            if line:
                yield Row(line, quoted)


def _cells(label: str, variant: Variant, spec: TableSpec, scoring: Scoring) -> list[Cell]:
    # A task with more classes has more parameters and more samples than the others.
    counts = sorted({run.record.parameters for run in variant.all_runs})
    key = "inference_seconds_per_sample" if spec.per_sample else "seconds_per_epoch"
    times = sorted(
        statistics.median(getattr(run.result, key) for run in runs)
        for runs in map(finished, variant.runs.values())
        if runs
    )
    cells: list[Cell] = [
        label,
        _span([str(count) for count in counts if count]),
        _span([f"{time:.2g}" if time < 10 else f"{time:.0f}" for time in times]),
        *(_main_score(variant.runs.get(task, []), scoring) for task in spec.tasks),
    ]
    for task in scoring.detailed:
        cells += scoring.cells(variant.runs.get(task, []))
    for metric, sum_up in spec.metrics.values():
        values = [sum_up(curve) for run in variant.all_runs if (curve := run.curve(metric))]
        cells.append(Score.of(values) if values else "")
    return cells


def _main_score(runs: list[Run], scoring: Scoring) -> Cell:
    states = Counter(run.state for run in runs if run.state != "finished")
    remarks = [f"{count} {state}" for state, count in sorted(states.items())]
    if not (done := finished(runs)):
        return ", ".join(remarks) or "missing"
    if any(run.is_cut_short and not run.is_smoke for run in done):
        remarks.insert(0, "cut short")
    return Score.of([scoring.of_run(run.result) for run in done], remarks, scoring.digits)


def _span(texts: list[str]) -> str:
    return "–".join(dict.fromkeys(texts[:1] + texts[-1:]))


def _machine_in_words(result: Result) -> str:
    hardware = result.hardware
    threads = f", threads: {hardware.get('threads')}" if hardware.get("device") == "cpu" else ""
    ranks = f", ranks: {hardware['ranks']}" if hardware.get("ranks", 1) != 1 else ""
    return f"{hardware.get('name')}{threads}{ranks}"
