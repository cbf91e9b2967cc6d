"""The steps of `mnorm explain`."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy  # which loads a submodule on first use

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.errors import UserError
from manifoldnorm.fitting.domains import check_target_varies
from manifoldnorm.fitting.grouping import find_column

from ..reporting.figures.picture import shortened, styled
from ..reporting.table import printable
from ..runs.records import DataRecord, RunRecord
from ..runs.stored import set_of_finished
from .choice import chosen_runs
from .findings import Contrast, Explanation, Findings, earlier_files, subfolder, write
from .held_out import FEWEST, HeldOut
from .matrices import explain_matrices
from .scalp import Scalp
from .scans import explain_scans
from .signals import explain_signals

log = logging.getLogger(__name__)

_LEVEL = 0.01
_MOST_BANDS = 256


@dataclass(frozen=True)
class Options:
    """Those of the command, which describes them."""

    only: Sequence[str]
    within: str | None
    data: Path | None
    subject: str | None
    montage: str | None


def run_explanation(paths: Sequence[Path], out: Path, options: Options) -> None:
    """Writes the explanation of these runs into `out`, and prints its main findings."""
    earlier_files(out := out.expanduser())
    runs = chosen_runs(paths, options.only)
    folder, record = next((folder, run.record) for folder, run in runs.items())
    method = _method(record.dataset, options)
    data = set_of_finished(folder, record.dataset, options.data)
    held = HeldOut.of(runs, data, _within(record, data, options.within))
    within = f" within each {' and '.join(held.within)}" * bool(held.within)
    remedy = "give the runs of more folds" + ", or another --within" * bool(within)
    if held.decisions.freedom < FEWEST:
        raise UserError(
            f"{len(held.rows)} held-out samples are too few to compare{within}: {remedy}"
        )
    if not held.decisions.targets_vary:
        raise UserError(f"the held-out samples all have the same target{within}: {remedy}")

    contrasts = _contrasts(held)
    findings = [Findings(_title(contrast, len(held.rows))) for contrast in contrasts]
    with styled():
        method(held, findings)
    files = {
        Path(contrast.folder, name).as_posix(): content
        for contrast, found in zip(contrasts, findings, strict=True)
        for name, content in found.files.items()
    }
    about = Explanation(
        explained_runs=[run.record.folder_name for run in runs.values()],
        samples=len(held.rows),
        within=[*held.within],
        contrasts=contrasts,
        files=[*files],
    )
    write(out, about, files)
    count = f"{len(runs)} run{'s' * (len(runs) > 1)}"
    log.info("Compared %d held-out samples of %s%s", len(held.rows), count, within)
    for contrast, found in zip(contrasts, findings, strict=True):
        if not contrast.beats_chance:
            log.warning(
                "the held-out decisions on %s are no better than chance, so even the largest "
                "effects may be noise",
                printable(contrast.name),
            )
        print(found.title, *(f"  {printable(line)}" for line in found.lines), sep="\n")
    print(out)


def _method(data: DataRecord, options: Options) -> Callable[[HeldOut, list[Findings]], None]:
    """What fits these samples."""
    point = (3, 3) if data.kind == "spd" else data.shape[-1:]
    is_volume = data.shape[:1] + data.shape[4:] == (1, *point) and data.kind in ("spd", "sphere")
    if options.subject is not None and "preprocessing" not in data.settings:
        raise UserError("--subject chooses a scan's grid, and these runs are not on scans")
    if options.montage is not None and (is_volume or "connectomes" in data.settings):
        raise UserError("--montage places electrodes, and these runs have none")
    if is_volume:
        return partial(explain_scans, subject=options.subject)
    if data.kind not in ("signals", "spd"):
        raise UserError(
            f"{data.name} holds {data.kind} samples, which have no fixed places to compare: "
            "`explain` takes scans, connectomes, matrices and signals"
        )
    scalp = Scalp(data.settings.get("channels"), options.montage)
    if data.kind == "signals":
        return partial(explain_signals, scalp=scalp)
    if data.settings.get("covariances", {}).get("is_complex"):
        raise UserError(f"{data.name} holds complex matrices, and `explain` takes only real ones")
    if (bands := math.prod(data.shape[:-2])) > _MOST_BANDS:
        raise UserError(
            f"a sample of {data.name} has {bands} matrices: `explain` takes up to {_MOST_BANDS}, "
            "or one volume of 3 × 3 tensors"
        )
    return partial(explain_matrices, scalp=None if "connectomes" in data.settings else scalp)


def _within(record: RunRecord, data: PreparedSet, typed: str | None) -> list[str]:
    """By default the columns whose differences no model saw, or subjects that span the classes."""
    columns = data.manifest.columns
    if typed is not None:
        names = filter(None, map(str.strip, typed.split(",")))
        return [find_column(columns, "--within", name) for name in names]
    own = [*(record.settings.get("data.domain") or ()), record.settings.get("split.within")]
    if "subject" in columns and not record.dataset.quantity:
        with suppress(UserError):
            check_target_varies(data.labels, np.array(columns["subject"]), ["subject"])
            own.append("subject")
    return [*dict.fromkeys(filter(None, own))]


def _contrasts(held: HeldOut) -> list[Contrast]:
    freedom, names = held.decisions.freedom - 1, held.data.manifest.class_names
    # Where folds train on each other's samples, every pair of samples counts twice.
    t = scipy.special.stdtrit(freedom, 1 - _LEVEL) * math.sqrt(min(len(held.runs), 2))
    return [
        Contrast(
            name=name,
            folder=subfolder(k + 1, names[k]) if len(held.contrasts) > 1 else ".",
            r=round(r, 4),
            beats_chance=r > t / math.sqrt(freedom + t**2),
        )
        for k, (name, r) in enumerate(zip(held.contrasts, held.decisions.agreement, strict=True))
    ]


def _title(contrast: Contrast, samples: int) -> str:
    return (
        f"{shortened(contrast.name, 60)}: {samples} held-out decisions, r = {contrast.r:.2f} with "
        "the truth" + ", no better than chance" * (not contrast.beats_chance)
    )
