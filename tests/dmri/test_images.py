"""Orientations, regions, masks, empty voxels and damaged files."""

import gzip
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from dmri.scans import (
    LAS,
    ONE_SHELL,
    PROTOCOL,
    SPHERE,
    UNIFORM,
    fibre_signal,
    save_image,
    save_scan,
)

from manifoldnorm.data_prep import odf_volume
from manifoldnorm.data_prep.dmri import tensor_volume
from manifoldnorm.data_prep.dmri.gradients import Gradients
from manifoldnorm.errors import UserError

ORIENTATIONS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


def stored_as(folder, signal, gradients, axes, signs):
    """Saves a RAS head so that stored axis i runs along `signs[i]` times RAS axis `axes[i]`."""
    turn = np.eye(3)[list(axes)] * np.array(signs)[:, None]
    stored = signal.transpose(*axes, 3)[:: signs[0], :: signs[1], :: signs[2]]
    corner = (np.array(signal.shape[:3]) - 1) * (turn.sum(axis=0) < 0)
    bvecs = gradients.bvecs @ turn.T * [-np.linalg.det(turn), 1, 1]  # FSL's convention
    affine = nib.affines.from_matvec(turn.T, corner)
    return save_scan(folder, stored, Gradients(gradients.bvals, bvecs), affine)


def test_a_head_gives_one_volume_in_all_48_orientations(tmp_path):
    signal = fibre_signal(ONE_SHELL)
    first, *others = (
        odf_volume(*stored_as(tmp_path, signal, ONE_SHELL, *orientation), size=3)
        for orientation in ORIENTATIONS
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize(
    "orientation",
    [((0, 1, 2), (1, 1, 1)), ((0, 1, 2), (-1, 1, 1)), ((1, 2, 0), (-1, 1, -1))],
    ids=["RAS", "LAS", "PSL"],
)
def test_directions_follow_the_ras_axes(tmp_path, orientation):
    fibre = np.array([2, 3, -6]) / 7
    signal = np.exp(-PROTOCOL.bvals * (0.3e-3 + 1.4e-3 * (PROTOCOL.bvecs @ fibre) ** 2))
    files = stored_as(tmp_path, signal.reshape(1, 1, 1, -1), PROTOCOL, *orientation)
    assert abs(SPHERE.vertices[odf_volume(*files, size=1).argmax()] @ fibre) > 0.99
    expected = 0.3 * np.eye(3) + 1.4 * np.outer(fibre, fibre)
    np.testing.assert_allclose(tensor_volume(*files, size=1)[0, 0, 0], expected, atol=0.02)


@pytest.mark.parametrize(
    ("size", "stride", "window"),
    [
        (2, 1, np.s_[1:3, 1:3, 2:4]),
        (2, 3, np.s_[0:4:3, 0:4:3, 1:5:3]),
        ((4, 1, 2), 1, np.s_[:, 2:3, 2:4]),
        (None, 2, np.s_[::2, ::2, ::2]),
    ],
)
def test_the_region_is_central(tmp_path, size, stride, window):
    files = save_scan(tmp_path)
    region = odf_volume(*files, size=size, stride=stride)
    np.testing.assert_allclose(region, odf_volume(*files, size=None)[window], atol=1e-7)


def test_a_region_larger_than_the_image_is_refused(tmp_path):
    with pytest.raises(UserError, match="spans 32 × 32 × 32 voxels and the image has 4 × 5 × 6"):
        odf_volume(*save_scan(tmp_path))


@pytest.mark.parametrize("name", ["scaled.nii", "scaled.nii.gz"])
@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_scaled_big_endian_integers_are_read_as_nibabel_reads_them(tmp_path, kind, name):
    plain, *table = save_scan(tmp_path)
    header = kind.header_class(endianness=">")
    nib.save(kind(fibre_signal(), LAS, header, dtype=">i2"), tmp_path / name)
    save_image(plain, nib.load(tmp_path / name).get_fdata())
    field = odf_volume(tmp_path / name, *table, size=4)
    np.testing.assert_allclose(field, odf_volume(plain, *table, size=4), atol=1e-6)


@pytest.mark.parametrize("gradients", [PROTOCOL, ONE_SHELL], ids=["SHORE", "CSA"])
@pytest.mark.parametrize(("volume", "origin"), [(odf_volume, UNIFORM), (tensor_volume, np.eye(3))])
def test_voxels_without_a_signal_get_the_origin_and_a_count(tmp_path, gradients, volume, origin):
    signal = fibre_signal(gradients)
    clean = volume(*save_scan(tmp_path, signal, gradients), size=None)
    row = signal[-1, 0]  # the first along R
    row[0] = 0
    row[1, 1] = np.nan
    row[2, 1] = np.inf
    row[3, ~gradients.weighted] = 0
    row[4] *= -1
    row[5, 1] = -3  # one negative sample leaves a voxel usable
    with pytest.warns(UserWarning, match="5 of 120 voxels have no usable signal"):
        field = volume(*save_scan(tmp_path, signal, gradients), size=None)
    assert (field[0, 0, :5] == origin).all()
    assert (field[0, 0, 5] != origin).any()
    np.testing.assert_allclose(field[1:], clean[1:], atol=1e-5)


def test_an_image_of_zeros_is_refused(tmp_path):
    with pytest.raises(UserError, match="no voxel of the region has a usable signal"):
        odf_volume(*save_scan(tmp_path, 0 * fibre_signal()), size=4)


@pytest.mark.parametrize("form", ["bytes", "floats", "four axes", "RAS"])
def test_masks_are_accepted_in_any_form(tmp_path, form):
    files = save_scan(tmp_path)
    mask = (np.random.default_rng(0).random((4, 5, 6)) < 0.5).astype(np.uint8)
    stored = {"floats": np.where(mask, 1.0, np.nan), "four axes": mask[..., None]}.get(form, mask)
    path = save_image(tmp_path / "mask.nii.gz", stored)
    if form == "RAS":
        nib.save(nib.as_closest_canonical(nib.load(path)), path)
    expected = np.where(mask[::-1, ..., None], odf_volume(*files, size=None), UNIFORM)
    np.testing.assert_allclose(odf_volume(*files, mask=path, size=None), expected, atol=1e-7)


@pytest.mark.parametrize(("stride", "kept"), [(1, 2 * 2 * 2), (2, 3 * 5 * 5)])
def test_a_mask_beyond_the_region_is_counted(tmp_path, stride, kept):
    mask = np.ones((4, 5, 6), np.uint8)
    mask[0] = 0
    path = save_image(tmp_path / "mask.nii.gz", mask)
    with pytest.warns(UserWarning, match=f"holds {kept} of the mask's 90 voxels"):
        odf_volume(*save_scan(tmp_path), mask=path, size=2, stride=stride)


@pytest.mark.parametrize("volume", [odf_volume, tensor_volume])
def test_trace_volumes_are_left_out(tmp_path, volume):
    signal = fibre_signal()
    clean = volume(*save_scan(tmp_path, signal), size=3)
    shells = PROTOCOL.shells()
    traces = np.stack([signal[..., shell].mean(-1) for shell in shells.values()], -1)
    table = Gradients(np.r_[PROTOCOL.bvals, list(shells)], np.r_[PROTOCOL.bvecs, np.zeros((3, 3))])
    files = save_scan(tmp_path, np.concatenate([signal, traces], -1), table)
    with pytest.warns(UserWarning, match="left out volume 288, 289, 290 .*trace"):
        np.testing.assert_allclose(volume(*files, size=3), clean, atol=1e-6)


@pytest.mark.parametrize(
    ("mask", "affine", "message"),
    [
        (np.zeros((4, 5, 6)), LAS, "the mask is empty"),
        (np.ones((4, 5, 7)), LAS, "on another grid .*4 × 5 × 7"),
        (np.ones((4, 5, 6)), np.diag([-1.0, 1, 1, 1]), "on another grid .*affines"),
        (np.ones((4, 5, 6, 2)), LAS, "a mask has one volume"),
    ],
)
def test_unusable_masks_are_refused(tmp_path, mask, affine, message):
    path = save_image(tmp_path / "mask.nii.gz", mask, affine)
    with pytest.raises(UserError, match=f"mask.nii.gz: {message}"):
        odf_volume(*save_scan(tmp_path), mask=path, size=4)


def test_a_table_of_another_length_is_refused_with_both_counts(tmp_path):
    with pytest.raises(UserError, match=r"data.nii.gz: 191 volumes, but bvals has 288"):
        odf_volume(*save_scan(tmp_path, fibre_signal()[..., :191]), size=4)


DAMAGE = {
    "empty": lambda raw: b"",
    "web page": lambda raw: b"<html>Please log in</html>" * 40,
    "cut in the header": lambda raw: raw[:60],
    "cut in half": lambda raw: raw[: len(raw) // 2],
    "cut in the trailer": lambda raw: raw[:-3],
    "flipped bit": lambda raw: raw[:50000] + bytes([raw[50000] ^ 1]) + raw[50001:],
    "wrong checksum": lambda raw: raw[:-8] + bytes(4) + raw[-4:],
    "cut before compression": lambda raw: gzip.compress(gzip.decompress(raw)[:-100]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_image_is_refused(tmp_path, damage):
    dwi, *table = save_scan(tmp_path)
    dwi.write_bytes(DAMAGE[damage](dwi.read_bytes()))
    with pytest.raises(UserError, match=r"data.nii.gz: truncated or corrupt"):
        odf_volume(dwi, *table, size=2)


def test_a_header_that_claims_a_huge_image_is_refused(tmp_path):
    dwi, *table = save_scan(tmp_path)
    header = nib.load(dwi).header
    header.set_data_shape((30000, 30000, 30000, 288))
    dwi.write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    with pytest.raises(UserError, match="above the limit"):
        odf_volume(dwi, *table)
