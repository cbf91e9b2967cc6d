"""Small scans for tests, and DIPY's own answer for them."""

from pathlib import Path

import nibabel as nib
import numpy as np
from dipy.core.gradients import gradient_table
from dipy.data import get_fnames, get_sphere
from dipy.io import read_bvals_bvecs
from scipy.spatial.transform import Rotation

from manifoldnorm.data_prep.dmri.simulation import hcp_protocol

LAS = np.diag([-2.0, 2, 2, 1])
SPHERE = get_sphere(name="symmetric362")
UNIFORM = np.float32(362**-0.5)
PROTOCOL = hcp_protocol(np.random.default_rng(0))
ONE_SHELL = PROTOCOL[PROTOCOL.bvals < 1500]


def bundled(name):
    """The files of a scan that is inside DIPY's package."""
    return tuple(Path(path) for path in get_fnames(name=name))


def oblique_affine(seed):
    """A random one, of either hand."""
    axes = Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix()
    return nib.affines.from_matvec(axes * [(-1) ** seed, 2, 3])


def fibre_signal(gradients=PROTOCOL, shape=(4, 5, 6), seed=0):
    """A noisy fibre along a random direction in each voxel."""
    rng = np.random.default_rng(seed)
    fibres = rng.normal(size=(*shape, 3))
    fibres /= np.linalg.norm(fibres, axis=-1, keepdims=True)
    diffusivity = 0.3e-3 + 1.4e-3 * (fibres @ gradients.bvecs.T) ** 2
    signal = 1000 * np.exp(-gradients.bvals * diffusivity)
    return abs(signal + rng.normal(0, 10, signal.shape)).astype(np.float32)


def save_image(path, values, affine=LAS):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(values, affine), path)
    return path


def save_scan(folder, signal=None, gradients=PROTOCOL, affine=LAS, names=None):
    """Writes an image and its gradient files, and returns the three paths."""
    dwi, bvals, bvecs = (folder / name for name in names or ("data.nii.gz", "bvals", "bvecs"))
    save_image(dwi, fibre_signal(gradients) if signal is None else signal, affine)
    np.savetxt(bvals, gradients.bvals[None], "%g")
    np.savetxt(bvecs, gradients.bvecs.T, "%.17g")
    return dwi, bvals, bvecs


def load_in_ras(dwi, bvals, bvecs):
    """The signal and DIPY's table along the RAS axes, by nibabel's reorientation."""
    image = nib.load(dwi)
    turned = nib.as_closest_canonical(image)
    values, vectors = read_bvals_bvecs(str(bvals), str(bvecs))
    if np.linalg.det(image.affine) > 0:
        vectors = vectors * [-1, 1, 1]
    turn = (np.linalg.inv(turned.affine) @ image.affine)[:3, :3].round()
    return turned.get_fdata(), gradient_table(values, bvecs=np.nan_to_num(vectors) @ turn.T)


def root_density(odfs):
    odfs = odfs.clip(min=0)
    return np.sqrt(odfs / odfs.sum(axis=-1, keepdims=True))
