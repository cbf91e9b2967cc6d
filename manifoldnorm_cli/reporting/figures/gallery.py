"""Which figures follow a table."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..adaptation import adaptation_notes
from ..collect import finished
from ..sections import Section
from ..spec import Across
from .charts import against_parameters, against_setting, learning_curves
from .clips import sample_clips
from .features import around_the_norm
from .picture import Picture, styled
from .predictions import confusion_matrix, scatter


@dataclass(frozen=True)
class Gallery:
    """The figures of one table's runs on one data set."""

    name: str
    charts: list[Picture]
    about_predictions: str
    predictions: list[Picture]
    features: list[Picture]
    clips: Picture | None
    notes: list[str]


def galleries(section: Section) -> Iterator[Gallery]:
    """One for each data set that has a finished run, or one for a table across a setting."""
    if section.across:
        yield from _of_setting(section, section.across)
        return
    for name in sorted({name for variant in section.variants.values() for name in variant.runs}):
        rows = {label: finished(v.runs.get(name, [])) for label, v in section.variants.items()}
        if not (runs := [run for row in rows.values() for run in row]):
            continue
        data = runs[0].record.dataset
        if data.quantity:
            about, draw = "Predicted against true values, of all runs", scatter
        else:
            about, draw = "Confusion matrices, summed over runs", confusion_matrix
        with styled():
            charts = [against_parameters(rows), *learning_curves(rows)]
            predictions = [
                draw(label, row) for label, row in rows.items() if any(r.outcomes for r in row)
            ]
            features = [
                around_the_norm(label, row)
                for label, row in rows.items()
                if any(run.features for run in row)
            ]
        notes = adaptation_notes(runs)
        yield Gallery(name, charts, about, predictions, features, sample_clips(data), notes)


def _of_setting(section: Section, across: Across) -> Iterator[Gallery]:
    rows = {
        label: {column: finished(runs) for column, runs in variant.runs.items()}
        for label, variant in section.variants.items()
    }
    if runs := finished(run for variant in section.variants.values() for run in variant.all_runs):
        with styled():
            chart = against_setting(rows, across)
        yield Gallery(across.axis, [chart], "", [], [], None, adaptation_notes(runs))
