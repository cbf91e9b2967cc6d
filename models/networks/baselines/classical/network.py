"""What the classical models share: matrices, each domain's centre, and the choice of the two."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....geometry import SPD
from ....layers.domain_norm import ManifoldDomainNorm, adapting
from ...band_pass import Band
from ...fitted import FittedNetwork
from ...norm_spec import NormKind, NormSpec
from ...task import Task
from ...training_set import TrainingSet
from .candidates import Candidate, Name, candidates_for
from .folds import Fold, folds_of, held_out, tuning_samples
from .matrices import Matrices

log = logging.getLogger(__name__)

_ABSENT = -1e9  # the logit of a class that no training sample has


class Trial(NamedTuple):
    """How a candidate did in cross-validation, at its best penalty. The least is the best.

    Attributes:
        mistakes: The weight of the samples that got a wrong class.
        loss: The cross-entropy, which breaks ties, or a quantity's squared error.
    """

    mistakes: float
    loss: float = 0.0
    penalty: float | None = None


class Classical(FittedNetwork, ABC):
    """Matrices, a domain norm or none, features relative to fitted means, and a linear layer.

    `initialise` chooses and fits them all, and nothing is left to train.

    Args:
        task: Signals with their rate, or matrices.
        norm: A domain norm is pyRiemann's `TLCenter`, and with `normalize_variance` its `TLScale`.
        candidates: The names of the filters to try on signals; None tries all that suit them.
        bands: A filter bank to use in their place.
        shrinkages: Candidates are compared at the first. The best is then tried at the others.

    Attributes:
        means: ``(..., bands, n, n)``, which the features are relative to.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(20, 4, 50))
        >>> network = ManifoldClassifier(model="mdm").fit(X, [0, 1] * 10).model_.network
        >>> next(m for m in network.modules() if isinstance(m, Classical)).means.shape
        torch.Size([2, 1, 4, 4])
    """

    means: Tensor

    def __init__(
        self,
        task: Task,
        *,
        norm: NormSpec | NormKind = "none",
        candidates: Sequence[Name] | None = None,
        bands: Sequence[Band] | None = None,
        shrinkages: Sequence[float] = (0.01,),
    ) -> None:
        super().__init__()
        _check_norm(norm := NormSpec.of(norm))
        least = 0 if task.kind == "spd" else 1e-9  # a narrow band's covariance may be singular
        if not shrinkages or not all(least <= share < 1 for share in shrinkages):
            raise ValueError(f"model.shrinkages={list(shrinkages)}: give shares between 0 and 1")
        self.task, self._norm, self._shrinkages = task, norm, shrinkages
        suitable = candidates_for(task, candidates, bands)
        self._candidates = [replace(one, shrinkage=shrinkages[0]) for one in suitable]
        self._assemble(self._candidates[0], torch.device("cpu"))

    @property
    def chosen(self) -> Candidate:
        """How it makes a sample's matrices."""
        return self.matrices.candidate

    def forward(self, x: Tensor) -> Tensor:
        """Logits ``(N, classes)``, or a quantity, in float64."""
        self._check_fitted()
        features = self._features(self.centring(self.matrices(x)).numpy(force=True))
        return self.linear(torch.from_numpy(features).to(self.linear.weight))

    def initialise(self, training: TrainingSet) -> None:
        """Chooses by cross-validation, and then fits on all the samples."""
        self._check_target(training)
        candidate, trial, how = self._search(tuning_samples(training))
        penalty = "" if trial.penalty is None else f", penalty {trial.penalty:g}"
        log.info("Chose %s%s, %s", candidate, penalty, how)

        self._assemble(candidate, self.means.device)
        self.matrices.fit(training)
        self._fit(self._centred(self.matrices.of(training), training.domain), training, trial)
        if (classes := self.task.num_classes) > 1:
            self.linear.bias[np.setdiff1d(range(classes), training.target).tolist()] = _ABSENT
        self.is_fitted = True

    @abstractmethod
    def _shapes(self, count: int, size: int) -> tuple[tuple[int, ...], int]:
        """For `count` matrices of this size: the shape of `means`, and the number of features."""

    @abstractmethod
    def _features(self, matrices: np.ndarray) -> np.ndarray:
        """From ``(N, bands, n, n)`` to what `linear` reads."""

    @abstractmethod
    def _trial(self, folds: list[Fold]) -> Trial:
        """Scores one candidate. Without folds, it says what to take untried."""

    @abstractmethod
    def _fit(self, matrices: np.ndarray, training: TrainingSet, trial: Trial) -> None:
        """Sets `means` and `linear`."""

    def _assemble(self, candidate: Candidate, device: torch.device) -> None:
        """Makes the unfitted layers, whose sizes depend on the candidate."""
        self.matrices = Matrices(self.task, candidate)
        count, size = self.matrices.count, self.matrices.size
        self.centring = self._norm.build(SPD(size), count).double()
        shape, features = self._shapes(count, size)
        self.register_buffer("means", torch.eye(size, dtype=torch.float64).expand(shape).clone())
        self._add_linear(features, self.task.num_classes, torch.float64)
        self.to(device).train(self.training)

    def _search(self, training: TrainingSet) -> tuple[Candidate, Trial, str]:
        """The best candidate with its trial, and in words how it was found."""
        if not (marks := held_out(training)):
            return self._candidates[0], self._trial([]), "untried: there are too few samples"
        rescale = self._norm.kind == "domain" and self._norm.normalize_variance
        trials: dict[Candidate, Trial] = {}

        def best_with(candidates: list[Candidate]) -> Candidate:
            for one in candidates:
                folds = folds_of(Matrices(self.task, one), training, marks, rescale)
                trials[one] = self._trial(folds)
            return min(trials, key=trials.__getitem__)

        best = best_with(self._candidates)
        best = best_with([replace(best, shrinkage=share) for share in self._shrinkages[1:]])
        return best, trials[best], f"by {len(marks)} folds of {len(training)} training samples"

    def _centred(self, matrices: np.ndarray, domain: np.ndarray) -> np.ndarray:
        """Has a domain norm measure the training domains, and normalise them in place."""
        if isinstance(self.centring, ManifoldDomainNorm):
            with adapting(self.centring, as_trained=True):
                for number in np.unique(domain):
                    own = torch.from_numpy(matrices[domain == number]).to(self.means.device)
                    matrices[domain == number] = self.centring(own, int(number)).numpy(force=True)
        return matrices

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        self._assemble(Matrices.candidate_in(state, f"{prefix}matrices."), self.means.device)
        super()._load_from_state_dict(state, prefix, *rest)


def _check_norm(norm: NormSpec) -> None:
    if norm.kind not in ("none", "domain"):
        raise ValueError(
            f"norm={norm.kind} is for networks that train: the classical models take none or domain"
        )
    if norm.kind == "domain" and (norm.scale or norm.bias or norm.mean == "armagnac"):
        raise ValueError(
            "the classical models train nothing, so their norm has no scale, no bias and no "
            "mean=armagnac"
        )
