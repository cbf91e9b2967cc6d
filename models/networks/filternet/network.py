"""FilterNet: learned filters, covariances, a norm, and a classifier in the tangent space."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from ...geometry import Euclidean, Manifold
from ...geometry.registry import named
from ...layers import LogEig
from ...layers.base import check_positive
from ..empty_batches import even_if_empty
from ..norm_spec import NormKind, NormSpec
from ..task import Task
from ..training_set import TrainingSet
from .evidence import contrasts_of, is_informative
from .evoked import Evoked
from .filters import FilteredCovariance
from .whitening import Whitening

_LENGTH = 5.0  # of the vector of tangent features, which sets the pace of the last layer
_EVOKED_LENGTH = 3.0
_MUTED = 0.02


class FilterNet(nn.Module):
    """Decodes signals by the power of what its filters pass, and by their evoked responses.

    Args:
        task: Signals, with their rate.
        manifold: The norm's geometry: a registered name, or a `Manifold` of SPD matrices.
        norm: What centres the covariances.
        filters: Temporal filters in each branch. By default as many as give it about 32 inputs,
            from 1 to 8: few channels need the variety, and many would overfit with it.
        branches: How many covariances a sample gets; by default 16 / √`filters`.
        signals: The most that a branch mixes from its filters and the channels.
        seconds: A temporal filter's length, up to the sample's.
        ridge: The share of its mean variance that is added to a covariance's diagonal.
        dropout: Of the tangent features.

    Attributes:
        pace: The weight of the tangent features. `initialise` turns it down where only evoked
            responses tell the classes apart, as they would then add nothing but noise.

    Examples:
        >>> network = FilterNet(Task("signals", (8, 250), 2, sfreq=125), norm=NormSpec("bn"))
        >>> network(torch.randn(16, 8, 250)).shape
        torch.Size([16, 2])
    """

    pace: Tensor

    def __init__(
        self,
        task: Task,
        *,
        manifold: str | Manifold = "spd",
        norm: NormSpec | NormKind = "none",
        filters: int | None = None,
        branches: int | None = None,
        signals: int = 8,
        seconds: float = 0.8,
        ridge: float = 0.05,
        dropout: float = 0.25,
    ) -> None:
        super().__init__()
        if task.kind != "signals" or task.sfreq is None:
            raise ValueError(f"FilterNet needs signals with their rate, not {task.kind} data")
        task.check_shape()
        norm = NormSpec.of(norm)
        (channels, length), self.outputs = task.shape, task.num_classes
        filters = min(max(32 // channels, 1), 8) if filters is None else filters
        check_positive(filters=filters, signals=signals)
        branches = math.ceil(16 / filters**0.5) if branches is None else branches
        check_positive(branches=branches)
        if length < 8 or not (seconds > 0 and ridge > 0):
            raise ValueError("FilterNet needs 8 time points or more, and seconds and ridge above 0")
        geometry = named(manifold, "spd", min(signals, filters * channels))
        self.whitening = Whitening(channels, length, task.sfreq)
        self.covariance = FilteredCovariance(
            channels,
            branches,
            filters,
            geometry.point_shape[-1],
            taps=min(int(seconds * task.sfreq), length - 1) | 1,
            sfreq=task.sfreq,
            size=self.whitening.size,
            ridge=ridge,
        )
        # Dividing by the spread after the logarithm is the same, and saves three spectra.
        centring = replace(norm, normalize_variance=False).build(geometry, branches)
        self.tangent = nn.Sequential(centring, LogEig(flatten=True), _spread(norm, branches))
        self.evoked = Evoked(channels, length, task.sfreq, self.outputs)
        self.dropout = nn.Dropout(dropout)
        tangents = branches * math.comb(geometry.point_shape[-1] + 1, 2)
        self.linear = nn.Linear(tangents + self.evoked.features, self.outputs)
        for parameter in self.linear.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("pace", torch.tensor(_LENGTH / tangents**0.5))

    def forward(self, x: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        covariances = even_if_empty(lambda x: self.covariance(self.whitening(x)), x)
        tangents = self.tangent(covariances).flatten(1)
        features = self.dropout(tangents * self.pace), _EVOKED_LENGTH * self.evoked(x)
        return self.linear(torch.cat(features, 1))

    def initialise(self, training: TrainingSet) -> None:
        """Measures a draw of the training samples, before any is trained on."""
        x, target = training.draw()
        self.whitening.fit(x)
        contrasts = contrasts_of(target.numpy(force=True), self.outputs)
        if self.evoked.fit(x, contrasts):
            logs = [LogEig(True)(self.covariance(self.whitening(some))) for some in x.split(64)]
            if not is_informative(torch.cat(logs).flatten(1).numpy(force=True), contrasts):
                self.pace *= _MUTED


def _spread(norm: NormSpec, branches: int) -> nn.Module:
    if not norm.normalize_variance:
        return nn.Identity()
    kind = "bn" if norm.kind in ("le-bn", "armagnac") else norm.kind
    plain = replace(norm, kind=kind, mean="karcher", scale=False, bias=False)
    return plain.build(Euclidean(), branches)
