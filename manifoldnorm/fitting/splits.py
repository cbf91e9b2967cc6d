"""Which samples a run trains on, validates on and is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manifoldnorm.errors import UserError
from manifoldnorm.models.training.seeds import Stream, generator

from .grouping import Columns, column_kept_whole, column_within, left_out_in_turn, listed
from .sampling import draw, group_fold, quantile_bins, stratified_fold
from .settings import FitSettings

_MOST_BINS = 10


class NothingToScoreError(UserError):
    """A fold holds none of the samples at hand."""


@dataclass(frozen=True)
class Split:
    """The samples of one run.

    Attributes:
        train: The indices to train on.
        scored: The test indices or, in a tuning run, the validation indices. A final model has
            none.
        validation: The indices that are scored after each epoch, if any.
        labels: Every sample's class or value, shuffled in the control.
        by: The column whose groups were kept whole.
        weights: Every sample's weight in the loss, or None if all have the same.
        within: The value of ``split.within`` that all its samples have.
    """

    train: np.ndarray
    scored: np.ndarray
    validation: np.ndarray | None
    labels: np.ndarray
    by: str | None
    weights: np.ndarray | None
    within: str | None = None


def make_split(
    labels: np.ndarray,
    columns: Columns,
    class_names: Sequence[str],
    settings: FitSettings,
    within: str | None = None,
) -> Split:
    """The split for ``settings.fold``. It depends on the seed and the data, never on the model.

    Args:
        labels: Indices into `class_names` or, if there are none, a quantity's values.
        within: Takes only the samples with this value of ``split.within``.
    """
    seed, fold, rule = settings.seed, settings.fold, settings.split
    rows = np.arange(len(labels))
    if column := column_within(columns, rule):
        rows = rows[np.array(columns[column]) == within]
    if rule.shuffle_labels:
        labels = labels.copy()
        labels[rows] = generator(Stream.LABELS, seed).permutation(labels[rows])
    by = column_kept_whole(columns, rule)
    if rule.test_size == 0 and settings.trainer.validation is None and not rule.validation:
        by = None  # there is only one side
    groups = np.array(columns[by]) if by else np.arange(len(labels))
    strata = np.zeros(len(labels), int)
    bins = min(max(1, len(rows) // max(settings.folds, 5)), _MOST_BINS)  # in every fold
    strata[rows] = labels[rows] if class_names else quantile_bins(labels[rows], bins)

    tested, validated = listed(columns, by, rule)
    if by and rule.method == "leave-one-out":
        tested = [left_out_in_turn(columns, by, rule)[fold]]
    train, validation = rows, None
    if validated:
        train, validation = _parted(rows, np.isin(groups[rows], validated))
        if not len(validation):
            raise NothingToScoreError(f"no sample is of {by} {', '.join(validated)}")
    if tested:
        train, scored = _parted(train, np.isin(groups[train], tested))
        if not len(scored):
            raise NothingToScoreError(f"no sample is of {by} {', '.join(tested)}")
    else:
        if rule.test_size is None:
            _check_folds(labels, train, columns, by, class_names, settings.folds)
        train, scored = _parted(train, _held_out(strata[train], groups[train], by, settings))
    if (size := settings.trainer.validation) is not None and len(train):
        rng = generator(Stream.VALIDATION, seed, fold)
        train, validation = _parted(train, draw(strata[train], _units(groups[train]), size, rng))
        scored = validation if settings.trainer.tuning else scored
    if rule.train_size and rule.train_size != 1 and len(train):  # 1 is all, as a share
        train = _subset(train, strata, rule.train_size, generator(Stream.SUBSET, seed, fold))

    if not len(scored) and rule.test_size != 0:
        raise UserError(f"fold {fold} has no samples to score: use fewer folds")
    if not class_names and len(train) and not np.ptp(labels[train]):
        raise UserError(f"every training target is {labels[train[0]]:g}, so nothing varies")
    absent = np.setdiff1d(labels[rows], labels[train]) if class_names else rows[:0]
    if len(absent) or not len(train):
        raise UserError(
            f"the split leaves {f'class {class_names[absent[0]]} ' if len(train) else ''}nothing "
            f"to train on: it holds out {len(rows) - len(train)} of {len(rows)} samples"
            + f", with split.train_size={rule.train_size}" * bool(rule.train_size)
            + _unless_a_quantity(class_names)
        )
    balanced = class_names and settings.trainer.class_weight
    weights = _balancing(labels, train, len(class_names)) if balanced else None
    return Split(train, scored, validation, labels, by, weights, within)


def _parted(rows: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows[~held], rows[held]


def _subset(
    train: np.ndarray, strata: np.ndarray, size: float, rng: np.random.Generator
) -> np.ndarray:
    """Single samples, as none crosses to another side. All sizes take them in one order."""
    if size > len(train):
        raise UserError(f"split.train_size={size} is more than the {len(train)} training samples")
    return train[draw(strata[train], np.arange(len(train)), size, rng)]


def _units(groups: np.ndarray) -> np.ndarray:
    return np.unique(groups, return_inverse=True)[1]


def _held_out(
    strata: np.ndarray, groups: np.ndarray, by: str | None, settings: FitSettings
) -> np.ndarray:
    """Marks the test samples of a fold or of a random split."""
    seed, fold, rule = settings.seed, settings.fold, settings.split
    if rule.method == "group-k-fold":
        if by is None:
            raise UserError("split.method=group-k-fold needs data with groups")
        return group_fold(groups.tolist(), fold, settings.folds)
    if rule.test_size is None:
        return stratified_fold(strata, _units(groups) if by else None, fold, settings.folds, seed)
    if rule.test_size == 0 or not len(strata):
        return np.zeros(len(strata), bool)
    return draw(strata, _units(groups), rule.test_size, generator(Stream.TEST, seed, fold))


def _balancing(labels: np.ndarray, train: np.ndarray, classes: int) -> np.ndarray | None:
    """Weights that give each class the same total, and the training samples a mean of 1."""
    counts = np.bincount(labels[train], minlength=classes)
    present = counts[counts > 0]
    return None if np.ptp(present) == 0 else (present.mean() / counts.clip(1))[labels]


def _unless_a_quantity(class_names: Sequence[str]) -> str:
    are_numbers = len(class_names) > 2 and all(name.lstrip("-").isdigit() for name in class_names)
    return "; if the labels are a quantity, set data.target=number" * are_numbers


def _check_folds(
    labels: np.ndarray,
    rows: np.ndarray,
    columns: Columns,
    by: str | None,
    class_names: Sequence[str],
    folds: int,
) -> None:
    for label, name in enumerate(class_names):
        if 0 < len(members := rows[labels[rows] == label]) < folds:
            raise UserError(
                f"class {name} has {len(members)} samples, too few for folds={folds}: lower folds "
                f"or drop the class, whose first is sample {members[0]}"
                + _unless_a_quantity(class_names)
            )
    if (count := len({columns[by][row] for row in rows} if by else rows)) < folds:
        subjects = {columns["subject"][row] for row in rows} if "subject" in columns else ()
        remedy = (
            "keep the subjects whole with split.by=subject, or lower folds"
            if by != "subject" and len(subjects) >= folds
            else "use split.method=leave-one-out, lower folds, choose another column with "
            "split.by, or split within groups with split.groups=false"
        )
        raise UserError(
            f"by {by} the data has {count} groups, too few for folds={folds}: {remedy}"
            if by
            else f"{count} samples are too few for folds={folds}: lower folds"
        )
