"""A linear layer for far more features than samples, fitted and tuned in closed form."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_EMPHASIS = 0.1  # the variance of the features that stand out, as a share of all the others'
_FALSE_ALARMS = 0.05  # the chance that any feature stands out by luck
_LEAST_SLOPE = 1e-3  # so that weights which predict nothing still rank the samples


class Choice(NamedTuple):
    """One way to fit.

    Attributes:
        penalty: Ridge's α, over the features' total variance.
        within: Whether only differences within a set are learnt from, so that a site with more
            patients does not teach its scanner as the illness.
        emphasis: Whether features that tell the target by themselves are penalised far less.
            Otherwise one changed edge drowns among thousands.
    """

    penalty: float
    within: bool
    emphasis: bool

    def __str__(self) -> str:
        extras = ", within groups" * self.within + ", with single edges stressed" * self.emphasis
        return f"penalty {self.penalty:g}{extras}"


class Problem(NamedTuple):
    """Features ``(N, p)``, targets ``(N, outputs)``, and each sample's weight and set."""

    features: Tensor
    targets: Tensor
    weight: Tensor
    sets: Tensor

    def of(self, marks: Tensor | slice) -> "Problem":
        """Some of its samples."""
        return Problem(*(values[marks] for values in self))

    def mean(self, values: Tensor) -> Tensor:
        """Over the samples, by their weights."""
        return (self.weight / self.weight.sum()).to(values) @ values

    def centred_targets(self, within: bool) -> Tensor:
        """Less their own set's mean, or less the mean of all."""
        if not within:
            return self.targets - self.mean(self.targets)
        sets = self.sets.unique(return_inverse=True)[1]
        weighted = torch.cat([self.targets * self.weight[:, None], self.weight[:, None]], 1)
        sums = torch.zeros_like(weighted).index_add(0, sets, weighted)[sets]
        return self.targets - sums[:, :-1] / sums[:, -1:]


def fits(
    problem: Problem, penalties: Sequence[float], withins: Sequence[bool]
) -> Iterator[tuple[Choice, Tensor]]:
    """Every choice with its weights ``(p, outputs)``, for features and targets less their means."""
    root = (problem.weight / problem.weight.mean()).sqrt()[:, None]
    x = (problem.features - problem.mean(problem.features)).mul_(root.to(problem.features))
    variances = torch.linalg.vector_norm(x, dim=0).square().double() / len(x)
    total, is_wide = variances.sum().item() or 1.0, x.shape[1] > len(x)
    gram = (x @ x.T if is_wide else x.T @ x).double()
    for within in withins:
        y = problem.centred_targets(within) * root
        few = _standing_out((y.to(x).T @ x).T.double(), variances, y)
        extra = few * (_EMPHASIS * total / variances[few].sum().clamp(min=1e-30))
        for emphasis in (False, True):
            if not emphasis or few.any():
                weights = _solved(x, gram, y, extra * emphasis, [total * p for p in penalties])
            for penalty, own in zip(penalties, weights, strict=True):
                yield Choice(penalty, within, emphasis), own


def cross_validate(
    problem: Problem, marks: list[np.ndarray], penalties: Sequence[float], withins: Sequence[bool]
) -> tuple[Choice, float, Tensor]:
    """The choice of least squared error on the `marks`, its best slope, and its predictions.

    Ridge shrinks new samples' outputs far more than it should, which the slope undoes.
    """
    predictions: dict[Choice, Tensor] = {}
    for held in map(torch.from_numpy, marks):
        fitted = problem.of(~held)
        x = problem.features[held] - fitted.mean(fitted.features)
        for choice, weights in fits(fitted, penalties, withins):
            outputs = predictions.setdefault(choice, torch.zeros_like(problem.targets))
            outputs[held] = (x @ weights.to(x)).double()
    targets = problem.centred_targets(all(withins))

    def inner(a: Tensor, b: Tensor) -> float:
        return problem.mean(a * b).sum().item()

    lengths = {choice: inner(found, found) ** 0.5 or 1 for choice, found in predictions.items()}
    agreement = {c: inner(found, targets) / lengths[c] for c, found in predictions.items()}
    best = max(agreement, key=agreement.__getitem__)
    return best, max(agreement[best] / lengths[best], _LEAST_SLOPE), predictions[best]


def best_temperature(problem: Problem, outputs: Tensor, slope: float) -> float:
    """The factor that gives held-out `outputs` the least cross-entropy, near enough."""
    offsets = problem.mean(problem.targets).clamp(min=1e-30).log()
    factors = (slope * problem.targets.shape[1] * np.geomspace(0.5, 8, 41)).tolist()

    def likelihood(factor: float) -> float:
        logs = (factor * outputs + offsets).log_softmax(1)
        return problem.mean(logs * problem.targets).sum().item()

    return max(factors, key=likelihood)


def _solved(x: Tensor, gram: Tensor, y: Tensor, extra: Tensor, alphas: list[float]) -> Tensor:
    """Weights ``(alphas, p, outputs)``, where each feature's penalty is α / (1 + extra)."""
    if x.shape[1] <= len(x):
        products = (x.T @ y.to(x)).double()
        return torch.stack([_solve(gram, alpha / (1 + extra), products) for alpha in alphas])
    stressed = x[:, extra > 0].double() * extra[extra > 0].sqrt()
    gram = gram + stressed @ stressed.T
    duals = torch.stack([_solve(gram, torch.full_like(gram[0], alpha), y) for alpha in alphas])
    return ((duals.mT.to(x).contiguous() @ x) * (1 + extra)).mT


def _solve(gram: Tensor, ridge: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.solve(gram + ridge.diag(), right)


def _standing_out(products: Tensor, variances: Tensor, y: Tensor) -> Tensor:
    """Marks the features whose correlation with a target passes Bonferroni's test."""
    squares = products.square() / (variances[:, None] * y.square().sum(0))
    limit = NormalDist().inv_cdf(_FALSE_ALARMS / (2 * len(products)))
    return (squares > limit**2).any(1)
