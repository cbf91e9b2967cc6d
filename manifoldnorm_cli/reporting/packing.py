"""`mnorm pack`: from runs to one file that can be shared."""

import logging
import re
from pathlib import Path

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.record import FORMAT_VERSION

from ..outputs import check_output
from ..runs.disclosure import without_paths
from ..runs.packs import PACK, PACK_OPENING, PackedRun, write_pack
from .collect import Run, collect, finished

log = logging.getLogger(__name__)

Grouping = tuple[str, str | None]
"""A prepared set's fingerprint, and the column that a split keeps whole."""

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
    for run in runs:
        if _grouping(run) in private:
            _check_split_names_no_one(run)
    lines = [_packed(run, _grouping(run) in private) for run in runs]
    if out.exists() and out.stat().st_size:
        _check_nothing_is_lost(out, runs, private)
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
        "%s holds %d runs, with the names of their data, classes and %sheld-out groups%s",
        out,
        len(runs),
        "any other " * bool(private),
        ", and each true and predicted value" * any(run.record.dataset.quantity for run in runs),
    )


def _grouping(run: Run) -> Grouping:
    return run.record.dataset.fingerprint, run.record.split.by


def _tells_targets(run: Run) -> bool:
    """Whether a held-out group's samples all have one target, as a patient's do."""
    by = run.record.split.by or ""
    groups = run.group_scores.get(by, {}) if run.state == "finished" else {}
    if run.record.dataset.quantity:
        return bool(groups) and not run.groups_vary
    return any(group.samples in group.classes for group in groups.values())


def _check_split_names_no_one(run: Run) -> None:
    """Such settings are part of a run's identity, so they cannot be left out."""
    settings = run.record.settings
    naming = [key for key in ("split.test", "split.validation") if settings.get(key)]
    naming += ["split.method=leave-one-out"] * (settings.get("split.method") == "leave-one-out")
    if naming:
        raise UserError(
            f"some {run.record.split.by} has only one class or value, and {naming[0]} tells whom "
            "a run held out, so a pack would disclose it: add --identify to accept that"
        )


def _check_nothing_is_lost(out: Path, runs: list[Run], private: set[Grouping]) -> None:
    earlier, now = collect(out), {run.record.folder_name: run for run in runs}
    for place, problem in earlier.left_out:
        if place == str(out):
            raise UserError(f"--out {out} would lose what cannot be read of it: {problem}")
    pairs = [(old, now.get(old.record.folder_name)) for old in earlier.runs]
    if lost := sum(new is None or _lacks_part_of(new, old) for old, new in pairs):
        raise UserError(
            f"--out {out} has {lost} runs that these lack, whole or in part: name it among the "
            "runs to add to it, or delete it"
        )
    for old in finished(earlier.runs):
        new = now[old.record.folder_name]
        if new.score != old.score:
            raise UserError(
                f"--out {out} has another score for {old.record.folder_name}: choose another "
                "name, or delete it"
            )
        if _grouping(new) in private and old.record.split.by in old.group_scores:
            raise UserError(f"--out {out} would lose its groups' names: add --identify")


def _lacks_part_of(new: Run, old: Run) -> bool:
    if new.state != "finished" or old.state != "finished":
        return old.state == "finished"
    parts = "epochs", "outcomes", "features"
    lacks_groups = bool(old.group_scores.keys() - new.group_scores.keys())
    return lacks_groups or any(getattr(old, part) and not getattr(new, part) for part in parts)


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
        groups_vary=run.groups_vary,
    )
