"""Builds a residual network on sequences of SPD matrices, and trains it in a plain loop."""

import torch
from torch import Tensor, nn

from manifoldnorm.models import (
    SPD,
    ManifoldAvgPool1d,
    ManifoldConv1d,
    ManifoldFC,
    ManifoldGroupNorm,
    ManifoldResidual,
    TangentReLU,
)

DEPTH, WIDTH, LENGTH = 12, 4, 8
spd = SPD(3)
torch.manual_seed(0)


def walks(count: int) -> tuple[Tensor, Tensor]:
    """Random walks ``(count, 1, LENGTH, 3, 3)``. Those of class 1 keep returning to their start."""
    label = torch.arange(count) % 2
    start = spd.sample(spd.origin(), 0.5, count)
    steps = [start]
    for _ in range(LENGTH - 1):
        steps.append(spd.sample(spd.geodesic(steps[-1], start, label.float()), 0.2))
    return torch.stack(steps, 1).unsqueeze(1), label


def block() -> nn.Module:
    """Goes a learned way towards its layers' output. A short first step keeps the signal."""
    layers = nn.Sequential(
        ManifoldGroupNorm(spd, 1, WIDTH),
        TangentReLU(spd),
        ManifoldConv1d(spd, WIDTH, WIDTH, kernel_size=3, padding="same"),
    )
    return ManifoldResidual(spd, layers, step=1 / DEPTH)


network = nn.Sequential(
    ManifoldConv1d(spd, 1, WIDTH, kernel_size=3, padding="same"),
    *(block() for _ in range(DEPTH)),
    ManifoldAvgPool1d(spd, kernel_size=2),
    ManifoldFC(spd),  # from here on, ordinary numbers: each point's distance to the sample's mean
    nn.BatchNorm1d(WIDTH * LENGTH // 2),
    nn.Linear(WIDTH * LENGTH // 2, 2),
)

optimizer = torch.optim.Adam(network.parameters(), lr=0.02)  # no parameter is constrained
for step in range(1, 41):
    x, label = walks(16)
    loss = nn.functional.cross_entropy(network(x), label)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 10 == 0:
        print(f"step {step}: loss {loss.item():.3f}")

x, label = walks(200)
with torch.no_grad():
    accuracy = (network.eval()(x).argmax(1) == label).float().mean().item()
print(f"accuracy on new walks: {accuracy:.2f}")
