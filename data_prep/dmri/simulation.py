"""One simulated subject: two crossing fibre bundles, scanned with HCP's protocol."""

from pathlib import Path

import nibabel as nib
import numpy as np
from dipy.core.gradients import gradient_table
from dipy.sims.voxel import add_noise, all_tensor_evecs, single_tensor
from isal import igzip
from scipy.spatial.transform import Rotation

from manifoldnorm.files import atomic_file

from .gradients import Gradients
from .population import Population
from .settings import Scan

_SHELLS = (1000, 2000, 3000)
_DIRECTIONS_PER_SHELL = 90
_B0_EVERY = 16
_VOXEL_MM = 1.25


def hcp_protocol(rng: np.random.Generator) -> Gradients:
    """18 b0s at b = 5 among three interleaved shells of 90 directions, all a little jittered."""
    turn = np.arange(_DIRECTIONS_PER_SHELL) + 0.5
    height = turn / _DIRECTIONS_PER_SHELL
    azimuth = np.pi * (3 - 5**0.5) * turn  # a golden spiral covers the hemisphere evenly
    radius = np.sqrt(1 - height**2)
    spiral = np.stack([radius * np.cos(azimuth), radius * np.sin(azimuth), height], axis=1)
    shells = np.stack([np.roll(spiral, shift, axis=1) for shift in range(len(_SHELLS))], axis=1)
    count = len(_SHELLS) * _DIRECTIONS_PER_SHELL
    weighted = np.arange(count + count // (_B0_EVERY - 1)) % _B0_EVERY > 0
    bvals = np.full(len(weighted), 5.0)
    bvals[weighted] = np.tile(_SHELLS, _DIRECTIONS_PER_SHELL) + 5 * rng.integers(-2, 3, count)
    bvecs = np.tile([1.0, 0, 0], (len(weighted), 1))
    bvecs[weighted] = shells.reshape(-1, 3)
    return Gradients(bvals, _small_rotation(rng, 1).apply(bvecs).round(6))


def protocol_and_angle(
    label: int, population: Population, rng: np.random.Generator
) -> tuple[Gradients, float]:
    """A subject's first draws, which tell its crossing angle without simulating its scan."""
    return hcp_protocol(rng), rng.normal(population.angles[label], population.angle_sd)


def simulate(
    scan: Scan,
    shape: tuple[int, ...],
    label: int,
    population: Population,
    rng: np.random.Generator,
    spot: np.ndarray | None = None,
) -> float:
    """Writes a subject's files as HCP does: LAS, float32, with FSL-style gradient files.

    Args:
        scan: Where to write.
        shape: The image's size. The mask leaves out its outermost voxels.
        label: The subject's class.
        population: What the subject is drawn from.
        rng: Draws the subject and the noise.
        spot: A mask of the only voxels where fibres cross at the subject's angle. The bundles
            then cross at another, which is drawn without regard to the class.

    Returns:
        The crossing angle in degrees.
    """
    gradients, angle = protocol_and_angle(label, population, rng)
    table = gradient_table(gradients.bvals, bvecs=gradients.bvecs)
    axial, radial, tissue, brightness = (
        mean * np.exp(spread * rng.normal())
        for mean, spread in (
            population.axial,
            population.radial,
            population.tissue,
            population.brightness,
        )
    )
    pose, angles = _small_rotation(rng, population.pose_sd), [angle]
    if spot is not None:
        angles.append(rng.normal(rng.choice(population.angles), population.angle_sd))
    fibres = pose.apply(np.concatenate([_crossing(angle) for angle in angles]))
    compartments = [
        *(([axial, radial, radial], all_tensor_evecs(fibre)) for fibre in fibres),
        ([tissue] * 3, np.eye(3)),
    ]
    signals = np.stack(
        [
            single_tensor(table, brightness, evals=1e-3 * np.array(values), evecs=vectors)
            for values, vectors in compartments
        ]
    )
    # The bundles' outlines are the same in everyone, so they say nothing about the class.
    fractions = _fractions(shape, float(np.mean(population.angles)))[:, :, None]
    if spot is not None:
        around = np.pad(fractions, [(0, 0)] * 3 + [(2, 0)])
        fractions = np.where(spot[..., None], [0.5, 0.5, 0, 0, 0], around)
    mask = np.pad(np.ones([length - 2 for length in shape], np.float32), 1)
    image = np.empty((*shape, len(gradients.bvals)), np.float32, order="F")
    for volume, signal in enumerate(signals.T):
        clean = (fractions @ signal) * mask
        image[..., volume] = add_noise(clean, population.snr, brightness, rng=rng)

    scan.dwi.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(scan.bvals, gradients.bvals[None], "%d")
    np.savetxt(scan.bvecs, gradients.bvecs.T, "%.6f")
    save_image(scan.dwi, image)
    if scan.mask:
        save_image(scan.mask, mask)
    return angle


def save_image(path: Path, values: np.ndarray) -> None:
    """Writes a ``.nii.gz`` on the grid of the simulated scans."""
    nifti = nib.Nifti1Image(values, np.diag([-_VOXEL_MM, _VOXEL_MM, _VOXEL_MM, 1]))
    with atomic_file(path) as file:
        file.write(igzip.compress(nifti.to_bytes(), compresslevel=1, mtime=0))


def _crossing(angle: float) -> np.ndarray:
    """Two axial unit vectors, `angle` degrees apart, either side of the anterior axis."""
    half = np.radians(angle / 2)
    return np.array([[side * np.sin(half), np.cos(half), 0] for side in (-1, 1)])


def _fractions(shape: tuple[int, ...], angle: float) -> np.ndarray:
    """The share of each bundle and of tissue in the voxels of an axial slice: ``(X, Y, 3)``."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, length) for length in shape[:2]), indexing="ij")
    distances = np.stack([abs(x * dy - y * dx) for dx, dy, _ in _crossing(angle)], axis=-1)
    bundles = np.clip((0.4 - distances) / 0.15, 0, 1)
    bundles /= np.maximum(bundles.sum(axis=-1, keepdims=True), 1)
    return np.concatenate([bundles, 1 - bundles.sum(axis=-1, keepdims=True)], axis=-1)


def _small_rotation(rng: np.random.Generator, degrees: float) -> Rotation:
    return Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True)
