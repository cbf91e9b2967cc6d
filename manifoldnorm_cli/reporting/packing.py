"""`mnorm pack`: from runs to one file that can be shared."""

import logging
import re
from pathlib import Path

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.record import FORMAT_VERSION

from ..outputs import check_output
from ..runs.packs import PACK, PACK_OPENING, PackedRun, write_pack
from .collect import Run, collect

log = logging.getLogger(__name__)

_PATH = re.compile(r"""'[^']*[/\\][^']*'|\S*[/\\]\S*""")


def pack_runs(sources: list[Path], out: Path) -> None:
    """Packs every run under `sources`. An earlier pack is replaced only if it loses no run."""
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
    if out.exists() and out.stat().st_size:
        _check_nothing_is_lost(out, runs)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_pack(out, map(_packed, runs))
    for place, problem in found.left_out:
        log.warning("%s: %s", place, problem)
    log.info(
        "%s holds %d runs, with the names of their data, classes and held-out groups%s",
        out,
        len(runs),
        ", and each true and predicted value" * any(run.record.dataset.quantity for run in runs),
    )


def _check_nothing_is_lost(out: Path, runs: list[Run]) -> None:
    earlier, now = collect(out), {run.record.folder_name: run.state for run in runs}
    for place, problem in earlier.left_out:
        if place == str(out):
            raise UserError(f"--out {out} would lose what cannot be read of it: {problem}")
    lost = [
        run
        for run in earlier.runs
        if now.get(run.record.folder_name) != "finished"
        and (run.state == "finished" or run.record.folder_name not in now)
    ]
    if lost:
        raise UserError(
            f"--out {out} has {len(lost)} runs that these lack: name it among the runs to add to "
            "it, or delete it"
        )


def _packed(run: Run) -> PackedRun:
    """Without paths, and without any sample's id."""
    dataset = run.record.dataset.model_copy(update={"provenance": {}, "notes": {}})
    shared = {"format_version": FORMAT_VERSION, "dataset": dataset}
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
