"""`ManifoldRegressor`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array

from manifoldnorm.fitting.training import objective_of

from .base import Encoded, ManifoldEstimator


@dataclass(kw_only=True, eq=False, repr=False)
class ManifoldRegressor(RegressorMixin, ManifoldEstimator):
    """Predicts a number from matrices, signals or fields. `ManifoldEstimator` has the parameters.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> X, age = rng.normal(size=(200, 4, 200)), rng.uniform(20, 80, 200)
        >>> X[:, 0] *= np.exp(age / 50)[:, None]
        >>> ManifoldRegressor().fit(X[:150], age[:150]).score(X[150:], age[150:]) > 0.9
        True
    """

    def predict(self, X: Any, *, domain: ArrayLike | None = None) -> np.ndarray:
        """Each sample's value, in the target's unit."""
        outputs = self._outputs(X, domain)
        return objective_of(self.model_.record).decode(outputs).numpy()

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        domain: ArrayLike | None = None,
    ) -> float:
        """R²."""
        return r2_score(y, self.predict(X, domain=domain), sample_weight=sample_weight)

    def _read_target(self, y: np.ndarray) -> Encoded:
        values = check_array(y, dtype=float, ensure_2d=False, ensure_min_samples=2, input_name="y")
        return Encoded(values, [])
