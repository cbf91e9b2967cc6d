"""What a run folder says about its run. Reports read these and need no torch."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from manifoldnorm.errors import NewerFormatError, UserError
from manifoldnorm.files import digest, read_record
from manifoldnorm.fitting.names import first_name
from manifoldnorm.fitting.record import FORMAT_VERSION, RESULT, RUN, Layout, ModelRecord

from .scores import GroupScore, QuantityScores, Scores, Share

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
PREDICTIONS = "predictions.jsonl"
FAILURE = "failure.txt"

CLASSICAL = ("tangent", "mdm")
"""The models that are no networks, which ours are compared with."""


class Prediction(BaseModel):
    """A line of ``predictions.jsonl``: two class names with probabilities, or two numbers."""

    id: str
    label: str | float
    predicted: str | float
    probabilities: list[float] = []
    columns: dict[str, str] = {}


class DataRecord(Layout):
    """The prepared set of a run, as its manifest describes it.

    Attributes:
        notes: What preparing a set of one part found, such as flat channels.
    """

    fingerprint: str
    provenance: dict[str, Any]
    summary: dict[str, dict[str, int]]
    samples: int
    notes: dict[str, Any] = Field(default_factory=dict)


class SplitRecord(BaseModel):
    """The kind of split.

    Attributes:
        test_size: None for k-fold splits.
        by: The column that was kept whole.
        scored_groups: Its values among the scored samples, like `validation_groups`.
        within: Under ``split.within``, that column's value for this run.
        adapted: Whether a domain norm measured new domains on the scored samples, without labels.
        unused_columns: The set's other columns.
        train_classes: How many training samples each class has. Format 1 does not say.
    """

    folds: int
    test_size: float | None
    grouped: bool
    by: str | None = None
    scored_groups: list[str] = []
    validation_groups: list[str] = []
    within: str | None = None
    adapted: bool = False
    unused_columns: list[str] = []
    shuffled_labels: bool
    train_samples: int
    train_classes: list[int] | None = None
    scored_samples: int

    @property
    def is_final(self) -> bool:
        """Whether the run is for use and has no score. Format 1 held out one sample for that."""
        return self.scored_samples == 0 or self.scored_samples == self.test_size == 1

    @property
    def trains_evenly(self) -> bool:
        """Whether the training classes are known to be of one size, so weights change nothing."""
        return len({*(self.train_classes or ())} - {0}) == 1


class RunRecord(ModelRecord):
    """``run.json``, written when a run starts.

    Attributes:
        data: The data set's name as typed.
        default_epochs: The model's own epochs for this data.
        overrides: The keys that were set on the command line.
        revisions: The changes of the code that affect its result; see `revisions`.
    """

    data: str
    norm: str
    manifold: str | None
    experiment: str | None
    seed: int
    fold: int
    epochs: int
    default_epochs: int | None = None
    parameters: int
    overrides: list[str]
    split: SplitRecord
    dataset: DataRecord
    revisions: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _from_format_1(self) -> Self:
        if self.format_version == 1:
            self.split.by = "group" if self.split.grouped else None
            implied = {"split.by": self.split.by, "trainer.class_weight": None}
            self.settings = implied | self.settings
        return self

    @property
    def is_tuning(self) -> bool:
        """Whether it is scored on validation samples, and does not merely stop by them."""
        settings = self.settings
        return bool(settings.get("trainer.validation") and not settings.get("trainer.patience"))

    @property
    def split_columns(self) -> list[str]:
        """The columns that the split is within and that it keeps whole."""
        return [name for name in (self.settings.get("split.within"), self.split.by) if name]

    @property
    def anonymous_name(self) -> str:
        """Differs between any two runs whose results could."""
        decisive = [self.model, identifying(self.settings), self.dataset.fingerprint]
        decisive += [*self.revisions, *filter(None, [self.model_code, self.split.within])]
        name = f"{self.dataset.name}_{self.model}_seed{self.seed}_fold{self.fold}"
        return _plain(f"{name}_{digest(decisive)[:10]}")

    @property
    def folder_name(self) -> str:
        """`anonymous_name`, with the value of ``split.within`` before the hash."""
        start, _, identity = self.anonymous_name.rpartition("_")
        if self.split.within:
            start += _plain(f"_{self.settings['split.within'][:16]}-{self.split.within[:24]}")
        return f"{start}_{identity}"


class Result(RunRecord):
    """``result.json``, written last. Only a test of classes has a test accuracy.

    Attributes:
        scores: Of the scored samples. A run of format 1 has them if it kept its predictions.
        group_scores: For each of `split_columns` that may be recorded, by its value.
        scored_epoch: The epoch that early stopping chose; otherwise the last one is scored.
    """

    test_accuracy: Share | None
    validation_accuracy: Share | None
    scores: Scores | QuantityScores | None = None
    group_scores: dict[str, dict[str, GroupScore]] = Field(default_factory=dict)
    scored_epoch: int | None = None
    seconds_per_epoch: float
    inference_seconds_per_sample: float | None
    hardware: dict[str, str | int]
    versions: dict[str, str]

    @model_validator(mode="after")
    def _has_a_score(self) -> Self:
        unscored = self.test_accuracy is None and self.validation_accuracy is None
        if self.dataset.quantity:
            unscored = not isinstance(self.scores, QuantityScores)
        if not self.split.is_final and (unscored or self.inference_seconds_per_sample is None):
            raise ValueError("it has no score or no inference time")
        return self

    @property
    def scored_on(self) -> str:
        """``"test"`` or ``"validation"``."""
        tuning = self.is_tuning if self.dataset.quantity else self.test_accuracy is None
        return "validation" if tuning else "test"

    @property
    def accuracy(self) -> float:
        """The accuracy on the samples that were scored."""
        return getattr(self, f"{self.scored_on}_accuracy")


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)


def identifying(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings without the values that runs had before there was a key for them.

    So a new option that is null by default renames no run.
    """
    implied = {"split.by": "group", "norm.average": "linear"}
    kept = {key: value for key, value in settings.items() if value not in (None, implied.get(key))}
    return kept | {"model._target_": first_name(settings.get("model._target_", ""))}


def how_to_continue(folder: Path) -> str:
    """The command that brings a run to its end, whatever its first command has come to mean."""
    return f"`mnorm train --resume {shlex.quote(str(folder))}`"


def scores_of(predictions: Sequence[Prediction], record: RunRecord) -> Scores | QuantityScores:
    """The scores of a run's predictions."""
    if record.target_scale is not None:
        true, predicted = np.array([(p.label, p.predicted) for p in predictions], float).T
        return QuantityScores.of(true, predicted, record.target_scale.mean)
    index: dict[str | float, int] = {name: i for i, name in enumerate(record.dataset.class_names)}
    labels, predicted = np.array([(index[p.label], index[p.predicted]) for p in predictions]).T
    return Scores.of(labels, predicted, np.array([p.probabilities for p in predictions]))


def group_scores_of(
    predictions: Sequence[Prediction], record: RunRecord
) -> dict[str, dict[str, GroupScore]]:
    """By column and value, the scores of the groups that a run's split goes by."""
    groups: dict[str, dict[str, list[Prediction]]] = {}
    for line, name in product(predictions, record.split_columns):
        if name in line.columns:
            groups.setdefault(name, {}).setdefault(line.columns[name], []).append(line)
    return {
        name: {value: _group_score(lines, record) for value, lines in values.items()}
        for name, values in groups.items()
    }


def _group_score(lines: Sequence[Prediction], record: RunRecord) -> GroupScore:
    if record.target_scale is not None:
        errors = scores_of(lines, record)
        assert isinstance(errors, QuantityScores)
        return GroupScore(samples=len(lines), score=errors.mae, chance_mae=errors.chance_mae)
    sizes = Counter(line.label for line in lines)
    return GroupScore(
        samples=len(lines),
        score=sum(line.label == line.predicted for line in lines) / len(lines),
        classes=[sizes[name] for name in record.dataset.class_names],
    )


def read_result(folder: Path) -> Result | None:
    """A run's result, or None while it is unfinished."""
    if not (folder / RESULT).exists():
        return None
    try:
        result = read_record(folder / RESULT, Result, FORMAT_VERSION)
    except UserError as error:
        if isinstance(error, NewerFormatError) or not (folder / RUN).exists():
            raise
        raise UserError(f"{error}; delete it, and `train` scores the run again") from error
    if result.format_version == 1 and not result.split.is_final:
        with suppress(OSError, ValueError, LookupError):  # the accuracy stands without them
            lines = (folder / PREDICTIONS).read_bytes().splitlines()
            predictions = [Prediction.model_validate_json(line) for line in lines if line]
            if len(predictions) == result.split.scored_samples:
                result.scores = scores_of(predictions, result)
    return result


def read_run(folder: Path) -> RunRecord:
    """What a run, finished or not, set out to do."""
    return read_record(folder / RUN, RunRecord, FORMAT_VERSION)
