"""Cross-validation inside the training samples."""

from typing import NamedTuple

import numpy as np

from ...training_set import TrainingSet
from .matrices import Matrices
from .means import rough_vectors

_FOLDS = 5
_MOST_SAMPLES, _MOST_DOMAINS = 2000, 40

Marks = list[np.ndarray]
"""For each fold, marks on the samples that it holds out."""


class Part(NamedTuple):
    """Samples as vectors in a tangent space."""

    vectors: np.ndarray
    target: np.ndarray
    weight: np.ndarray


class Fold(NamedTuple):
    """What is fitted on, and what is scored."""

    fitted: Part
    held: Part


def tuning_samples(training: TrainingSet) -> TrainingSet:
    """All, or a draw of a large set from so few domains that each can still be centred."""
    if len(training) <= _MOST_SAMPLES:
        return training
    first = np.sort(np.unique(training.domain, return_index=True)[1])[:_MOST_DOMAINS]
    return training[np.isin(training.domain, training.domain[first])][:_MOST_SAMPLES]


def held_out(training: TrainingSet) -> Marks:
    """Folds that keep the groups whole, or failing that the samples. Too few samples give none."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    rows, target = np.arange(len(training)), training.target
    is_quantity = target.dtype.kind == "f"
    strata = np.zeros_like(rows) if is_quantity else target
    classes, sizes = np.unique(strata, return_counts=True)
    by_group = GroupKFold if is_quantity else StratifiedGroupKFold
    for splitter, groups in (by_group, training.groups), (StratifiedKFold, None):
        count = min(_FOLDS, sizes.min(), len(rows if groups is None else np.unique(groups)))
        splits = splitter(count).split(rows, strata, groups) if count > 1 else ()
        marks = [np.isin(rows, held) for _, held in splits if len(held)]
        if marks := [held for held in marks if np.isin(classes, strata[~held]).all()]:
            return marks
    return []


def folds_of(matrices: Matrices, training: TrainingSet, marks: Marks, rescale: bool) -> list[Fold]:
    """The folds, as one candidate sees them. What needs labels is fitted again in each."""
    folds: list[Fold] = []
    for held in marks:
        if matrices.candidate.xdawn or not folds:
            matrices.fit(training[~held])
            vectors = _spanned(_centred_vectors(matrices.of(training), training.domain, rescale))
        whole = vectors, training.target, training.weight
        folds.append(Fold(*(Part(*(array[side] for array in whole)) for side in (~held, held))))
    return folds


def _centred_vectors(matrices: np.ndarray, domain: np.ndarray, rescale: bool) -> np.ndarray:
    """Each domain's `rough_vectors`, which are enough to compare candidates."""
    _, bands, size, _ = matrices.shape
    vectors = np.empty((len(matrices), bands, size * (size + 1) // 2))
    for own in np.unique(domain)[:, None] == domain:
        for band in range(bands):
            some = rough_vectors(matrices[own, band])
            spread = np.square(some).sum(1).mean() ** 0.5 if rescale else 1
            vectors[own, band] = some / max(spread, 1e-6)
    return vectors.reshape(len(matrices), -1)


def _spanned(vectors: np.ndarray) -> np.ndarray:
    """Very long vectors, in a basis of their span. No distance or penalty sees the difference."""
    if vectors.shape[1] <= 2 * len(vectors):
        return vectors
    powers, axes = np.linalg.eigh(vectors @ vectors.T)
    return axes * powers.clip(0) ** 0.5
