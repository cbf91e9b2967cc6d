"""Which runs are explained together."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from manifoldnorm.data_prep.text import first_few
from manifoldnorm.errors import UserError

from ..reporting.collect import Run, collect
from ..runs.records import PREDICTIONS, RESULT, RUN, RunRecord

log = logging.getLogger(__name__)

_OF_A_FOLD = ("seed", "fold", "within", "split.test", "split.validation", "trainer.class_weight")


def chosen_runs(paths: Sequence[Path], only: Sequence[str]) -> dict[Path, Run]:
    """The runs at or under `paths` that have held-out samples, by their folders.

    Args:
        only: Conditions, as ``key=value``.

    Raises:
        UserError: There are none, or they are not folds and seeds of one model on one set.
    """
    runs, unusable = {}, []
    for folder in _folders(paths):
        found = collect(folder)
        run = found.runs[0] if found.runs else None
        if run is None or all(_meets(run.record, condition) for condition in only):
            if run and run.state == "finished" and run.predictions:
                runs[folder] = run
            else:
                unusable.append(f"{folder} {_fault(run, dict(found.left_out), folder)}")
    if not runs:
        raise UserError(unusable[0] if unusable else f"no run has {' and '.join(only)}")
    _check_alike([_settings(run.record) for run in runs.values()])
    for fault in unusable:
        log.warning("left out: %s", fault)
    copies = {run.record.folder_name: folder for folder, run in reversed(runs.items())}
    return {folder: runs[folder] for folder in sorted(copies.values())}


def _folders(paths: Sequence[Path]) -> list[Path]:
    folders = set()
    for path in (path.expanduser() for path in paths):
        if not (found := {file.parent for name in (RUN, RESULT) for file in path.rglob(name)}):
            raise UserError(
                f"there is no run at {path}: give a folder that `mnorm train` printed, or one "
                "above it. A saved estimator has no held-out samples to explain"
            )
        folders |= found
    return sorted(folders)


def _fault(run: Run | None, left_out: Mapping[str, str], folder: Path) -> str:
    if run is None or run.state != "finished":
        return f"has no result ({left_out[str(folder)]})"
    if run.record.split.is_final:
        return (
            "is a final model, so it has no held-out samples to explain: train the same settings "
            "without split.test_size, and explain those folds"
        )
    return f"has no whole {PREDICTIONS}: delete its {RESULT}, and `train` scores it again"


def _settings(record: RunRecord) -> dict[str, str]:
    """As they are typed, with the plainest first."""
    named = {key: getattr(record, key) for key in ("data", "model", "norm", "seed", "fold")}
    named |= {"within": record.split.within, **record.settings}
    named |= {
        "fingerprint": record.dataset.fingerprint[:8],
        "revisions": record.revisions,
        "model_code": record.model_code,
        # The seed also shuffles the labels, and then each has another target.
        "labels_seed": record.seed if record.split.shuffled_labels else None,
    }
    return {key: _as_typed(value) for key, value in named.items()}


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    return "null" if value is None else str(value).lower() if type(value) is bool else str(value)


def _meets(record: RunRecord, condition: str) -> bool:
    key, equals, value = condition.partition("=")
    if not equals:
        raise UserError(f"--only {condition}: give a setting and its value, such as norm=domain")
    return _settings(record).get(key, "null").casefold() == value.casefold()


def _check_alike(settings: list[dict[str, str]]) -> None:
    for key in dict.fromkeys(key for own in settings for key in own if key not in _OF_A_FOLD):
        if len(values := sorted({own.get(key, "null") for own in settings})) > 1:
            raise UserError(
                f"the runs differ in {key} ({first_few(values, 4)}), so they are not folds of one "
                f"study: choose, as with --only {shlex.quote(f'{key}={values[0]}')}"
            )
