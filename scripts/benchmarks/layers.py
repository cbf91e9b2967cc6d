"""Every norm and convolution on every manifold, against the plain path."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from manifoldnorm.models import (
    SPD,
    Euclidean,
    Manifold,
    ManifoldBatchNorm,
    ManifoldConv1d,
    ManifoldConv2d,
    ManifoldConv3d,
    ManifoldGroupNorm,
    ManifoldInstanceNorm,
    ManifoldLayerNorm,
    SPDLogEuclidean,
    SpecialOrthogonal,
    Sphere,
)

from .measure import Row, checked_error, ms, side_by_side, table, training_step

MANIFOLDS = [
    SPD(3),
    SPD(8),
    SPDLogEuclidean(8),
    Sphere(2),
    Sphere(361),
    SpecialOrthogonal(3),
    SpecialOrthogonal(8),
    Euclidean(),
]
# Each layer, and the spatial shape of its input: 8 samples of 4 channels at 64 positions.
LAYERS: dict[str, tuple[Callable[[Manifold], nn.Module], tuple[int, ...]]] = {
    "batch": (lambda m: ManifoldBatchNorm(m, 4), (64,)),
    "group": (lambda m: ManifoldGroupNorm(m, 2, 4), (64,)),
    "layer": (lambda m: ManifoldLayerNorm(m, 4), (64,)),
    "instance": (lambda m: ManifoldInstanceNorm(m, 4), (64,)),
    "conv 1-D": (lambda m: ManifoldConv1d(m, 4, 4, 3, 2), (64,)),
    "conv 2-D": (lambda m: ManifoldConv2d(m, 4, 4, 3, 2), (8, 8)),
    "conv 3-D": (lambda m: ManifoldConv3d(m, 4, 4, 2, 2), (4, 4, 4)),
}


def field(m: Manifold, device: torch.device, *shape: int) -> Tensor:
    """Points about half a unit from the origin."""
    return m.sample(m.origin(device=device), 0.5 / m.dim**0.5, *shape)


def measure(device: torch.device) -> Iterator[Row]:
    """One row for each manifold and layer."""
    for m in MANIFOLDS:
        for name, (make, spatial) in LAYERS.items():
            layer, x = make(m).to(device), field(m, device, 8, 4, *spatial)
            jobs = {"ours": training_step(layer, x), "plain": training_step(layer, x, "plain")}
            checked_error(layer, x)
            yield {
                "manifold": str(m).replace("n=", ""),
                "name": name,
                **side_by_side(jobs, 3, 0.02),
            }


def describe(rows: list[Row]) -> str:
    """The rows as Markdown: our milliseconds, then the speed-up over the plain path."""
    cells: dict[str, list[str]] = {}
    for row in rows:
        cell = f"{ms(row['ours'])} ({row['plain'] / row['ours']:.1f}×)"
        cells.setdefault(f"`{row['manifold']}`", []).append(cell)
    return table(["", *LAYERS], ([name, *line] for name, line in cells.items()))
