"""Reading every run under some folders, and in their packs."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from manifoldnorm.errors import UserError
from manifoldnorm.files import read_record

from ..failures import explain
from ..runs.features import FEATURES, FEATURES_VERSION, Features
from ..runs.packs import PACK, Epoch, State, read_pack
from ..runs.records import (
    FAILURE,
    METRICS,
    PREDICTIONS,
    RESULT,
    RUN,
    Prediction,
    Result,
    RunRecord,
    group_scores_of,
    how_to_continue,
    read_result,
    read_run,
)
from ..runs.scores import GroupScore

Line = TypeVar("Line")
Outcomes = Counter[tuple[str | float, str | float]]

_DAMAGED = "damaged; the run's score still counts"
_EPOCH = TypeAdapter(Epoch)
_PREDICTION = TypeAdapter(Prediction)


@dataclass
class Run:
    """One run folder, or one line of a pack.

    Attributes:
        record: A `Result` if the run has finished.
        problem: Why it has no result.
        epochs: The metrics of each epoch.
        predictions: One for each scored sample, or none at all. A pack has none.
        outcomes: How often each true class or value met each prediction, if that is known.
        features: What its domain norm did, if it stored that.
    """

    record: RunRecord
    state: State
    problem: str = ""
    epochs: list[dict[str, float | list[float]]] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)
    outcomes: Outcomes = field(default_factory=Counter)
    features: Features | None = None

    @property
    def result(self) -> Result:
        """The record of a finished run."""
        assert isinstance(self.record, Result)
        return self.record

    @property
    def is_smoke(self) -> bool:
        """Whether it only checks the machinery."""
        return bool(self.record.settings.get("smoke"))

    @property
    def is_cut_short(self) -> bool:
        """Whether it was given fewer epochs than its model's own."""
        return self.record.epochs < (self.record.default_epochs or 0)

    @property
    def score(self) -> object:
        """What two copies of one finished run agree on."""
        return (self.result.accuracy, self.result.scores) if self.state == "finished" else None

    @cached_property
    def group_scores(self) -> dict[str, dict[str, GroupScore]]:
        """Those of a finished run's result. An older one has them only in its predictions."""
        return self.result.group_scores or group_scores_of(self.predictions, self.record)

    def fill_from(self, copy: "Run") -> None:
        """Takes what it lacks from another `copy` of itself."""
        self.epochs, self.outcomes = self.epochs or copy.epochs, self.outcomes or copy.outcomes
        self.features = self.features or copy.features
        self.group_scores = copy.group_scores | self.group_scores
        if not self.record.split.scored_groups:
            self.record.split = copy.record.split

    def curve(self, metric: str) -> list[float]:
        """A metric at each epoch that has it. One with a value for each layer is averaged."""
        values = [epoch[metric] for epoch in self.epochs if epoch.get(metric, []) != []]
        return [fmean(value) if isinstance(value, list) else value for value in values]


@dataclass
class Collection:
    """What a folder holds.

    Attributes:
        runs: Each run once, however many copies there are.
        left_out: Each folder or file that gave no figures, and why.
    """

    runs: list[Run] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)


def finished(runs: Iterable[Run]) -> list[Run]:
    """Those that have a result."""
    return [run for run in runs if run.state == "finished"]


def collect(*roots: Path) -> Collection:
    """Finds the run folders and packs at any depth. A damaged one is named with its cause."""
    roots = tuple(root.expanduser() for root in roots)
    folders = {path.parent for root in roots for name in (RUN, RESULT) for path in root.rglob(name)}
    packs = {path for root in roots for path in root.rglob(f"*{PACK}") if path.is_file()}
    packs |= {root for root in roots if root.is_file()}
    for path in packs:
        if not path.name.endswith(PACK):
            raise UserError(f"{path} is neither a folder of runs nor a pack, which ends in {PACK}")
    found = Collection()
    copies = [copy for folder in sorted(folders) for copy in _in_folder(folder, found)]
    copies += [copy for path in sorted(packs) for copy in _in_pack(path, found)]
    if not copies and roots[0].name.endswith(PACK):
        cause = "it is empty" if roots[0].exists() else "it does not exist"
        raise UserError(
            f"{roots[0]} gives no run: {found.left_out[0][1] if found.left_out else cause}"
        )
    if not (copies or found.left_out):
        raise UserError(f"there are no runs under {roots[0]}: `mnorm train` makes one")

    firsts: dict[str, _Copy] = {}
    # Finished runs first, so that an interrupted copy never hides one.
    for copy in sorted(copies, key=lambda copy: copy.run.state != "finished"):
        run, place, folder = copy
        first = copy if run.state == "damaged" else firsts.setdefault(run.record.folder_name, copy)
        if first is not copy:
            # A pack beside its own folders repeats them as a matter of course.
            if run.score not in (None, first.run.score):
                found.left_out.append((place, f"repeats {first.place}, with another score"))
            elif folder and first.folder:
                found.left_out.append((place, f"repeats {first.place}"))
            elif run.state == "finished":
                first.run.fill_from(run)
            continue
        found.runs.append(run)
        if run.problem:
            found.left_out.append((place, run.problem))
        elif folder:
            run.epochs = _lines(folder / METRICS, _EPOCH, found)
            run.predictions, run.outcomes = _predictions(folder / PREDICTIONS, run.record, found)
            run.features = _features(folder / FEATURES, found)
    return found


class _Copy(NamedTuple):
    run: Run
    place: str
    folder: Path | None


def _in_folder(folder: Path, found: Collection) -> Iterator[_Copy]:
    """The run, if anything says which it is."""
    try:
        run = _read(folder)
    except (UserError, OSError) as error:
        cause = (explain(error) or str(error)).replace(f"{folder}/", "")
        try:
            run = Run(read_run(folder), "damaged", cause)
        except (UserError, OSError):
            found.left_out.append((str(folder), cause))
            return
    yield _Copy(run, str(folder), folder)


def _read(folder: Path) -> Run:
    if result := read_result(folder):
        return Run(result, "finished")
    record = read_run(folder)
    if (folder / FAILURE).exists():
        cause = (folder / FAILURE).read_text("utf-8", errors="replace").strip()
        return Run(record, "failed", f"failed: {cause}")
    advice = f"if it is not running, {how_to_continue(folder)} continues it"
    return Run(record, "unfinished", f"unfinished: {advice}")


def _in_pack(path: Path, found: Collection) -> Iterator[_Copy]:
    for line in read_pack(path):
        if isinstance(line, UserError):
            found.left_out.append((str(path), str(line)))
            continue
        problem = "" if line.state == "finished" else line.problem or line.state
        run = Run(line.about, line.state, problem, line.epochs, features=line.features)
        place = f"{path}: {run.record.folder_name}"
        outcomes: Outcomes = Counter({(true, said): count for true, said, count in line.outcomes})
        run.outcomes = outcomes if _are_whole(outcomes, run.record, place, found) else Counter()
        yield _Copy(run, place, None)


def _predictions(
    path: Path, record: RunRecord, found: Collection
) -> tuple[list[Prediction], Outcomes]:
    lines = _lines(path, _PREDICTION, found)
    outcomes = Counter((line.label, line.predicted) for line in lines)
    return (lines, outcomes) if _are_whole(outcomes, record, str(path), found) else ([], Counter())


def _are_whole(outcomes: Outcomes, record: RunRecord, place: str, found: Collection) -> bool:
    def is_target(value: str | float) -> bool:
        if record.dataset.quantity:
            return isinstance(value, float) and math.isfinite(value)
        return value in record.dataset.class_names

    valid = all(is_target(value) for pair in outcomes for value in pair)
    if outcomes and not (valid and outcomes.total() == record.split.scored_samples):
        found.left_out.append((place, _DAMAGED))
        return False
    return True


def _features(path: Path, found: Collection) -> Features | None:
    try:
        return read_record(path, Features, FEATURES_VERSION) if path.exists() else None
    except (UserError, OSError):
        found.left_out.append((str(path), _DAMAGED))
        return None


def _lines(path: Path, schema: TypeAdapter[Line], found: Collection) -> list[Line]:
    try:
        return [schema.validate_json(line) for line in path.read_bytes().splitlines() if line]
    except FileNotFoundError:
        return []
    except (ValidationError, OSError):
        found.left_out.append((str(path), _DAMAGED))
        return []
