"""What a run folder says about its run. Reports read these and need no torch."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from manifoldnorm.data_prep.files import digest, read_record

FORMAT_VERSION = 1
RUN = "run.json"
RESULT = "result.json"
FAILURE = "failure.txt"

Accuracy = Annotated[float, Field(ge=0, le=1)]


class DataRecord(BaseModel):
    """The prepared set of a run, as its manifest describes it.

    Attributes:
        notes: What preparing a set of one part found, such as the shrinkage that it used.
    """

    name: str
    fingerprint: str
    settings: dict[str, Any]
    provenance: dict[str, Any]
    summary: dict[str, dict[str, int]]
    kind: str
    shape: tuple[int, ...]
    dtype: str | None = None
    class_names: list[str]
    samples: int
    notes: dict[str, Any] = {}


class SplitRecord(BaseModel):
    """The kind of split. `test_size` is None for k-fold splits."""

    folds: int
    test_size: float | None
    grouped: bool
    shuffled_labels: bool
    train_samples: int
    scored_samples: int


class RunRecord(BaseModel):
    """``run.json``, written when a run starts.

    Attributes:
        model: The model's name as typed.
        data: The data set's name as typed.
        default_epochs: The model's own epochs for this data.
        settings: By dotted key, all that affects the result besides the data, seed and fold.
        overrides: The keys that were set on the command line.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    model: str
    data: str
    norm: str
    manifold: str | None
    experiment: str | None
    seed: int
    fold: int
    epochs: int
    default_epochs: int | None = None
    parameters: int
    settings: dict[str, Any]
    overrides: list[str]
    split: SplitRecord
    dataset: DataRecord

    @property
    def folder_name(self) -> str:
        """Differs between any two runs whose results could."""
        identity = digest([self.model, without_nulls(self.settings), self.dataset.fingerprint])[:10]
        name = f"{self.dataset.name}_{self.model}_seed{self.seed}_fold{self.fold}_{identity}"
        return re.sub(r"[^\w.-]", "_", name)


class Result(RunRecord):
    """``result.json``, written last. A tuning run has a validation accuracy alone.

    Attributes:
        scored_epoch: The epoch that early stopping chose; otherwise the last one is scored.
    """

    test_accuracy: Accuracy | None
    validation_accuracy: Accuracy | None
    scored_epoch: int | None = None
    seconds_per_epoch: float
    inference_seconds_per_sample: float
    hardware: dict[str, str | int]
    versions: dict[str, str]

    @model_validator(mode="after")
    def _has_a_score(self) -> Self:
        if self.test_accuracy is None and self.validation_accuracy is None:
            raise ValueError("it has no accuracy")
        return self

    @property
    def scored_on(self) -> str:
        """``"test"`` or ``"validation"``."""
        return "validation" if self.test_accuracy is None else "test"

    @property
    def accuracy(self) -> float:
        """The accuracy on the samples that were scored."""
        return getattr(self, f"{self.scored_on}_accuracy")


def without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    """What identifies settings, so that a new option that is null by default renames no run."""
    return {key: value for key, value in settings.items() if value is not None}


def read_result(folder: Path) -> Result | None:
    """A run's result, or None while it is unfinished."""
    path = folder / RESULT
    return read_record(path, Result, FORMAT_VERSION) if path.exists() else None


def read_run(folder: Path) -> RunRecord:
    """What a run, finished or not, set out to do."""
    return read_record(folder / RUN, RunRecord, FORMAT_VERSION)
