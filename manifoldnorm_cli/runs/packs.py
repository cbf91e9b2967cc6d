"""A pack: what reports read of many runs, in one file with a line for each."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from manifoldnorm.errors import UserError
from manifoldnorm.files import atomic_file, check_format, parse_record
from manifoldnorm.fitting.record import FORMAT_VERSION

from .features import Features
from .records import Result, RunRecord

PACK = ".runs.jsonl"
PACK_VERSION = 1
PACK_OPENING = rb'\{"format_version": ?\d+, ?"state":'

State = Literal["finished", "unfinished", "failed", "damaged"]
Epoch = dict[str, FiniteFloat | list[FiniteFloat]]
Target = str | FiniteFloat

_MOST_REPEATS = 10**7


class PackedRun(BaseModel):
    """One line.

    Attributes:
        result: The record of a finished run.
        record: That of any other, with the `problem` that kept it from a score.
        epochs: The metrics of each epoch.
        outcomes: How often each true class or value met each prediction.
    """

    format_version: int = PACK_VERSION
    state: State
    result: Result | None = None
    record: RunRecord | None = None
    problem: str = ""
    epochs: list[Epoch] = []
    outcomes: list[tuple[Target, Target, Annotated[int, Field(ge=1, le=_MOST_REPEATS)]]] = []
    features: Features | None = None

    @model_validator(mode="after")
    def _has_its_record(self) -> Self:
        if (self.result if self.state == "finished" else self.record) is None:
            raise ValueError(f"the record of the {self.state} run is missing")
        return self

    @property
    def about(self) -> RunRecord:
        """Whichever record its state asks for."""
        record = self.result if self.state == "finished" else self.record
        assert record is not None
        return record


def read_pack(path: Path) -> Iterator[PackedRun | UserError]:
    """The run on each line, or why that line has none."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                run = parse_record(line, f"line {number}", PackedRun, PACK_VERSION)
                check_format(f"line {number}", dict(run.about), FORMAT_VERSION)
                yield run
            except UserError as error:
                yield error


def write_pack(path: Path, runs: Iterable[PackedRun]) -> None:
    """Replaces a pack atomically."""
    with atomic_file(path) as file:
        for run in runs:
            empty = {name for name, value in run if not value}
            file.write(f"{run.model_dump_json(exclude=empty)}\n".encode())
