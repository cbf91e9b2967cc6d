"""The sources, spectra and evoked responses of signals, and a network's own filters."""

import logging
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from manifoldnorm.explaining import Association, Spectra
from manifoldnorm.explaining.filters import Filters, filter_bank, filter_patterns
from manifoldnorm.trained import load_model

from .findings import Findings, correlations
from .heat_map import heat_map
from .held_out import FEWEST, HeldOut
from .scalp import SOURCES, Scalp, add_sources, ranked, source_columns

log = logging.getLogger(__name__)

_WITH_FILTERS = [f"manifoldnorm.models.networks.{name}" for name in ("FilterNet", "TSMNet")]
_DRAWN = 24  # filters


def explain_signals(held: HeldOut, findings: list[Findings], scalp: Scalp) -> None:
    """Sources, power and responses pool the runs. Filters are each run's own."""
    about = held.data.manifest
    sfreq, start = about.settings["signals"]["sfreq"], about.settings["signals"].get("tmin", 0)
    filters = _filters(held, sfreq)
    spectra = Spectra(held.read, about.shape, sfreq)
    bands, sources = spectra.sources(held.decisions, SOURCES)
    labels = [f"{low:.4g}–{high:.4g} Hz" for low, high in bands]
    add_sources(findings, sources, labels, held.channels, scalp)
    hertz, power = spectra.power(held.decisions)
    seconds, evoked = start + np.arange(about.shape[1]) / sfreq, spectra.evoked(held.decisions)
    for k, found in enumerate(findings):
        _add_grid(found, "power", power, k, held.channels, "Hz", hertz)
        _add_grid(found, "evoked", evoked, k, held.channels, "seconds", seconds)
        if filters:
            _add_filters(found, filters, k, held.channels, scalp)


def _filters(held: HeldOut, sfreq: float) -> dict[str, Filters]:
    """By run, on its own held-out samples."""
    filters = {}
    for folder, run in held.runs.items():
        if run.record.settings["model._target_"] not in _WITH_FILTERS:
            break
        own = HeldOut.of({folder: run}, held.data, held.within)
        if own.decisions.freedom < FEWEST:
            log.warning("%s holds out too few samples to explain its filters", folder)
            continue
        bank, shape = filter_bank(load_model(folder).network), held.data.manifest.shape
        filters[run.record.folder_name] = filter_patterns(
            bank, own.read, own.decisions, shape, sfreq
        )
    return filters


def _add_grid(
    found: Findings,
    name: str,
    pattern: Association,
    k: int,
    channels: Sequence[str],
    unit: str,
    along: np.ndarray,
) -> None:
    columns = {"channel": np.repeat(channels, len(along)), unit: np.tile(along, len(channels))}
    found.add_table(name, columns | correlations(pattern, k) | {"change": pattern.slope[k]})
    figure = Figure((9, 5), layout="constrained")
    axes = figure.add_subplot(xlabel=unit, title=name)
    heat_map(axes, pattern.effect[k], channels, along)
    found.add_figure(name, figure)


def _add_filters(
    found: Findings, filters: dict[str, Filters], k: int, channels: Sequence[str], scalp: Scalp
) -> None:
    patterns, spectra, temporal, panels = [], [], [], []
    for number, (run, own) in enumerate(filters.items(), 1):
        at, hertz = ranked(own.sources, k), own.hertz
        names = {"run": np.full(len(at[0]), run), "branch": at[1] + 1, "filter": at[2] + 1}
        peaks = ("peak_Hz", hertz[own.power[at].argmax(-1)])
        patterns.append([*names.items(), peaks, *source_columns(own.sources, at, channels)])
        spectra.append(_by_frequency(names, hertz, gain=own.gain[at], power=own.power[at]))
        branch, index = np.indices(own.temporal.shape[:2]).reshape(2, -1)
        names = {"run": np.full(len(branch), run), "branch": branch + 1, "temporal": index + 1}
        temporal.append(_by_frequency(names, hertz, gain=own.temporal))
        prefix = f"run {number}, " * (len(filters) > 1)
        panels += [(rank, prefix, own, one) for rank, one in enumerate(zip(*at, strict=True))]
    tables = {"filters": patterns, "filter_spectra": spectra, "temporal_filters": temporal}
    for name, parts in tables.items():
        joined = [(c[0][0], np.hstack([v for _, v in c])) for c in zip(*parts, strict=True)]
        found.add_table(name, joined)

    panels = sorted(panels, key=lambda panel: panel[0])[:_DRAWN]  # each run's strongest first
    lines = -(-len(panels) // 4)
    figure = Figure((15, 0.7 + 1.9 * lines))
    figure.subplots_adjust(0.02, 0.45 / figure.get_figheight(), 0.99, 1 - 0.3 / (0.35 + lines))
    grid = figure.add_gridspec(lines, 8, hspace=0.6, wspace=0.25)
    for place, (_, prefix, own, one) in enumerate(panels):
        scalp.draw(figure.add_subplot(grid[2 * place]), own.sources.patterns[one])
        axes = figure.add_subplot(grid[2 * place + 1], xlabel="Hz", yticks=[])
        axes.plot(own.hertz, own.temporal[one[1]].T, color="0.8", linewidth=0.6)
        curves = axes.plot(own.hertz, own.gain[one], "k", own.hertz, own.power[one], "C3")
        title = f"{prefix}branch {one[1] + 1}: effect {own.sources.effect[one]:+.2f}"
        axes.set_title(title, loc="right", fontsize=9)
    figure.legend([axes.lines[0], *curves], ["temporal filters", "gain", "power passed"], ncols=3)
    found.add_figure("filters", figure)


def _by_frequency(
    names: dict[str, np.ndarray], hertz: np.ndarray, **curves: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    columns = {name: values.repeat(len(hertz)) for name, values in names.items()}
    columns["Hz"] = np.tile(hertz, len(names["run"]))
    return [*columns.items(), *((name, values.ravel()) for name, values in curves.items())]
