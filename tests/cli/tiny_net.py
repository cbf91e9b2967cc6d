"""A network that trains in milliseconds and has every kind of state that a run must carry."""

import os
import signal

import torch
from torch import nn

from manifoldnorm.models.networks import FrontEnd, ManifoldNet


class TinyNet(nn.Module):
    def __init__(self, task, *, dropout: float, batch_norm: bool, fail: bool | str):
        super().__init__()
        self.fail = fail
        self.layers = nn.Sequential(
            nn.Linear(16, 8, bias=False),
            nn.BatchNorm1d(8) if batch_norm else nn.Identity(),
            nn.Dropout(dropout),
            nn.Linear(8, task.num_classes),
        )

    def forward(self, samples):
        if self.fail == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fail:
            raise ZeroDivisionError("a fault in the network")
        values = samples / 255 if samples.dtype == torch.uint8 else samples
        return self.layers(nn.functional.adaptive_avg_pool1d(values.flatten(1), 16))


def precise_manifoldnet(task, *, manifold: str, norm, front_end: FrontEnd, **sizes):
    """In float64. Batch norm over two samples magnifies rounding a hundred thousand times."""
    return ManifoldNet(task, manifold=manifold, norm=norm, front_end=front_end, **sizes).double()
