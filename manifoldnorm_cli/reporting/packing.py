"""`mnorm pack`: from runs to one file that can be shared."""

import logging
import re
from pathlib import Path

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.record import FORMAT_VERSION

from ..outputs import check_output
from ..runs.disclosure import without_paths
from ..runs.packs import PACK, PACK_OPENING, PackedRun, write_pack
from .anonymity import grouping_of, private_groupings, without_names
from .collect import Run, collect, finished

log = logging.getLogger(__name__)

_PATH = re.compile(r"""'[^']*[/\\][^']*'|\S*[/\\]\S*""")


def pack_runs(sources: list[Path], out: Path, identify: bool) -> None:
    """Packs every run under `sources`. An earlier pack is replaced only if it loses nothing.

    Unless asked to `identify` them, it names no groups whose names would tell their targets.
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
    private = set() if identify else private_groupings(runs)
    shown = runs if identify else [without_names(run, grouping_of(run) in private) for run in runs]
    if out.exists() and out.stat().st_size:
        _check_nothing_is_lost(out, runs, shown)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_pack(out, map(_packed, shown))
    for column in sorted({str(column) for _, column in private}):
        log.warning(
            "each %s's name and score are left out, as they could tell its class or value; "
            "--identify keeps them",
            column,
        )
    if any(run.features and not kept.features for run, kept in zip(runs, shown, strict=True)):
        log.warning("the features are left out, as they name domains; --identify keeps them")
    for place, problem in found.left_out:
        log.warning("%s: %s", place, problem)
    log.info(
        "%s holds %d runs, with the names of their data, classes and %sheld-out groups%s",
        out,
        len(runs),
        "any other " * bool(private),
        ", and each true and predicted value" * any(run.record.dataset.quantity for run in runs),
    )


def _check_nothing_is_lost(out: Path, runs: list[Run], shown: list[Run]) -> None:
    earlier = collect(out)
    now, kept = ({run.record.folder_name: run for run in each} for each in (runs, shown))
    causes = {run.problem for run in earlier.runs}
    for _, problem in earlier.left_out:
        if problem not in causes:
            raise UserError(f"--out {out} would lose what a report leaves out of it: {problem}")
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
        if _lacks_part_of(kept[old.record.folder_name], old):
            raise UserError(f"--out {out} would lose its groups' names: add --identify")


def _lacks_part_of(new: Run, old: Run) -> bool:
    if new.state != "finished" or old.state != "finished":
        return old.state == "finished"
    parts = "epochs", "outcomes", "features"
    lacks_groups = bool(old.group_scores.keys() - new.group_scores.keys())
    return lacks_groups or any(getattr(old, part) and not getattr(new, part) for part in parts)


def _packed(run: Run) -> PackedRun:
    """Without paths or any sample's id."""
    dataset = run.record.dataset
    scrubbed = {"provenance": {}, "notes": {}, "settings": without_paths(dataset.settings)}
    shared = {"format_version": FORMAT_VERSION, "dataset": dataset.model_copy(update=scrubbed)}
    if run.state != "finished":
        problem = "" if run.state == "unfinished" else _PATH.sub("(a path)", run.problem)
        return PackedRun(
            state=run.state, record=run.record.model_copy(update=shared), problem=problem
        )
    return PackedRun(
        state=run.state,
        result=run.result.model_copy(update=shared | {"group_scores": run.group_scores}),
        epochs=run.epochs,
        # Sorted, as the samples' order would tell which is which.
        outcomes=sorted((*pair, count) for pair, count in run.outcomes.items()),
        features=run.features,
    )
