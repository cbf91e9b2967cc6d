"""Convolution of a 32³ volume on S³⁶¹, against the recursion written step by step."""

from collections.abc import Iterator

import torch
from torch import Tensor

from manifoldnorm.models import ManifoldConv3d, Sphere

from .layers import field
from .measure import TOLERANCE, Row, ms, peak_megabytes, side_by_side, table, training_step


def stepwise(layer: ManifoldConv3d, x: Tensor) -> Tensor:
    """Equation 2 in torch under autograd, for one input channel, on views of the volume."""
    squares = layer.weight.flatten(1).square()
    steps = (squares / squares.cumsum(1)).T[:, :, None, None, None, None]
    span = x.shape[2] - 2
    first, *rest = (
        x[:, :, i : i + span : 2, j : j + span : 2, k : k + span : 2]
        for i in range(3)
        for j in range(3)
        for k in range(3)
    )
    mean = first
    for point, t in zip(rest, steps[1:], strict=True):
        angle = (mean * point).sum(-1, keepdim=True).clamp(-1, 1 - 1e-7).acos()
        keep, take = ((1 - t) * angle).sin() / angle.sin(), (t * angle).sin() / angle.sin()
        mean = keep * mean + take * point
    return mean


def measure(device: torch.device) -> Iterator[Row]:
    """The one row."""
    layer = ManifoldConv3d(Sphere(361), 1, 4, 3, 2).to(device)
    x = field(layer.manifold, device, 1, 1, 32, 32, 32)
    jobs = {
        "ours": training_step(layer, x),
        "plain": training_step(lambda x: stepwise(layer, x), x),
    }
    with torch.no_grad():
        expected = stepwise(layer, x.double())
        error = float((layer(x) - expected).norm() / expected.norm())
    if not error < TOLERANCE:
        raise AssertionError(f"the sphere convolution is off by {error:.1e}")
    memory = {f"{name}_megabytes": peak_megabytes(job, device) for name, job in jobs.items()}
    yield {**side_by_side(jobs, 3, 0.3), **memory, "error": error}


def describe(rows: list[Row]) -> str:
    """The row as Markdown."""
    (row,) = rows
    ours, plain = row["ours_megabytes"], row["plain_megabytes"]
    lines = [
        ["ms", ms(row["ours"]), ms(row["plain"]), f"**{row['plain'] / row['ours']:.0f}×**", "5×"],
        ["peak MB", f"{ours:.0f}", f"{plain:.0f}", f"**{plain / ours:.0f}×**", "5×"],
    ]
    return table(["", "ours", "step by step", "ratio", "target"], lines)
