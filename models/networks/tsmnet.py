"""TSMNet (Kobler, Hirayama, Zhao and Kawanabe, NeurIPS 2022)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..geometry import Manifold
from ..geometry.registry import named
from ..layers import BiMap, LogEig, ReEig
from ..layers.domain_norm import domain_norms
from .band_pass import band_passed, band_response
from .convolution import convolve
from .empty_batches import even_if_empty
from .norm_spec import NormKind, NormSpec
from .task import Task


class TSMNet(nn.Module):
    """Temporal and spatial filters, covariance, BiMap, ReEig, norm, LogEig and a linear layer.

    Args:
        task: Signals, with their rate.
        manifold: The norm's geometry: a registered name, or a `Manifold` of SPD matrices.
        norm: A domain norm that divides by the spread is the paper's.
        band: The input's edges in Hz, or None to leave it as it is.
        filters: Temporal filters, of `taps` points each.
        signals: Spatial filters.
        size: The BiMap's output.

    Examples:
        >>> task, norm = Task("signals", (8, 250), 2, sfreq=125), NormSpec("domain")
        >>> network = ByDomain(TSMNet(task, norm=norm))
        >>> network(torch.randn(16, 8, 250), domain=torch.arange(16) % 2).shape
        torch.Size([16, 2])
    """

    response: Tensor

    def __init__(
        self,
        task: Task,
        *,
        manifold: str | Manifold = "spd",
        norm: NormSpec | NormKind = "none",
        band: tuple[float, float] | None = (4, 36),
        filters: int = 4,
        taps: int = 25,
        signals: int = 40,
        size: int = 20,
    ) -> None:
        super().__init__()
        if task.kind != "signals" or task.sfreq is None:
            raise ValueError(f"TSMNet needs signals with their rate, not {task.kind} data")
        task.check_shape()
        norm = NormSpec.of(norm)
        channels, length = task.shape
        if length < max(taps, 2 * size):
            raise ValueError(f"TSMNet needs {max(taps, 2 * size)} time points, and got {length}")
        self.temporal = nn.Conv1d(1, filters, taps, bias=False)  # a covariance ignores a bias
        self.spatial = nn.Linear(filters * channels, signals, bias=False)
        self.bimap, geometry = BiMap(signals, size), named(manifold, "spd", size)
        self.tangent = nn.Sequential(ReEig(1e-4), norm.build(geometry, 1), LogEig(flatten=True))
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.linear = nn.Linear(size * (size + 1) // 2, task.num_classes)
        self.register_buffer("response", band_response(band, length, task.sfreq), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Logits ``(N, classes)``."""
        length, taps = x.shape[-1], self.temporal.weight[:, 0]
        x = even_if_empty(lambda x: band_passed(x, self.response), x)
        x = pad(x, ((taps.shape[1] - 1) // 2, taps.shape[1] // 2), "reflect")
        # The three linear stages as one convolution, which is several times as fast.
        mixing = (self.bimap.projection @ self.spatial.weight).unflatten(1, (len(taps), -1))
        signals = convolve(x, mixing.mT @ taps)
        signals = (signals - signals.mean(-1, keepdim=True)).double()
        tangents = self.tangent(signals @ signals.mT / (length - 1)).to(x.dtype)
        return self.linear(tangents * self.log_scale.exp())

    def begin_epoch(self, epoch: int) -> None:
        """Over 40 epochs, training's centre moves from the batch's mean towards the running one."""
        for norm in domain_norms(self):
            norm.batch_weight = 1.2 - 0.2 ** (max(40 - epoch, 0) / 39)
