"""ODFs and tensors against DIPY's own fits."""

import numpy as np
import pytest
from dipy.data import default_sphere
from dipy.reconst.dti import TensorModel
from dipy.reconst.shm import CsaOdfModel
from dipy.reconst.shore import ShoreModel
from dmri.scans import (
    ONE_SHELL,
    PROTOCOL,
    SPHERE,
    UNIFORM,
    bundled,
    fibre_signal,
    load_in_ras,
    root_density,
    save_scan,
)

from manifoldnorm.data_prep import odf_volume
from manifoldnorm.data_prep.dmri import Preprocessing, Scan, preprocess, tensor_volume
from manifoldnorm.data_prep.dmri.gradients import Gradients
from manifoldnorm.errors import UserError

REAL_SCANS = [("small_101D", "SHORE", 6), ("small_64D", "CSA", 8), ("small_25", "CSA", 4)]


@pytest.fixture(params=[*REAL_SCANS, ("siemens", "CSA", 4)], ids=lambda scan: scan[0])
def real_scan(request):
    name, model, order = request.param
    if name == "siemens":
        stem = request.getfixturevalue("real_data") / "dmri_siemens_sagittal/4_DWI_SagAPmosaic"
        files = tuple(stem.with_suffix(suffix) for suffix in (".nii.gz", ".bval", ".bvec"))
        size, window = 32, np.s_[8:40, 25:57, 25:57]
    else:
        files, size, window = bundled(name), None, ...
    field, notes = preprocess(Scan(*files), Preprocessing(size=size))
    assert (notes["model"], notes["order"]) == (model, order)
    signal, table = load_in_ras(*files)
    return field, signal[window], table, notes


def test_odfs_of_real_scans_equal_dipys(real_scan):
    field, signal, table, notes = real_scan
    order = notes["order"]
    shore = notes["model"] == "SHORE"
    model = ShoreModel(table, radial_order=order) if shore else CsaOdfModel(table, order)
    usable = signal[..., table.b0s_mask].mean(axis=-1) > 0
    assert notes["unusable_voxels"] == (~usable).sum()
    assert field.dtype == np.float32
    assert abs(field - root_density(model.fit(signal).odf(SPHERE)))[usable].max() < 1e-5
    assert abs(np.linalg.norm(field, axis=-1) - 1).max() < 1e-6


def test_odfs_of_real_scans_peak_along_the_tensor_in_white_matter(real_scan):
    field, signal, table, _ = real_scan
    b0 = signal[..., table.b0s_mask].mean(axis=-1)
    tensors = TensorModel(table).fit(signal)
    white = (tensors.fa > 0.5) & (tensors.fa < 0.95) & (b0 > np.median(b0) / 2)
    peaks = SPHERE.vertices[field[white].argmax(axis=-1)]
    cosines = abs((peaks * tensors.evecs[white][..., 0]).sum(axis=-1))
    assert white.sum() > 30
    assert np.degrees(np.arccos(np.median(cosines))) < 15  # the directions are 11° apart


@pytest.mark.parametrize("order", [4, 6, 8])
def test_shore_equals_dipys_on_the_hemisphere_and_a_short_scan(tmp_path, order):
    files = save_scan(tmp_path, gradients=PROTOCOL[np.arange(191)])
    signal, table = load_in_ras(*files)
    expected = ShoreModel(table, radial_order=order).fit(signal).odf(default_sphere)
    field = odf_volume(*files, size=None, order=order, sphere="hemisphere")
    assert abs(field - root_density(expected)).max() < 1e-5


@pytest.mark.parametrize("settings", [{}, {"shell": 2000}])
def test_an_isotropic_voxel_is_close_to_uniform(tmp_path, settings):
    signal = np.exp(-0.8e-3 * PROTOCOL.bvals).reshape(1, 1, 1, -1)
    point = odf_volume(*save_scan(tmp_path, signal), size=1, **settings)
    assert np.linalg.norm(point - UNIFORM) < 0.01


def test_a_chosen_shell_is_fitted_alone(tmp_path):
    signal = fibre_signal()
    whole = save_scan(tmp_path / "whole", signal)
    alone = save_scan(tmp_path / "alone", signal[..., PROTOCOL.bvals < 1500], ONE_SHELL)
    field = odf_volume(*whole, size=4, model="csa", shell=1000)
    np.testing.assert_allclose(field, odf_volume(*alone, size=4), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "csa"}, r"bvals: CSA needs one shell, and there are 3 \(b = "),
        ({"shell": 1500}, "bvals: no shell at b = 1500"),
        ({"order": 5}, "order=5"),
        ({"stride": 0}, "stride=0"),
        ({"size": 0}, "^size=0"),
    ],
)
def test_impossible_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        odf_volume(*save_scan(tmp_path), **{"size": 4} | settings)


def test_too_few_directions_lower_the_order_aloud():
    with pytest.warns(UserWarning, match="order 8, so order 4 was used"):
        odf_volume(*bundled("small_25"), size=2)
    with pytest.raises(UserError, match=r"at least 45 independent directions .* there are 25"):
        odf_volume(*bundled("small_25"), size=2, order=8)


def test_repeats_are_not_more_directions(tmp_path):
    twelve = ONE_SHELL[np.r_[0, np.flatnonzero(ONE_SHELL.weighted)[3::7][:12]]]
    repeated = Gradients(
        np.tile(twelve.bvals, 4), np.r_[twelve.bvecs, -twelve.bvecs][np.r_[:26, :26]]
    )
    with pytest.raises(UserError, match=r"at least 15 independent directions .* there are 12"):
        odf_volume(*save_scan(tmp_path, gradients=repeated), size=4)


def test_six_directions_give_tensors_but_no_odfs(real_data):
    names = ("dmri.nii.gz", "bvals.txt", "bvecs.txt")
    files = [real_data / "dmri_sct_spinal" / name for name in names]
    with pytest.raises(UserError, match="at least 15 independent directions"):
        odf_volume(*files, size=4)
    assert np.linalg.eigvalsh(tensor_volume(*files, size=(8, 8, 5))).min() > 0


@pytest.mark.parametrize("name", ["small_64D", "small_25"])
def test_tensors_equal_dipys(name):
    signal, table = load_in_ras(*bundled(name))
    expected = TensorModel(table).fit(signal)
    tensors = tensor_volume(*bundled(name), size=None)
    unclipped = expected.evals[..., 2] > 1e-5
    assert unclipped.mean() > 0.9
    assert abs(tensors - 1000 * expected.quadratic_form)[unclipped].max() < 1e-5


def test_tensors_of_several_shells_use_the_lowest(tmp_path):
    _, notes = preprocess(
        Scan(*save_scan(tmp_path)), Preprocessing(representation="tensor", size=4)
    )
    assert (notes["shells"], notes["volumes"]) == ([1000], 108)


@pytest.mark.filterwarnings("ignore:.*no usable signal")
@pytest.mark.parametrize("spread", [0.1, 3, 15])
def test_any_signal_gives_points_on_the_manifold(tmp_path, spread):
    rng = np.random.default_rng(0)
    signal = np.exp(rng.normal(0, spread, (6, 6, 6, 288)))
    signal *= rng.choice([-1, 0, 1], signal.shape, p=[0.1, 0.2, 0.7])
    files = save_scan(tmp_path, signal.astype(np.float32))
    tensors = tensor_volume(*files, size=6)
    np.testing.assert_array_equal(tensors, tensors.mT)
    assert np.linalg.eigvalsh(tensors).min() > 0.009
    for shell in (None, 1000):
        field = odf_volume(*files, size=6, shell=shell)
        assert field.min() >= 0
        assert abs(np.linalg.norm(field, axis=-1) - 1).max() < 1e-6


def test_directions_in_one_plane_give_no_tensor(tmp_path):
    angles = np.linspace(0, 3, 31)
    flat = Gradients(1000.0 * (angles > 0), np.c_[np.cos(angles), np.sin(angles), 0 * angles])
    with pytest.raises(UserError, match="needs 6 independent directions, and there are 3"):
        tensor_volume(*save_scan(tmp_path, gradients=flat), size=4)
