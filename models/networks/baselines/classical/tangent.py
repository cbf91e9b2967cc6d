"""The tangent space with a linear model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...band_pass import Band
from ...norm_spec import NormKind, NormSpec
from ...task import Task
from ...training_set import TrainingSet
from .candidates import Name
from .folds import Fold, Part
from .means import band_means, tangent_vectors
from .network import Classical, Trial


class Tangent(Classical):
    """pyRiemann's `TangentSpace` in each band, then logistic regression, or ridge for a quantity.

    `Classical` has the other arguments.

    Args:
        penalties: Those to try, from the largest down for as long as a score improves. Each is
            ridge's ``alpha``, or ``1 / C``, in units of the features' total variance.

    Attributes:
        penalty: The chosen one.

    Examples:
        >>> X, y = np.random.default_rng(0).normal(size=(40, 4, 200)), np.arange(40) % 2
        >>> X[y == 1, 0] *= 2
        >>> ManifoldClassifier(model="tangent").fit(X[:30], y[:30]).score(X[30:], y[30:])
        1.0
    """

    penalty: Tensor

    def __init__(
        self,
        task: Task,
        *,
        norm: NormSpec | NormKind = "none",
        candidates: Sequence[Name] | None = None,
        bands: Sequence[Band] | None = None,
        shrinkages: Sequence[float] = (0.01,),
        penalties: Sequence[float] = (1.0,),
    ) -> None:
        super().__init__(task, norm=norm, candidates=candidates, bands=bands, shrinkages=shrinkages)
        self._penalties = self._sorted_penalties(penalties)
        self.register_buffer("penalty", torch.zeros((), dtype=torch.float64))

    def _shapes(self, count: int, size: int) -> tuple[tuple[int, ...], int]:
        return (count, size, size), count * size * (size + 1) // 2

    def _features(self, matrices: np.ndarray) -> np.ndarray:
        pairs = zip(matrices.swapaxes(0, 1), self.means.numpy(force=True), strict=True)
        return np.concatenate([tangent_vectors(band, mean) for band, mean in pairs], 1)

    def _trial(self, folds: list[Fold]) -> Trial:
        if not folds:
            return Trial(math.inf, math.inf, self._penalties[len(self._penalties) // 2])
        trials: list[Trial] = []
        for penalty in self._penalties:
            scores = [self._scores(self._model(fitted, penalty), held) for fitted, held in folds]
            mistakes, loss = np.sum(scores, 0)
            if trials and mistakes >= trials[-1].mistakes and loss >= trials[-1].loss:
                break
            trials.append(Trial(mistakes, loss, penalty))
        return min(trials)

    def _fit(self, matrices: np.ndarray, training: TrainingSet, trial: Trial) -> None:
        assert trial.penalty is not None
        if self._norm.kind == "none":  # centred domains have their mean at the identity
            self.means.copy_(band_means(matrices, training.weight))
        part = Part(self._features(matrices), training.target, training.weight)
        model = self._model(part, trial.penalty)
        weight, bias = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        # Of two classes only the second has coefficients, and the first keeps the logit zero.
        rows = getattr(model, "classes_", np.zeros(1, int))[-len(bias) :].tolist()
        self.linear.weight[rows] = self.linear.weight.new_tensor(weight)
        self.linear.bias[rows] = self.linear.bias.new_tensor(bias)
        self.penalty.fill_(trial.penalty)

    def _model(self, part: Part, penalty: float) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge

        alpha = penalty * (part.vectors.var(0).sum() or 1)
        is_quantity = self.task.num_classes == 1
        model = Ridge(alpha) if is_quantity else LogisticRegression(C=1 / alpha, max_iter=2000)
        return model.fit(part.vectors, part.target, sample_weight=part.weight)

    def _scores(self, model: Any, held: Part) -> tuple[float, float]:
        """The mistakes and the loss, as `Trial` has them."""
        vectors, target, weight = held
        if self.task.num_classes == 1:
            return 0, weight @ np.square(model.predict(vectors) - target)
        chances, own = model.predict_proba(vectors), model.classes_.searchsorted(target)
        right = chances[np.arange(len(own)), own].clip(np.finfo(float).eps)
        return weight[chances.argmax(1) != own].sum(), -weight @ np.log(right)

    def extra_repr(self) -> str:
        return f"penalty={self.penalty.item():g}"
