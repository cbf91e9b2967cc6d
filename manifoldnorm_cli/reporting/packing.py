"""`mnorm pack`: from runs to one file that can be shared."""

import logging
import re
from collections import Counter
from pathlib import Path

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.record import FORMAT_VERSION

from ..outputs import check_output
from ..runs.disclosure import without_paths
from ..runs.packs import PACK, PACK_OPENING, PackedRun, write_pack
from .collect import Run, collect

log = logging.getLogger(__name__)

_PATH = re.compile(r"""'[^']*[/\\][^']*'|\S*[/\\]\S*""")


def pack_runs(sources: list[Path], out: Path, identify: bool) -> None:
    """Packs every run under `sources`. An earlier pack is replaced only if it loses nothing.

    Unless asked to `identify` them, it names no groups that have a class or a value of their own.
    """
    out = out.expanduser()
    if not out.name.endswith(PACK):
        raise UserError(f"--out {out} must end in {PACK}, by which reports know a pack")
    check_output(out, "a pack", PACK_OPENING)
    for source in sources:
        if not source.expanduser().exists():
            raise UserError(f"{source} does not exist")
    found = collect(*sources)
    runs = sorted(found.runs, key=lambda run: run.record.folder_name)
    if not runs:
        raise UserError("no run can be read: {}: {}".format(*found.left_out[0]))
    private = set() if identify else {_grouping(run) for run in runs if _tells_targets(run)}
    lines = [_packed(run, _grouping(run) in private) for run in runs]
    if out.exists() and out.stat().st_size:
        _check_nothing_is_lost(out, lines)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_pack(out, lines)
    for column in sorted({str(column) for _, column in private}):
        log.warning(
            "each %s's name and score are left out, as they would tell its class or value; "
            "--identify keeps them",
            column,
        )
    for place, problem in found.left_out:
        log.warning("%s: %s", place, problem)
    log.info(
        "%s holds %d runs, with the names of their data, classes and held-out groups%s",
        out,
        len(runs),
        ", and each true and predicted value" * any(run.record.dataset.quantity for run in runs),
    )


def _grouping(run: Run) -> tuple[str, str | None]:
    return run.record.dataset.fingerprint, run.record.split.by


def _tells_targets(run: Run) -> bool:
    """Whether a held-out group's samples all have one target, as a patient's do."""
    by = run.record.split.by or ""
    groups = run.group_scores.get(by, {}) if run.state == "finished" else {}
    if not run.record.dataset.quantity:
        return any(group.samples in group.classes for group in groups.values())
    if run.outcomes and not run.predictions:  # from a pack, whose maker has decided
        return False
    targets = Counter(name for name, _ in {(p.columns.get(by), p.label) for p in run.predictions})
    return any(targets[name] < 2 for name in groups)


def _check_nothing_is_lost(out: Path, lines: list[PackedRun]) -> None:
    earlier, now = collect(out), {line.about.folder_name: line for line in lines}
    for place, problem in earlier.left_out:
        if place == str(out):
            raise UserError(f"--out {out} would lose what cannot be read of it: {problem}")
    lost = 0
    for run in earlier.runs:
        line = now.get(run.record.folder_name)
        if line is None or (run.state == "finished" and not line.result):
            lost += 1
        elif (
            line.result
            and run.state == "finished"
            and run.group_scores.keys() - line.result.group_scores.keys()
        ):
            raise UserError(f"--out {out} would lose its groups' names: add --identify")
    if lost:
        raise UserError(
            f"--out {out} has {lost} runs that these lack: name it among the runs to add to "
            "it, or delete it"
        )


def _packed(run: Run, is_private: bool) -> PackedRun:
    """Without paths or any sample's id, and without the groups of a split that `is_private`."""
    dataset, split = run.record.dataset, run.record.split
    scrubbed = {"provenance": {}, "notes": {}, "settings": without_paths(dataset.settings)}
    unnamed: dict[str, list[str]] = {"scored_groups": [], "validation_groups": []}
    shared = {
        "format_version": FORMAT_VERSION,
        "dataset": dataset.model_copy(update=scrubbed),
        "split": split.model_copy(update=unnamed) if is_private else split,
    }
    if run.state != "finished":
        problem = "" if run.state == "unfinished" else _PATH.sub("(a path)", run.problem)
        return PackedRun(
            state=run.state, record=run.record.model_copy(update=shared), problem=problem
        )
    groups = {by: each for by, each in run.group_scores.items() if not is_private or by != split.by}
    return PackedRun(
        state=run.state,
        result=run.result.model_copy(update=shared | {"group_scores": groups}),
        epochs=run.epochs,
        # Sorted, as the samples' order would tell which is which.
        outcomes=sorted((*pair, count) for pair, count in run.outcomes.items()),
        features=run.features,
    )
