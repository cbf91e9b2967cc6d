"""What a model says about some samples."""

import csv
import io
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from manifoldnorm.fitting.record import ModelRecord
from manifoldnorm.fitting.training import objective_of
from manifoldnorm.spreadsheets import inert


@dataclass(frozen=True)
class Predictions:
    """A row for each sample.

    Attributes:
        ids: The samples' names, or their positions.
        predicted: The name of each sample's class, or its value in the target's unit.
        probabilities: ``(N, classes)``, in the order of `class_names`. A quantity has none.

    Examples:
        >>> rows = Predictions(["a"], ["rest"], np.array([[0.25, 0.75]]), ["move", "rest"])
        >>> rows.as_csv().splitlines()
        ['id,predicted,p_move,p_rest', 'a,rest,0.25,0.75']
    """

    ids: list[str]
    predicted: list[str] | list[float]
    probabilities: np.ndarray
    class_names: list[str]

    @classmethod
    def of(cls, outputs: Tensor, ids: list[str], record: ModelRecord) -> Self:
        """Decodes a network's outputs."""
        names, decoded = record.dataset.class_names, objective_of(record).decode(outputs).tolist()
        if record.dataset.quantity:
            return cls(ids, decoded, np.empty((len(ids), 0)), names)
        # Through text, for the fewest digits that tell numbers of the outputs' type apart.
        probabilities = outputs.softmax(1).numpy().astype(str).astype(float)
        return cls(ids, [names[index] for index in decoded], probabilities, names)

    def as_csv(self) -> str:
        """The columns ``id``, ``predicted`` and ``p_<class>``."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["id", "predicted", *(f"p_{name}" for name in self.class_names)])
        for name, answer, row in zip(self.ids, self.predicted, self.probabilities, strict=True):
            cell = inert(answer) if isinstance(answer, str) else answer
            writer.writerow([inert(name), cell, *row.tolist()])
        return text.getvalue()
