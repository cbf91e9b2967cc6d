"""Data-parallel training under torchrun. Alone, a process is the only rank and nothing is sent."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

from ..layers import synchronize_batch_norms
from .shared_batch_norm import with_shared_batch_norms

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    """This process among those of torch's default group, which train one network together.

    Examples:
        >>> Ranks(rank=1, size=2).shard(np.arange(5))
        array([3, 4])
    """

    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        """Whether this is the rank that speaks for all."""
        return self.rank == 0

    def shard(self, indices: np.ndarray) -> np.ndarray:
        """This rank's part. Nothing is padded, so parts may be uneven or empty."""
        return np.array_split(indices, self.size)[self.rank]

    def share_statistics(self, network: nn.Module, device: torch.device) -> nn.Module:
        """Moves the network to `device`, and makes every batch norm see the whole batch."""
        if self.size > 1:
            network = with_shared_batch_norms(synchronize_batch_norms(network))
        return network.to(device)

    def sum_gradients(self, parameters: list[nn.Parameter]) -> None:
        """Adds up all ranks' gradients, in one message.

        torch's DDP wrapper needs every rank to reach every parameter, which a rank with an
        empty shard may not.
        """
        if self.size == 1:
            return
        own = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        total = torch.cat([gradient.flatten() for gradient in own])
        dist.all_reduce(total)
        pieces = total.split([parameter.numel() for parameter in parameters])
        for parameter, gradient, piece in zip(parameters, own, pieces, strict=True):
            parameter.grad = gradient.copy_(piece.view_as(gradient))

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, in order."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_first(self, value: Value) -> Value:
        """The first rank's value."""
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values)
        return values[0]
