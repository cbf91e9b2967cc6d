"""The errors of a quantity, beside those of always guessing its mean."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from ..runs.records import Result
from ..runs.scores import QuantityScores
from .collect import Run, finished
from .scoring import Part, Scoring
from .table import Cell, Score
from .variants import by_within, grouped


class QuantityScoring(Scoring):
    """Errors are in the target's unit, so their decimals follow its spread."""

    name = "MAE"
    higher_is_better = False
    headings = ("Mean predictor's MAE", "R²", "Pooled R²")
    about_chance = "The mean predictor always guesses the training samples' mean."

    def __init__(self, tasks: Mapping[str, list[Run]]) -> None:
        self.tasks, self.detailed = tasks, list(tasks)
        self._records = [run.record for runs in tasks.values() for run in runs]
        spreads = [r.target_scale.deviation for r in self._records if r.target_scale]
        self.digits = max(0, 3 - math.floor(math.log10(min(spreads, default=1))))

    def of_run(self, result: Result) -> float:
        return _recorded(result).mae

    def chance(self, parts: Sequence[Part]) -> float:
        return fmean([own.chance_mae or 0 for _, own in parts], [own.samples for _, own in parts])

    def cells(self, runs: list[Run]) -> list[Cell]:
        if not (runs := finished(runs)):
            return [""] * len(self.headings)
        chance = Score(chance_mae(runs), None, digits=self.digits)
        return [chance, _r2([_recorded(run.result) for run in runs]), _pooled_r2(runs)]

    def notes(self) -> list[str]:
        within = any(record.split.within for record in self._records)
        pool = "a seed and a value of split.within" if within else "a seed"
        return [
            f"MAE is the mean absolute error, in the target's unit. {self.about_chance}",
            "R² is each run's own, which means little for a fold of few samples or of one "
            f"subject. The pooled R² is that of all the finished folds of {pool} together, and "
            "its n counts those pools.",
        ]


def mae(runs: list[Run]) -> Score:
    """The mean over finished runs."""
    return Score.of([_recorded(run.result).mae for run in runs])


def chance_mae(runs: list[Run]) -> float:
    """That of always guessing the training samples' mean."""
    return fmean(_recorded(run.result).chance_mae for run in runs)


def _recorded(result: Result) -> QuantityScores:
    assert isinstance(result.scores, QuantityScores)
    return result.scores


def _scores(runs: list[Run]) -> QuantityScores:
    rows: list[tuple[str | float, ...]] = []
    for run in runs:
        assert run.record.target_scale
        rows += [(*pair, run.record.target_scale.mean) for pair in run.outcomes.elements()]
    return QuantityScores.of(*np.array(rows, float).T)


def _r2(scores: list[QuantityScores]) -> Cell:
    """Samples that all have one value have no R²."""
    values = [score.r2 for score in scores if score.r2 is not None]
    remarks = [f"{len(scores) - len(values)} undefined"] if len(values) < len(scores) else []
    return Score.of(values, remarks) if values else "undefined"


def _pooled_r2(runs: list[Run]) -> Cell:
    if not all(run.outcomes for run in runs):
        return "predictions missing"
    pools = [pool for own in by_within(runs) for pool in grouped(own, lambda run: run.record.seed)]
    return _r2([_scores(pool) for pool in pools])
