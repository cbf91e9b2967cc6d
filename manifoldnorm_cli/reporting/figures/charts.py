"""Charts that compare the rows of a table."""

from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..classes import balanced_accuracy, is_uneven
from ..collect import Run
from ..quantities import chance_mae, mae
from ..spec import Across
from ..table import Score, printable
from ..variants import grouped
from .picture import Picture

_CURVES = {  # each metric's caption and scale
    "train_loss": ("Training loss", "log"),
    "validation_accuracy": ("Validation accuracy", "linear"),
    "validation_balanced_accuracy": ("Validation balanced accuracy", "linear"),
    "train_mae": ("Training MAE", "linear"),
    "validation_mae": ("Validation MAE", "linear"),
    "grad_norm": ("Gradient norm", "log"),
    "t": ("ARMAGNAC's t, from harmonic (0) to arithmetic (1)", "linear"),
}

Rows = Mapping[str, list[Run]]


def against_parameters(rows: Rows) -> Picture:
    """Each row's score against its size: the MAE, or the accuracy, balanced where that matters."""
    every = [run for runs in rows.values() for run in runs]
    quantity = every[0].record.dataset.quantity
    name, score_of = _score(every)
    axes = _chart(xlabel="parameters", ylabel=name, xscale="log")
    handles, guesses = {}, []
    for index, (label, runs) in enumerate(rows.items()):
        if runs:
            score, look = score_of(runs), _look(index)
            if size := runs[0].record.parameters:
                handles[label] = axes.errorbar(size, score.mean, score.deviation, ls="", **look)[0]
            else:  # a classical model has none
                handles[label] = axes.axhline(score.mean, color=look["color"], linestyle="--")
            if quantity:
                guesses.append((chance_mae(runs), look["color"]))
    low, high = axes.get_xlim() if any(run.record.parameters for run in every) else (1, 10)
    axes.set_xlim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    for error, colour in guesses:
        axes.plot(axes.get_xlim(), [error, error], color=colour, linestyle=":")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(which="minor", labelbottom=False)
    dotted = "; dotted, the mean predictor's" if quantity else ""
    return _with_legend(axes, handles, f"{name} (mean ± s.d.) against parameters{dotted}")


def against_setting(rows: Mapping[str, Rows], across: Across) -> Picture:
    """A line for each row, through its finished runs in each column."""
    every = [run for row in rows.values() for runs in row.values() for run in runs]
    name, score_of = _score(every)
    axes, handles = _chart(xlabel=across.axis, ylabel=name, xscale="log"), {}
    places = {
        across.heading(runs[0].record): fmean(across.position(run.record) for run in runs)
        for runs in grouped(every, lambda run: across.heading(run.record))
    }
    for index, (label, row) in enumerate(rows.items()):
        if columns := sorted((column for column in row if row[column]), key=places.__getitem__):
            scores = [score_of(row[column]) for column in columns]
            line = [places[column] for column in columns], [score.mean for score in scores]
            spread = [score.deviation or 0 for score in scores]
            handles[label] = axes.errorbar(*line, spread, elinewidth=0.6, **_look(index))[0]
    axes.set_xticks([*places.values()], [f"{place:.4g}" for place in places.values()])
    axes.minorticks_off()
    return _with_legend(axes, handles, f"{name} (mean ± s.d.) against {across.axis}")


def _score(runs: list[Run]) -> tuple[str, Callable[[list[Run]], Score]]:
    if runs[0].record.dataset.quantity:
        return "MAE", mae
    if is_uneven(runs) and all(run.result.scores for run in runs):
        return "Balanced accuracy", balanced_accuracy
    return "Accuracy", lambda runs: Score.of([run.result.accuracy for run in runs])


def learning_curves(rows: Rows) -> Iterator[Picture]:
    """A chart for each metric that some run recorded. A model without parameters has no curve."""
    rows = {label: [run for run in runs if run.record.parameters] for label, runs in rows.items()}
    for metric in _CURVES:
        if any(run.curve(metric) for runs in rows.values() for run in runs):
            yield _curves(rows, metric)


def _curves(rows: Rows, metric: str) -> Picture:
    caption, scale = _CURVES[metric]
    axes = _chart(xlabel="epoch", yscale=scale)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    handles = {}
    for index, (label, runs) in enumerate(rows.items()):
        if curves := [curve for run in runs if (curve := run.curve(metric))]:
            values = np.array(list(zip_longest(*curves, fillvalue=np.nan)))  # some stop early
            epochs, look = np.arange(len(values)) + 1, _look(index)
            (handles[label],) = axes.plot(epochs, np.nanmean(values, 1), markevery=[-1], **look)
            spread = np.nanmin(values, 1), np.nanmax(values, 1)
            axes.fill_between(epochs, *spread, color=look["color"], alpha=0.15, linewidth=0)
    if scale == "log":  # the default labels are formulas
        low, high = axes.get_ylim()
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("{x:g}" if high < 20 * low else "")
    return _with_legend(axes, handles, f"{caption}: mean and range over runs")


def _look(index: int) -> dict[str, Any]:
    """A row has the same colour and marker in every chart."""
    return {"color": f"C{index % 10}", "marker": "osD^vP"[index % 6]}


def _chart(**settings: str) -> Axes:
    axes = Figure((4.6, 3.8), layout="constrained").add_subplot(**settings)
    axes.grid(alpha=0.25)
    return axes


def _with_legend(axes: Axes, handles: Mapping[str, Artist], caption: str) -> Picture:
    # The space keeps a name that starts with an underscore from being dropped.
    labels = [f" {printable(label)}" for label in handles]
    axes.figure.legend(handles.values(), labels, loc="outside lower center", ncols=2, fontsize=8)
    return Picture.drawn(caption, axes)
