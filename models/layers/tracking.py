"""What the norms share that pool over samples: running statistics, and other processes."""

from collections.abc import Callable
from typing import Any, Self, Unpack

import torch
from torch import Tensor, distributed, nn

from ..geometry import Manifold
from ..linalg.engine.door import is_watched
from .base import Placement
from .norm import ManifoldNorm, NormOptions


class SyncGroup:
    """The processes that share a batch. A copied layer keeps them; None stands for all."""

    def __init__(self, process_group: distributed.ProcessGroup | None) -> None:
        self._group = process_group

    @property
    def group(self) -> distributed.ProcessGroup | None:
        """The group to reduce over, or None if this process is alone."""
        if not distributed.is_initialized() or distributed.get_world_size(self._group) == 1:
            return None
        return self._group or distributed.group.WORLD

    def __deepcopy__(self, memo: object) -> Self:
        return self


class TrackingNorm(ManifoldNorm):
    """A norm for each channel whose buffers are statistics, and keep the precision of the input."""

    track_running_stats = True  # of earlier pickles

    def __init__(
        self,
        manifold: Manifold,
        num_channels: int,
        momentum: float | None,
        track_running_stats: bool,
        **options: Unpack[NormOptions],
    ) -> None:
        super().__init__(manifold, num_channels, num_channels, **options)
        if momentum is not None and not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be from 0 to 1, or None, got {momentum}")
        self.momentum, self.track_running_stats = momentum, track_running_stats
        self.ranks: SyncGroup | None = None

    def reset_running_stats(self) -> None:
        """Forgets every batch."""
        raise NotImplementedError

    def reset_parameters(self) -> None:
        """As in `torch.nn`, this resets the statistics too."""
        super().reset_parameters()
        self.reset_running_stats()

    @staticmethod
    def _statistic(placement: Placement, *shape: int) -> Tensor:
        """Ones, in at least float32."""
        ones = torch.ones(shape, device=placement.get("device"), dtype=placement.get("dtype"))
        return ones.to(torch.promote_types(ones.dtype, torch.float32))

    @property
    def _group(self) -> distributed.ProcessGroup | None:
        return None if self.ranks is None else self.ranks.group

    def _is_replayable(self, x: Tensor) -> bool:
        return self.ranks is None and super()._is_replayable(x)

    def _widen(self, dtype: torch.dtype) -> None:
        """Statistics in float64 stay so: float32 could not hold their small eigenvalues."""
        for buffer in self._buffers.values() if dtype == torch.float64 else ():
            if buffer is not None and buffer.dtype == torch.float32 and not is_watched():
                with torch.inference_mode(False):
                    buffer.data = buffer.double()  # in place, for `functional_call`'s caller

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        for name in self._buffers:
            if isinstance(stored := state.get(f"{prefix}{name}"), Tensor):
                self._widen(stored.dtype)
        super()._load_from_state_dict(state, prefix, *rest)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Keeps the statistics out of half precision, where a matrix may stop being definite."""
        before = dict(self.named_buffers(recurse=False))
        super()._apply(fn, recurse)
        for name, buffer in self.named_buffers(recurse=False):
            if buffer.dtype in (torch.float16, torch.bfloat16):
                setattr(self, name, before[name].to(buffer.device, torch.float32))
        return self


def synchronize_batch_norms(
    model: nn.Module, process_group: distributed.ProcessGroup | None = None
) -> nn.Module:
    """Makes every batch or domain norm in `model` pool over all ranks, with gradients, in place.

    Shards may be uneven or empty, but in training every rank must call the layer.

    Examples:
        >>> model = torch.nn.Sequential(ManifoldBatchNorm(SPD(3), 1), LogEig())
        >>> synchronize_batch_norms(model) is model
        True
    """
    layers = [layer for layer in model.modules() if isinstance(layer, TrackingNorm)]
    for layer in layers:
        if not layer.estimator.distributable:
            raise ValueError(
                f"mean={layer.mean!r} visits the points in order, so it cannot be shared across "
                "ranks; use mean='karcher'"
            )
    for layer in layers:
        layer.ranks = SyncGroup(process_group)
    return model
