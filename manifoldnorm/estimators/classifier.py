"""`ManifoldClassifier`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.given import as_column, written

from .base import Encoded, ManifoldEstimator


@dataclass(kw_only=True, eq=False, repr=False)
class ManifoldClassifier(ClassifierMixin, ManifoldEstimator):
    """Classifies matrices, signals or fields. `ManifoldEstimator` has the other parameters.

    Args:
        class_weight: ``"balanced"`` makes each class count equally in the loss, and None each
            sample. A dictionary gives each class's weight.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.

    Examples:
        >>> X, y = np.random.default_rng(0).normal(size=(80, 4, 200)), np.tile(["rest", "move"], 40)
        >>> X[y == "move", 0] *= 2
        >>> ManifoldClassifier().fit(X[:60], y[:60]).score(X[60:], y[60:])
        1.0
    """

    __metadata_request__predict_proba: ClassVar = {"domain": True}
    __metadata_request__predict_log_proba: ClassVar = {"domain": True}
    __metadata_request__decision_function: ClassVar = {"domain": True}

    class_weight: Literal["balanced"] | Mapping[Any, float] | None = "balanced"

    def predict(self, X: Any, *, domain: ArrayLike | None = None) -> np.ndarray:
        """Each sample's likeliest class."""
        indices = self._outputs(X, domain).argmax(1).numpy()
        return self.classes_[indices]

    def predict_proba(self, X: Any, *, domain: ArrayLike | None = None) -> np.ndarray:
        """``(N, classes)``. With balanced weights, they are as if classes were equally common."""
        return self._outputs(X, domain).double().softmax(1).numpy()

    def predict_log_proba(self, X: Any, *, domain: ArrayLike | None = None) -> np.ndarray:
        """The logarithm of `predict_proba`, which stays finite where that is zero."""
        return self._outputs(X, domain).double().log_softmax(1).numpy()

    def decision_function(self, X: Any, *, domain: ArrayLike | None = None) -> np.ndarray:
        """The logits, or with two classes the second's less the first's."""
        logits = self._outputs(X, domain).double().numpy()
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        domain: ArrayLike | None = None,
    ) -> float:
        """The accuracy."""
        return accuracy_score(y, self.predict(X, domain=domain), sample_weight=sample_weight)

    def _read_target(self, y: np.ndarray) -> Encoded:
        if y.dtype == object:
            as_column(y, len(y), "y")  # names a missing label, which cannot be sorted
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise UserError(f"y has only one class, {classes[0]}: give two or more")
        weights = None
        if isinstance(self.class_weight, Mapping):
            weights = compute_class_weight(dict(self.class_weight), classes=classes, y=y)[labels]
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
                raise UserError("class_weight needs finite numbers, none negative, not all zero")
            weights /= weights.mean()
        elif str(self.class_weight) not in ("balanced", "None"):
            raise UserError(f"class_weight={self.class_weight}: give balanced, a dict or None")
        self.classes_ = classes
        return Encoded(labels, [*map(written, classes)], self.class_weight == "balanced", weights)
