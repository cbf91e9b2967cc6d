"""A unit for each channel of signals."""

import torch
from torch import Tensor, nn

from .base import Batches
from .by_channel import ByChannel, outer, regression, size_and_gaps, tells

_RIDGE = 1e-3


class SignalStandardiser(ByChannel):
    """Makes signals ``(N, channels, time)`` the same in whatever unit and offset each comes.

    Each channel loses its mean over time, and is divided by its median deviation in training. One
    that is flat in a sample, or far off the others, is filled in by regression on them, unless
    that told the class in training.

    Attributes:
        precision: The inverse of the channels' correlations in training.

    Examples:
        >>> volts = 1e-5 * torch.randn(64, 4, 200)
        >>> standardiser = SignalStandardiser(channels=4)
        >>> standardiser.fit(lambda: volts.split(16))
        >>> round(standardiser(volts).std().item(), 1)
        1.0
    """

    precision: Tensor

    def __init__(self, channels: int, network: nn.Module | None = None) -> None:
        super().__init__(1, channels, network)
        self.register_buffer("precision", torch.eye(channels, dtype=torch.float64))

    def fit(self, batches: Batches, classes: Tensor | None = None) -> None:
        self._fit_units(batches)
        total, counts, marks = 0 * self.precision, 0 * self.precision, []
        for batch in batches():
            x, gaps = self._scaled(batch)
            live = (~gaps).to(total)
            x = x.to(total) * live[..., None]
            covariances = x @ x.mT
            # Of one trace, so that no artefact rules.
            traces = covariances.diagonal(0, -2, -1).sum(-1) / live.sum(-1)
            total += (covariances / traces[:, None, None]).nan_to_num().sum(0)
            counts += outer(live).sum(0)
            marks.append(gaps)
        self.telling.copy_(tells(torch.cat(marks), classes))
        # Pairs are averaged over different samples, so the matrix need not be definite.
        powers, axes = torch.linalg.eigh(total / counts.clamp(min=1))
        self.precision.copy_(axes / powers.clamp(min=_RIDGE) @ axes.mT)

    def standardise(self, x: Tensor) -> Tensor:
        x, gaps = self._scaled(x)
        if not gaps.any():
            return x
        x, some = x.masked_fill(gaps[..., None], 0), gaps.any(-1)
        filling, _ = regression(self.precision, gaps[some].to(self.precision))
        filling = filling.masked_fill((gaps[some] & self.telling)[..., None], 0)
        return x.index_put((some,), filling.to(x) @ x[some])

    def other_units(self, batches: Batches) -> Tensor:
        return self._other_variances(batches).sqrt().mT.float()

    def _variances(self, x: Tensor) -> Tensor:
        x = x.to(self.variances)
        return (x - x.mean(-1, keepdim=True)).square().mean(-1)[:, None]

    def _scaled(self, x: Tensor) -> tuple[Tensor, Tensor]:
        gains = self._gains
        x = x.to(gains.device)
        x = (x - x.mean(-1, keepdim=True)) * gains.mT.to(x)
        return x, size_and_gaps(x.square().mean(-1), gains > 0)[1]
