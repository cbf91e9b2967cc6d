"""What all standardisers do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from torch import Tensor, nn

Batches = Callable[[], Iterable[Tensor]]
"""Starts a pass over some samples, in batches as a prepared set stores them."""

MARGIN = 100
"""How far beyond the training samples' variances new ones may lie and still be in their unit."""


class Standardiser(nn.Module, ABC):
    """Standardises samples by what it measured on the training samples, and passes them on.

    What it measured is in buffers, so it is saved and loaded with the weights.

    Args:
        network: Receives the samples. Without one, they are the output.

    Examples:
        >>> class Peak(Standardiser):
        ...     def __init__(self, network=None):
        ...         super().__init__(network)
        ...         self.register_buffer("peak", torch.ones(()))
        ...     def fit(self, batches, classes=None):
        ...         self.peak.copy_(max(batch.abs().max() for batch in batches()))
        ...     def standardise(self, x):
        ...         return x / self.peak
        ...     def other_units(self, batches):
        ...         return torch.ones(())
        >>> x, standardiser = torch.tensor([1.0, -4.0]), Peak()
        >>> standardiser.fit(lambda: [x])
        >>> standardiser(x)
        tensor([ 0.2500, -1.0000])
    """

    def __init__(self, network: nn.Module | None = None) -> None:
        super().__init__()
        self.network = nn.Identity() if network is None else network
        self.columns = getattr(network, "columns", ())

    @abstractmethod
    def fit(self, batches: Batches, classes: Tensor | None = None) -> None:
        """Measures the training samples, as in ``fit(lambda: x.split(256))``.

        Given their `classes`, it repairs no fault that tells those apart.
        """

    @abstractmethod
    def standardise(self, x: Tensor) -> Tensor:
        """Samples of the same shape, each from its own input alone. Matrices come out definite."""

    @abstractmethod
    def other_units(self, batches: Batches) -> Tensor:
        """What to divide new samples by: ones, unless they are plainly in other units."""

    def forward(self, x: Tensor, **columns: Tensor) -> Tensor:
        """The network's output. A rank's batch may be empty."""
        return self.network(self.standardise(x) if len(x) else x, **columns)
