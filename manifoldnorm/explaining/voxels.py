"""Patterns in fields of diffusion tensors or square-root ODFs."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from manifoldnorm.models.linalg import logm

from .association import Association, Decisions, Read

_FLOOR = 1e-3  # of a tensor's mean eigenvalue, so that a singular one has a logarithm


@dataclass(frozen=True)
class VoxelPattern:
    """The places are the voxels.

    Attributes:
        points: Of the whole tensor or ODF, so a turn of the fibres counts like a change of shape.
        measures: By name, the `effect` in scalars that give it a sign: FA and MD, or GFA.
        anisotropy: The samples' mean FA or GFA.
    """

    points: Association
    measures: dict[str, np.ndarray]
    anisotropy: np.ndarray


def voxel_pattern(read: Read, decisions: Decisions, shape: tuple[int, ...]) -> VoxelPattern:
    """For samples of the `shape` ``(X, Y, Z, 3, 3)`` or ``(X, Y, Z, directions)``.

    Tensors are compared by their logarithms, and ODFs by their chords. Zeros are no voxel.
    """
    are_tensors, size = len(shape) == 5, math.prod(shape)
    names = ("FA", "MD") if are_tensors else ("GFA",)

    def points(rows: np.ndarray) -> np.ndarray:
        x = read(rows)
        return _logarithms(x) if are_tensors else np.where(x.any(-1, keepdims=True), x, np.nan)

    def measures(rows: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # 0 / 0 marks the voxels that are left out
            return (_fa_and_md if are_tensors else _gfa)(read(rows))[..., None]

    scalars = decisions.associate(measures, size)
    effects = dict(zip(names, scalars.effect.swapaxes(0, 1), strict=True))
    return VoxelPattern(decisions.associate(points, size), effects, scalars.mean[0, ..., 0])


def _logarithms(tensors: np.ndarray) -> np.ndarray:
    size = tensors.trace(axis1=-2, axis2=-1)[..., None, None] / 3
    definite = tensors + np.where(size > 0, _FLOOR * size, 1) * np.eye(3)
    logs = np.where(size > 0, logm(torch.from_numpy(definite)).numpy(), np.nan)
    return logs.reshape(*logs.shape[:-2], 9)


def _fa_and_md(tensors: np.ndarray) -> np.ndarray:
    md = tensors.trace(axis1=-2, axis2=-1, dtype=float) / 3
    deviatoric = tensors - md[..., None, None] * np.eye(3)
    fa = np.sqrt(1.5 * np.square(deviatoric).sum((-2, -1)) / np.square(tensors).sum((-2, -1)))
    return np.stack([fa, np.where(md > 0, md, np.nan)], 1)


def _gfa(roots: np.ndarray) -> np.ndarray:
    odfs, n = np.square(roots), roots.shape[-1]
    evenness = odfs.sum(-1) ** 2 / (n * np.einsum("...d,...d->...", odfs, odfs))
    return np.sqrt(n / (n - 1) * (1 - evenness).clip(0))[:, None]
