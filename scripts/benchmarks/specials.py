"""Code for one special case, against what would run without it."""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import roma
import torch
from torch import nn

from manifoldnorm.data_prep.mnist.digits import load_digits
from manifoldnorm.data_prep.mnist.motion import render, trajectories
from manifoldnorm.models import ManifoldConv3d, SpecialOrthogonal, Sphere
from manifoldnorm.models.geometry.hooks import LayerHooks
from manifoldnorm.models.networks import FilterNet, Task
from manifoldnorm.models.networks.baselines.frame_features import FrameFeatures
from manifoldnorm.models.networks.filternet import filters
from manifoldnorm.models.networks.front_end import POOLED, FrameCovariances
from manifoldnorm.models.networks.front_end.pooled_conv import PooledConv

from .layers import field
from .measure import Job, Row, ms, side_by_side, table, training_step


def measure(device: torch.device) -> Iterator[Row]:
    """One row for each case."""
    clips = _clips(25).to(device)
    shape = tuple(clips.shape[1:])
    in_torch = patch.object(
        PooledConv, "_convolve_and_pool", lambda self, x: self._in_torch(*x, self.conv.weight)
    )
    for name, front_end in {
        "SPD-SRU's front end, 25 clips": FrameCovariances(POOLED, shape),
        "the LSTM's, 25 clips": FrameFeatures(shape, 5, (10, 15), 5),
    }.items():
        job = partial(_weights_step, front_end.to(device), clips)
        yield _row(name, "torch", 2, job, in_torch(job))

    for n, side in ((2, 32), (361, 16)):
        layer = ManifoldConv3d(Sphere(n), 1, 4, 3, 2).to(device)
        job = training_step(layer, field(layer.manifold, device, 2, 1, side, side, side))
        general = patch.object(Sphere, "convolve", LayerHooks.convolve)(job)
        yield _row(f"convolution on `Sphere({n})`, 2 of {side}³", "its formula", 2, job, general)

    for shape in ((2, 3000), (8, 1000), (22, 750)):
        network = FilterNet(Task("signals", shape, 2, 250)).to(device)
        job = partial(_weights_step, network, torch.randn(48, *shape, device=device))
        mixing_first = patch.object(filters, "_FEW_CHANNELS", 0)(job)
        name = "FilterNet's cross-spectra, 48 × {} × {}".format(*shape)
        yield _row(name, "mixing first", 2, job, mixing_first)

    space = SpecialOrthogonal(3)
    for count in (64, 32768):
        vectors = torch.randn(count, 3, device=device)
        u = space.from_coordinates(vectors)
        x = space.exp_origin(u)
        exp = training_step(space.exp_origin, u), training_step(roma.rotvec_to_rotmat, vectors)
        yield _row(f"exp on SO(3), {count}", "roma", 3, *exp)
        log = training_step(space.log_origin, x), training_step(roma.rotmat_to_rotvec, x)
        yield _row(f"log on SO(3), {count}", "roma", 3, *log)


def _clips(count: int) -> torch.Tensor:
    rng, digits = np.random.default_rng(0), load_digits(None)
    positions = trajectories(rng.random((count, 2, 2)), np.full((count, 1, 2), 0.07), 20)
    return torch.from_numpy(
        render(digits[rng.integers(len(digits), size=(count, 2))], positions, 64)
    )


def _weights_step(module: nn.Module, x: torch.Tensor) -> None:
    module(x).sum().backward()


def _row(name: str, rival: str, target: float, ours: Job, other: Job) -> Row:
    times = side_by_side({"ours": ours, "other": other}, 3)
    return {"name": name, "rival": rival, "target": target, **times}


def describe(rows: list[Row]) -> str:
    """The rows as Markdown."""

    def cells(row: Row) -> list[str]:
        ratio = row["other"] / row["ours"]
        target = f"{row['target']}×" + " (missed)" * (ratio < row["target"])
        other = f"{ms(row['other'])} ({row['rival']})"
        return [row["name"], ms(row["ours"]), other, f"**{ratio:.1f}×**", target]

    return table(["", "ours, ms", "against, ms", "speed-up", "target"], map(cells, rows))
