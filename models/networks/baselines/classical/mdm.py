"""Minimum distance to mean."""

import numpy as np
import torch

from ...training_set import TrainingSet
from .folds import Fold
from .means import band_means
from .network import Classical, Trial


class MDM(Classical):
    """pyRiemann's `MDM`, with the squared distances to a class's means summed over the bands.

    Those distances are its features. `Classical` has the arguments.

    Examples:
        >>> X, y = np.random.default_rng(0).normal(size=(40, 4, 200)), np.arange(40) % 2
        >>> X[y == 1, 0] *= 2
        >>> ManifoldClassifier(model="mdm").fit(X[:30], y[:30]).score(X[30:], y[30:])
        1.0
    """

    def _shapes(self, count: int, size: int) -> tuple[tuple[int, ...], int]:
        if (classes := self.task.num_classes) == 1:
            raise ValueError(
                "model=mdm has a mean for each class: for a quantity use model=tangent"
            )
        return (classes, count, size, size), classes * count

    def _features(self, matrices: np.ndarray) -> np.ndarray:
        from pyriemann.geometry.distance import distance

        distances = [
            distance(band, mean, squared=True)
            for means in self.means.numpy(force=True)
            for band, mean in zip(matrices.swapaxes(0, 1), means, strict=True)
        ]
        return np.concatenate(distances, 1)

    def _trial(self, folds: list[Fold]) -> Trial:
        """Counts the mistakes of the nearest mean in the tangent space: MDM, to first order."""
        from sklearn.metrics import pairwise_distances_argmin

        mistakes = 0.0
        for fitted, held in folds:
            classes = np.unique(fitted.target)
            shares = (classes[:, None] == fitted.target) * fitted.weight
            means = shares @ fitted.vectors / shares.sum(1, keepdims=True)
            nearest = classes[pairwise_distances_argmin(held.vectors, means)]
            mistakes += held.weight[nearest != held.target].sum()
        return Trial(mistakes)

    def _fit(self, matrices: np.ndarray, training: TrainingSet, trial: Trial) -> None:
        for label in np.unique(training.target):
            own = training.target == label
            self.means[label].copy_(band_means(matrices[own], training.weight[own]))
        classes, count = self.means.shape[:2]
        self.linear.weight.copy_(-torch.eye(classes).repeat_interleave(count, 1))
