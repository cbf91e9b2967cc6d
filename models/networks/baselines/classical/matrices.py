"""From samples to matrices, as a candidate says."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...band_pass import band_passed, band_response
from ...task import Task
from ...training_set import TrainingSet
from .candidates import Candidate

_MOST_FILTERS, _FILTERS_IN_ALL = 4, 12  # of xDAWN: for each class, and for all together
_FLOOR = 1e-12  # of standardised signals' variance, so that a flat epoch's matrix is definite


class Matrices(nn.Module):
    """Gives ``(N, count, size, size)`` in float64.

    Attributes:
        bands: The candidate's, like `shrinkage`.
        filters: xDAWN's spatial filters. Without xDAWN it has no rows, nor has `responses`.
        responses: Each class's average, through its own filters.
    """

    bands: Tensor
    shrinkage: Tensor
    filters: Tensor
    responses: Tensor
    gains: Tensor

    def __init__(self, task: Task, candidate: Candidate) -> None:
        super().__init__()
        self.task, self.candidate = task, candidate
        channels, length = task.shape[-2:]
        each = min(_MOST_FILTERS, channels, max(1, _FILTERS_IN_ALL // task.num_classes))
        rows = each * task.num_classes * candidate.xdawn
        self.count = task.shape[0] if task.kind == "spd" else max(1, len(candidate.bands))
        self.size = 2 * rows or channels
        stored = {
            "bands": np.reshape(candidate.bands, (-1, 2)),
            "shrinkage": candidate.shrinkage,
            "filters": np.zeros((rows, channels)),
            "responses": np.zeros((rows, length)),
        }
        for name, values in stored.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64))
        gains = [band_response(band, length, task.sfreq or 0) for band in candidate.bands or [None]]
        self.register_buffer("gains", torch.stack(gains)[:, None], persistent=False)

    @staticmethod
    def candidate_in(state: dict[str, Any], prefix: str) -> Candidate:
        """The candidate of the module that a state was saved from."""
        bands = tuple((low, high) for low, high in state[f"{prefix}bands"].tolist())
        xdawn = len(state[f"{prefix}filters"]) > 0
        return Candidate(bands, xdawn, state[f"{prefix}shrinkage"].item())

    def forward(self, x: Tensor) -> Tensor:
        """Each sample's matrices."""
        from sklearn.covariance import shrunk_covariance

        plain = x.double().numpy(force=True) if self.task.kind == "spd" else self._covariances(x)
        return torch.from_numpy(shrunk_covariance(plain, self.candidate.shrinkage)).to(x.device)

    def of(self, training: TrainingSet) -> np.ndarray:
        """The matrices of all these samples."""
        matrices, done = np.empty((len(training), self.count, self.size, self.size)), 0
        for batch in training.batches():
            matrices[done : done + len(batch)] = self(batch).numpy(force=True)
            done += len(batch)
        return matrices

    def fit(self, training: TrainingSet) -> None:
        """Finds xDAWN's filters, if it has any. They rest on averages alone, so it can stream."""
        if not self.candidate.xdawn:
            return
        from pyriemann.spatialfilters import Xdawn
        from sklearn.covariance import shrunk_covariance

        classes, (channels, length) = np.arange(self.task.num_classes), self.task.shape
        averages, overall = np.zeros((len(classes), channels, length)), np.zeros((channels,) * 2)
        for label in classes:
            members = training[training.target == label]
            for batch in members.batches():
                signals = self._filtered(batch)[:, 0]
                averages[label] += signals.sum(0) / len(members)
                overall += _covariance(signals).sum(0) / len(training)
        baseline = shrunk_covariance(overall, self.candidate.shrinkage)
        xdawn = Xdawn(len(self.filters) // len(classes), baseline_cov=baseline)
        xdawn.fit(averages, classes)
        self.filters.copy_(torch.from_numpy(xdawn.filters_))
        self.responses.copy_(torch.from_numpy(xdawn.evokeds_))

    def _filtered(self, x: Tensor) -> np.ndarray:
        return band_passed(x[:, None], self.gains.to(x)).double().numpy(force=True)

    def _covariances(self, x: Tensor) -> np.ndarray:
        signals = self._filtered(x)
        if self.candidate.xdawn:
            signals = self.filters.numpy(force=True) @ signals
            responses = np.broadcast_to(self.responses.numpy(force=True), signals.shape)
            signals = np.concatenate([responses, signals], -2)
        return _covariance(signals)

    def extra_repr(self) -> str:
        return str(self.candidate)


def _covariance(signals: np.ndarray) -> np.ndarray:
    """pyRiemann's ``"scm"``, without its three copies of the signals."""
    centred = signals - signals.mean(-1, keepdims=True)
    return centred @ centred.mT / signals.shape[-1] + _FLOOR * np.eye(signals.shape[-2])
