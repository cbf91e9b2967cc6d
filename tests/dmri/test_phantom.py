"""The simulated cohort."""

import nibabel as nib
import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt
from scipy.stats import rice

from manifoldnorm.data_prep import prepare
from manifoldnorm.data_prep.dmri import Location, tensor_volume
from manifoldnorm.data_prep.dmri.gradients import read_gradients
from manifoldnorm.data_prep.dmri.hcp import hcp
from manifoldnorm.data_prep.dmri.phantom import (
    POPULATION,
    phantom,
    spot_mask,
    write_phantom,
    write_scan,
)


def test_the_effect_is_fixed():
    assert (POPULATION.angles, POPULATION.angle_sd, POPULATION.snr) == ((60, 75), 4, 20)


@pytest.mark.parametrize(("label", "target"), [("Crossing", "auto"), ("Angle", "number")])
def test_the_cohort_is_what_its_files_give_as_an_hcp_folder(tmp_path, label, target):
    table = write_phantom(tmp_path / "scans", per_class=1, seed=3, size=3)
    from_files = prepare(hcp(table.parent, table, label=label, target=target, size=3), tmp_path)
    direct = prepare(phantom(per_class=1, seed=3, size=3, target=target), tmp_path)
    other = prepare(phantom(per_class=1, seed=4, size=3, target=target), tmp_path)
    assert direct.manifest.name == "phantom"
    assert direct.manifest.fingerprint == from_files.manifest.fingerprint
    assert direct.manifest.fingerprint != other.manifest.fingerprint


def test_a_scan_has_hcps_protocol_and_rician_noise(tmp_path):
    scan, _ = write_scan(tmp_path, index=0, seed=0, shape=(10, 10, 10))
    gradients = read_gradients(scan.bvals, scan.bvecs)
    assert list(gradients.shells()) == pytest.approx([1000, 2000, 3000], abs=10)
    assert (len(gradients.bvals), (~gradients.weighted).sum()) == (288, 18)
    signal, brain = nib.load(scan.dwi).get_fdata(), nib.load(scan.mask).get_fdata() > 0
    b0 = signal[brain][:, ~gradients.weighted]
    assert b0.mean() / b0.std() == pytest.approx(20, rel=0.05)
    assert signal[~brain].mean() / b0.std() == pytest.approx(rice.mean(0), rel=0.05)


@pytest.mark.parametrize("index", range(4))
def test_the_bundles_cross_at_the_subjects_angle(tmp_path, index):
    scan, angle = write_scan(tmp_path, index, seed=0, shape=(10, 10, 6))
    tensors = tensor_volume(scan.dwi, scan.bvals, scan.bvecs, size=(8, 8, 4))
    left, right = (np.linalg.eigh(tensors[x, 0].mean(axis=0))[1][:, 2] for x in (1, 6))
    assert np.degrees(np.arccos(abs(left @ right))) == pytest.approx(angle, abs=2)
    assert angle == pytest.approx(POPULATION.angles[index % 2], abs=12)


def test_the_spot_is_its_mask_and_lies_beyond_the_central_cube(tmp_path):
    table = write_phantom(tmp_path / "scans", per_class=1, spot=True)
    options = {"representation": "tensor", "region": table.with_name("spot.nii.gz")}
    from_files = prepare(hcp(table.parent, table, label="Crossing", **options), tmp_path)
    direct = prepare(phantom(per_class=1, spot=True, **options | {"region": "spot"}), tmp_path)
    assert direct.manifest.fingerprint == from_files.manifest.fingerprint
    location = Location.of(direct.manifest, "phantom00001")
    np.testing.assert_array_equal(location.to_scan(np.ones(location.size)), spot_mask())
    for tensors, part in zip(direct.read([0, 1]), direct.manifest.parts, strict=True):
        _, across, along = np.linalg.eigvalsh(tensors.mean(axis=(0, 1, 2, 3)))
        assert (along / across > 1.8) == (part.notes["angle"] < 65)

    around = prepare(phantom(per_class=1, spot=True, **options | {"region": "around"}), tmp_path)
    kept = Location.of(around.manifest, "phantom00001").to_scan(
        around.read([1])[0, 0, ..., 0, 0] > 0
    )
    np.testing.assert_array_equal(kept, distance_transform_edt(~spot_mask()) <= 2)

    central = prepare(hcp(table.parent, table, label="Crossing", size=8), tmp_path)
    assert not Location.of(central.manifest, "phantom00001").from_scan(spot_mask()).any()
