"""The accuracy, and what stands beside it so that unbalanced classes cannot flatter it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from statistics import fmean

from ..runs.records import Result
from ..runs.scores import Scores
from .collect import Run, finished
from .scoring import Part, Scoring
from .table import Cell, Score
from .variants import by_within, grouped


class ClassScoring(Scoring):
    """With `brief`, only the tasks where the accuracy does not tell all get further columns."""

    name = "accuracy"
    higher_is_better = True
    headings = ("Chance", "Balanced accuracy", "AUC")
    about_chance = (
        "Chance is the accuracy of always guessing the commonest class among a model's samples in "
        "that row, so it is 1 if they have one class."
    )

    def __init__(self, tasks: Mapping[str, list[Run]], brief: bool) -> None:
        self.tasks = tasks
        self._scored = [task for task, runs in tasks.items() if _recorded(runs)]
        self.detailed = [task for task in self._scored if not brief or is_uneven(tasks[task])]

    def of_run(self, result: Result) -> float:
        return result.accuracy

    def chance(self, parts: Sequence[Part]) -> float:
        pools = grouped(parts, lambda part: part[0].record.split.within)
        sizes = [zip_longest(*(own.classes for _, own in pool), fillvalue=0) for pool in pools]
        guessed = sum(max(map(sum, classes), default=0) for classes in sizes)
        return guessed / sum(own.samples for _, own in parts)

    def cells(self, runs: list[Run]) -> list[Cell]:
        if not (scores := _recorded(runs)):
            return [""] * len(self.headings)
        areas = [score.auc for score in scores if score.auc is not None]
        if _lack_classes(runs):
            chance = fmean(max(sizes.values()) / sizes.total() for sizes in _pooled_sizes(runs))
        else:
            chance = fmean(score.chance for score in scores)
        return [Score(chance, None), balanced_accuracy(runs), Score.of(areas) if areas else ""]

    def notes(self) -> list[str]:
        def levels(tasks: list[str]) -> str:
            return ", ".join(f"{_balanced_chance(self.tasks[task]):.3f}" for task in tasks)

        notes = []
        if self.detailed:
            notes.append(
                "Chance is the accuracy of always guessing the commonest class. Guessing has a "
                f"balanced accuracy of {levels(self.detailed)} and an AUC of 0.5."
            )
        if even := [task for task in self._scored if task not in self.detailed]:
            where = "In the other tasks the" if self.detailed else "The"
            notes.append(
                f"{where} scored classes are of one size, so the balanced accuracy is the "
                f"accuracy. Chance: {levels(even)}"
            )
        results = [run.result for runs in self.tasks.values() for run in finished(runs)]
        if unknown := sum(not result.scores for result in results):
            notes.append(f"Runs that recorded no balanced accuracy or chance: {unknown}")
        return notes


def balanced_accuracy(runs: list[Run]) -> Score:
    """The mean over runs or, where some run's samples lack a class, that of all their samples."""
    scores = _recorded(runs)
    if not _lack_classes(runs):
        return Score.of([score.balanced_accuracy for score in scores])
    recalls = [
        fmean(sum(run.outcomes[name, name] for run in pool) / size for name, size in sizes.items())
        for pool in by_within(runs)
        if (sizes := _class_sizes(pool))
    ]
    return Score(fmean(recalls), None, len(scores), ["pooled"])


def is_uneven(runs: list[Run]) -> bool:
    """Whether the balanced accuracy of some runs can differ from their accuracy."""
    return _lack_classes(runs) or any(s.chance != s.balanced_chance for s in _recorded(runs))


def _recorded(runs: list[Run]) -> list[Scores]:
    return [run.result.scores for run in finished(runs) if isinstance(run.result.scores, Scores)]


def _class_sizes(runs: list[Run]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for run in runs:
        for (label, _), count in run.outcomes.items():
            sizes[str(label)] += count
    return sizes


def _pooled_sizes(runs: list[Run]) -> list[Counter[str]]:
    return [sizes for pool in by_within(runs) if (sizes := _class_sizes(pool))]


def _lack_classes(runs: list[Run]) -> bool:
    """Whether a run's samples lack another's class. Always guessing its own would score well."""
    for pool in by_within(runs):
        classes = len(_class_sizes(pool))
        if any(0 < len(_class_sizes([run])) < classes for run in pool):
            return True
    return False


def _balanced_chance(runs: list[Run]) -> float:
    if _lack_classes(runs):
        return fmean(1 / len(sizes) for sizes in _pooled_sizes(runs))
    return fmean(score.balanced_chance for score in _recorded(runs))
