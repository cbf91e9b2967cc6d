"""Writing a run folder."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from torch import Tensor

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.files import write_json, write_text

from ..config.settings import Settings
from ..failures import explain
from .checkpoints import SPARE, Checkpoint, save_checkpoint
from .loop import Scores
from .records import FAILURE, RESULT, RUN, Result, RunRecord
from .splits import Split
from .stopping import Metrics


def probabilities_of(logits: Tensor) -> list[list[float]]:
    """Each row's softmax, in the fewest digits that tell numbers of its type apart."""
    return [[float(str(p)) for p in row] for row in logits.softmax(1).numpy()]


class RunFolder:
    """The files of one run. The caller holds the folder's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def attempt(self, record: RunRecord, settings: Settings) -> Iterator[None]:
        """Records the start of an attempt and, for the report, the cause if it fails."""
        write_json(self.path / RUN, record.model_dump())
        write_text(self.path / "config.yaml", settings.as_yaml())
        (self.path / FAILURE).unlink(missing_ok=True)
        try:
            yield
        except Exception as error:
            with suppress(OSError):  # the cause may be that nothing can be written
                write_text(self.path / FAILURE, f"{explain(error) or repr(error)}\n")
            raise

    def save_epoch(self, state: Checkpoint) -> None:
        """Stores a checkpoint, then the metrics that it holds."""
        save_checkpoint(self.path, state)
        self._write_metrics(state["history"])

    def finish(
        self,
        result: Result,
        history: list[Metrics],
        data: PreparedSet,
        split: Split,
        scores: Scores,
    ) -> None:
        """Stores the predictions and, last, the result that marks the run as finished."""
        self._write_metrics(history)
        names = data.manifest.class_names
        rows = zip(
            split.scored, scores.logits.argmax(1), probabilities_of(scores.logits), strict=True
        )
        self._write_lines(
            "predictions.jsonl",
            (
                {
                    "id": data.manifest.ids[index],
                    "label": names[split.labels[index]],
                    "predicted": names[predicted],
                    "probabilities": probabilities,
                }
                for index, predicted, probabilities in rows
            ),
        )
        (self.path / SPARE).unlink(missing_ok=True)
        write_json(self.path / RESULT, result.model_dump())

    def _write_metrics(self, history: list[Metrics]) -> None:
        # Rewritten whole rather than appended to, so that no kill can repeat or tear a line.
        self._write_lines("metrics.jsonl", history)

    def _write_lines(self, name: str, rows: Iterable[dict[str, Any]]) -> None:
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        write_text(self.path / name, text)
