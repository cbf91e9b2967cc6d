"""What a model says about some samples."""

import csv
import io
import re
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Predictions:
    """A row for each sample.

    Attributes:
        ids: The samples' names, or their positions.
        predicted: The name of each sample's class.
        probabilities: ``(N, classes)``, in the order of `class_names`.
    """

    ids: list[str]
    predicted: list[str]
    probabilities: np.ndarray
    class_names: list[str]

    def as_csv(self) -> str:
        """The columns ``id``, ``predicted`` and ``p_<class>``."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["id", "predicted", *(f"p_{name}" for name in self.class_names)])
        for name, label, row in zip(self.ids, self.predicted, self.probabilities, strict=True):
            writer.writerow([_as_text(name), _as_text(label), *row.tolist()])
        return text.getvalue()


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a name as a formula. A class such as -1 stays as it is."""
    formula = cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[+-][\d.]+°?", cell)
    return f"'{cell}" if formula else cell
