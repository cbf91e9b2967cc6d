"""A network for connectomes, which have many regions, few time points and fewer subjects."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ..geometry import SPD
from ..layers import ManifoldDomainNorm
from ..layers.covariance import mean_eigenvalue
from ..layers.domain_norm import adapting
from ..linalg import logm
from .baselines.classical.folds import held_out, tuning_samples
from .fitted import FittedNetwork
from .norm_spec import NormKind, NormSpec
from .ridge import Choice, Problem, best_temperature, cross_validate, fits
from .task import Task
from .training_set import TrainingSet

log = logging.getLogger(__name__)


class ConnectomeNet(FittedNetwork):
    """A norm at full size, a damped logarithm, and a linear layer on every edge.

    Nothing before the linear layer is learnt, so `initialise` takes each logarithm once and fits
    that layer in closed form. Nothing is left to train. Outputs are differentiable in the input.

    Args:
        task: One matrix for each sample, or for each band.
        norm: None, a batch norm or a domain norm, without parameters.
        shrinkage: The share of the identity in each matrix before the norm, which would otherwise
            amplify the directions that hold little but noise.
        damping: The share of the identity, which is then the mean, after the norm. A short scan
            leaves most directions empty, and their logarithms would rule the features.
        penalties: Those that cross-validation tries; see `Choice`.

    Attributes:
        edges: ``(2, edges)``: the two regions of each of a matrix's features.
        centre: The training samples' mean features, which also stand for a constant region's.

    Examples:
        >>> X, y = np.random.default_rng(0).normal(size=(60, 6, 100)), np.arange(60) % 2
        >>> X[y == 1, 0] += X[y == 1, 1]  # one edge differs
        >>> X = np.array([np.corrcoef(series) for series in X])
        >>> ManifoldClassifier(model="connectomenet").fit(X[:40], y[:40]).score(X[40:], y[40:])
        1.0
    """

    edges: Tensor
    centre: Tensor

    def __init__(
        self,
        task: Task,
        *,
        norm: NormSpec | NormKind = "none",
        shrinkage: float = 0.3,
        damping: float = 0.6,
        penalties: Sequence[float] = (1.0,),
    ) -> None:
        super().__init__()
        if task.kind != "spd" or len(task.shape) != 3:
            raise ValueError(
                f"ConnectomeNet takes matrices, not {task.kind} samples of shape {task.shape}"
            )
        if not (0 <= shrinkage < 1 and 0 <= damping < 1):
            raise ValueError("model.shrinkage and model.damping are shares from 0 to below 1")
        self._penalties = self._sorted_penalties(penalties)
        norm, (bands, n, _) = NormSpec.of(norm), task.shape
        if norm.kind in ("none", "bn", "le-bn", "domain"):
            self.norm = norm.build(SPD(n), bands)
        if not hasattr(self, "norm") or [*self.norm.parameters()]:
            raise ValueError(
                "model=connectomenet trains no norm: use none, bn, le-bn or domain, with no scale, "
                "no bias and no mean=armagnac"
            )
        self.shrinkage, self.damping = shrinkage, damping
        self.register_buffer("edges", torch.triu_indices(n, n, 1), persistent=False)
        self.register_buffer("centre", torch.zeros(bands * self.edges.shape[1]))
        self._add_linear(len(self.centre), task.num_classes)

    def forward(self, x: Tensor) -> Tensor:
        """Logits ``(N, classes)``, or a quantity."""
        self._check_fitted()
        tangents, measured = self._tangents(x, self.norm(self._shrunk(x)))
        return self.linear((tangents - self.centre) * measured)

    @torch.no_grad()
    def initialise(self, training: TrainingSet) -> None:
        """Measures the norm's means, and tunes and fits the linear layer."""
        self._check_target(training)
        by_domain = isinstance(self.norm, ManifoldDomainNorm)
        problem = Problem(
            self._features(training),
            self._targets(torch.from_numpy(training.target)),
            torch.from_numpy(training.weight).double(),
            torch.from_numpy(training.domain if by_domain else training.groups),
        )
        withins = [True] if by_domain else [False, True][: len(problem.sets.unique())]
        choice, factor = self._tuned(problem, training, withins)
        weights = factor * dict(fits(problem, [choice.penalty], [choice.within]))[choice]
        offsets = problem.mean(problem.targets)
        offsets = offsets if len(offsets) == 1 else offsets.clamp(min=1e-30).log()
        self.linear.weight.copy_(weights.T)
        self.linear.bias.copy_(offsets - problem.mean(problem.features).double() @ weights)
        self.is_fitted = True

    def _shrunk(self, x: Tensor) -> Tensor:
        return torch.lerp(x, mean_eigenvalue(x) * _identity(x), self.shrinkage)

    def _tangents(self, x: Tensor, centred: Tensor) -> tuple[Tensor, Tensor]:
        """A value for each edge, and marks on those between regions that are not constant."""
        rows, columns = self.edges
        tangents = logm(torch.lerp(centred, _identity(centred), self.damping))
        varies = x.count_nonzero(-1) > 1
        measured = varies[..., rows] & varies[..., columns]
        return tangents[..., rows, columns].flatten(1), measured.flatten(1)

    def _features(self, training: TrainingSet) -> Tensor:
        """Fits the norm and `centre`, and gives what `linear` then reads, on the CPU."""
        features = torch.empty(len(training), len(self.centre), dtype=self.centre.dtype)
        measured = torch.empty_like(features, dtype=torch.bool)
        was_training = self.norm.training
        for number in np.unique(training.domain).tolist():
            rows = np.flatnonzero(training.domain == number)
            domain = [number] * isinstance(self.norm, ManifoldDomainNorm)
            drawn = self._shrunk(training[rows].draw()[0])
            if domain:
                with adapting(self.norm, as_trained=True):
                    self.norm(drawn, number)
            else:
                self.norm.train()(drawn)
            self.norm.eval()
            for x in training[rows].batches():
                found = self._tangents(x, self.norm(self._shrunk(x), *domain))
                some, rows = rows[: len(x)], rows[len(x) :]
                features[some], measured[some] = (values.cpu() for values in found)
        self.norm.train(was_training)
        centre = features.mul_(measured).sum(0) / measured.sum(0).clamp(min=1)
        self.centre.copy_(centre)
        return features.sub_(centre).mul_(measured)

    def _targets(self, target: Tensor) -> Tensor:
        outputs = self.linear.out_features
        return (nn.functional.one_hot(target, outputs) if outputs > 1 else target[:, None]).double()

    def _tuned(
        self, problem: Problem, training: TrainingSet, withins: list[bool]
    ) -> tuple[Choice, float]:
        """The best choice, and the factor that calibrates its outputs."""
        count = len(tuning_samples(replace(training, domain=np.zeros_like(training.domain))))
        some, problem = training[:count], problem.of(slice(count))
        if not some.groups.any():  # a domain's samples were centred together
            some = replace(some, groups=some.domain)
        if not (marks := held_out(some)):
            choice = Choice(self._penalties[len(self._penalties) // 2], withins[0], False)
            log.info("Chose %s, untried: there are too few samples", choice)
            return choice, 1.0
        choice, slope, outputs = cross_validate(problem, marks, self._penalties, withins)
        log.info("Chose %s, by %d folds of %d training samples", choice, len(marks), count)
        return choice, slope if outputs.shape[1] == 1 else best_temperature(problem, outputs, slope)

    def extra_repr(self) -> str:
        return f"shrinkage={self.shrinkage:g}, damping={self.damping:g}"


def _identity(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)
