"""Regions, and the way back from a sample to its scan."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest
from dmri.scans import LAS, ONE_SHELL, fibre_signal, oblique_affine, save_image, save_scan

from manifoldnorm.data_prep import odf_volume, prepare
from manifoldnorm.data_prep.dmri import Location, Preprocessing, Scan, preprocess, tensor_volume
from manifoldnorm.data_prep.dmri.bids import bids
from manifoldnorm.data_prep.dmri.hcp import hcp
from manifoldnorm.data_prep.dmri.layouts import file_of, files_by_subject
from manifoldnorm.data_prep.dmri.single import prepared_alike, read_scan
from manifoldnorm.errors import UserError

SUBJECTS = ("100206", "100307", "100408", "100610")
ATLAS = np.zeros((4, 5, 6), np.int16)
ATLAS[0, :2, 3:], ATLAS[1, 2, 5], ATLAS[3, 4, 0] = 7, 8, 9
CORNER = np.uint8(np.isin(ATLAS, [7, 8]))


def recipe(root, **options):
    return hcp(root, root / "table.csv", **{"representation": "tensor"} | options)


@pytest.mark.parametrize("volume", [odf_volume, tensor_volume])
def test_a_region_is_kept_whole_and_nothing_else_is_read(tmp_path, volume):
    signal = fibre_signal()
    whole = volume(*save_scan(tmp_path, signal), size=None)
    whole[CORNER[::-1] == 0] = 0
    signal[CORNER == 0] = np.nan
    files = save_scan(tmp_path, signal)
    mask, atlas = save_image(tmp_path / "m.nii", CORNER), save_image(tmp_path / "a.nii", ATLAS)
    for field in (volume(*files, region=mask), volume(*files, region=atlas, region_labels=[8, 7])):
        np.testing.assert_allclose(field, whole[2:, :3, 3:], atol=1e-6)
    wide = volume(*files, region=mask, size=(8, 5, 3))
    np.testing.assert_array_equal(wide[3:5, 1:4], field)
    assert np.count_nonzero(wide) == np.count_nonzero(field)


def test_voxels_without_brain_or_signal_are_left_out_with_a_warning(tmp_path):
    signal, brain = fibre_signal(), np.uint8(ATLAS != 8)
    signal[0, 0, 3] = 0
    files, mask = save_scan(tmp_path, signal), save_image(tmp_path / "brain.nii", brain)
    with pytest.warns(UserWarning) as told:
        field = tensor_volume(*files, mask=mask, region=save_image(tmp_path / "m.nii", CORNER))
    assert field.any(axis=(3, 4)).sum() == 5
    assert "1 of the region's 7 voxels are outside the brain mask" in str(told[0].message)
    assert "1 of 6 voxels have no usable signal and were left out" in str(told[1].message)


@pytest.mark.parametrize(
    ("values", "affine", "options", "message"),
    [
        (CORNER[1:], LAS, {}, r"another grid than data.nii.gz \(3 × 5 × 6 .*resample"),
        (CORNER, LAS + np.eye(4, k=3), {}, "their affines differ"),
        (0 * CORNER, LAS, {}, "the region is empty"),
        (ATLAS, LAS, {}, r"several values \(7, 8, 9\); choose among them with region_labels"),
        (ATLAS / 10, LAS, {}, "threshold it"),
        (ATLAS, LAS, {"region_labels": [7, 17]}, "no voxel has the label 17; it has 7, 8, 9"),
        (CORNER, LAS, {"size": 2}, "needs 2 × 3 × 3 voxels and a sample has 2 × 2 × 2"),
    ],
)
def test_a_bad_region_is_refused_by_name(tmp_path, values, affine, options, message):
    region = save_image(tmp_path / "region.nii", values, affine)
    with pytest.raises(UserError, match=f"region.nii: .*{message}"):
        tensor_volume(*save_scan(tmp_path), region=region, **options)


def test_a_star_beside_the_id_never_reaches_another_subjects_file(tmp_path):
    for name in ("cc_10_mask.nii", "cc_21_mask.nii"):
        (tmp_path / name).touch()
    pattern = str(tmp_path / "*{subject}*.nii")
    with pytest.raises(UserError, match="matches no file"):
        file_of(pattern, "1")
    (own := tmp_path / "cc_1_mask.nii").touch()
    assert file_of(pattern, "1") == own
    assert sorted(files_by_subject(tmp_path, "*{subject}_mask.nii")) == ["1", "10", "21"]


@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("with_region", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_sample_goes_back_where_it_came_from(tmp_path, seed, with_region, stride):
    """Each voxel has its own diffusivity, which tells it wherever it is put."""
    own = np.random.default_rng(seed).permutation(np.linspace(0.5, 2, 504)).reshape(7, 8, 9)
    signal = np.exp(-own[..., None] * ONE_SHELL.bvals * ONE_SHELL.weighted / 1000)
    affine = oblique_affine(seed)
    region = np.zeros(own.shape, np.uint8)
    region[:4, 3:, 2:8] = 1
    path = save_image(tmp_path / "region.nii", region, affine) if with_region else None
    scan = Scan(*save_scan(tmp_path, signal, ONE_SHELL, affine), region=path)
    size = 7 if with_region else (2, 3, 2)
    field, notes = preprocess(
        scan, Preprocessing(representation="tensor", size=size, stride=stride)
    )
    location, sample = Location(**notes["location"]), field[..., 0, 0]
    kept = sample > 0
    np.testing.assert_allclose(location.from_scan(own)[kept], sample[kept], atol=1e-4)

    nib.save(location.image(sample), tmp_path / "map.nii")
    image = nib.load(tmp_path / "map.nii")
    np.testing.assert_allclose(image.affine, affine, atol=1e-5)
    assert nib.aff2axcodes(location.sample_affine) == tuple("RAS")
    to_scan = np.linalg.inv(affine) @ location.sample_affine
    voxels = tuple(nib.affines.apply_affine(to_scan, np.argwhere(kept)).round().astype(int).T)
    np.testing.assert_allclose(
        [image.get_fdata()[voxels], own[voxels]], [sample[kept]] * 2, atol=1e-4
    )
    if with_region:
        assert (image.get_fdata()[region > 0] > 0).all()
        assert stride > 1 or np.count_nonzero(image.dataobj) == region.sum()


def test_an_earlier_set_gets_its_locations_without_being_fitted_again(hcp_root, tmp_path):
    data = prepare(recipe(hcp_root, size=3), tmp_path / "data")
    for path in (data.folder / "manifest.json", *data.folder.glob("parts/*.json")):
        path.write_text(path.read_text().replace('"location"', '"other"'))
    earlier = type(data)(data.folder)
    with pytest.raises(UserError, match="run `mnorm prepare-data` again"):
        Location.of(earlier.manifest, "100307")
    times = [path.stat().st_mtime_ns for path in data.folder.glob("parts/*.npy")]
    again = prepare(recipe(hcp_root, size=3), tmp_path / "data")
    assert Location.of(again.manifest, "100307") == Location.of(data.manifest, "100307")
    assert times == [path.stat().st_mtime_ns for path in data.folder.glob("parts/*.npy")]


def test_a_shared_region_is_known_by_its_voxels(hcp_root, tmp_path):
    path = save_image(tmp_path / "region.nii.gz", CORNER)
    data = prepare(recipe(hcp_root, region=path), tmp_path / "data")
    stored, subject = data.manifest.settings["preprocessing"], hcp_root / "100307"
    assert data.shape == (4, 1, 2, 3, 3, 3, 3)
    np.testing.assert_array_equal(read_scan(subject, stored), data.read([1])[0, 0])

    moved = path.rename(tmp_path / "moved.nii.gz")
    assert prepared_alike(stored, prepare(recipe(hcp_root, region=moved), tmp_path).manifest)
    with pytest.raises(UserError, match=r"No such file.*--region"):
        read_scan(subject, stored)
    save_image(path, CORNER[::-1])
    with pytest.raises(UserError, match="has changed since training"):
        read_scan(subject, stored)
    np.testing.assert_array_equal(read_scan(subject, stored, region=moved), data.read([1])[0, 0])
    other = prepare(recipe(hcp_root, region=path), tmp_path / "data")
    assert not prepared_alike(stored, other.manifest)
    assert other.manifest.fingerprint != data.manifest.fingerprint


def test_each_subject_may_have_its_own_region(hcp_root, tmp_path):
    for k, subject in enumerate(SUBJECTS):
        save_image(tmp_path / f"{subject}_aseg.nii.gz", np.roll(ATLAS, -k, axis=2))
    options = {"region": str(tmp_path / "{subject}_*.nii.gz"), "region_labels": [7, 8]}
    save_image(tmp_path / "100408_aseg.nii.gz", np.tile(ATLAS, (2, 2, 2)))
    with pytest.raises(UserError, match=r"100408: .*100408_aseg.* another grid.*\n.*3 are kept"):
        prepare(recipe(hcp_root, **options), tmp_path / "data")
    kept = {path.stem for path in tmp_path.glob("data/*/parts/*.npy")}
    save_image(tmp_path / "100408_aseg.nii.gz", np.roll(ATLAS, -2, axis=2))
    data = prepare(recipe(hcp_root, **options), tmp_path / "data")
    assert kept < {part.key for part in data.manifest.parts}
    for k, subject in enumerate(SUBJECTS):
        inside = Location.of(data.manifest, subject).to_scan(data.read([k])[0, 0].any(axis=(3, 4)))
        np.testing.assert_array_equal(inside, np.roll(CORNER, -k, axis=2))

    stored = data.manifest.settings["preprocessing"]
    with pytest.raises(UserError, match=r"its own region .*give --region"):
        read_scan(hcp_root / "100307", stored)
    new = read_scan(hcp_root / "100307", stored, region=tmp_path / "100307_aseg.nii.gz")
    np.testing.assert_array_equal(new, data.read([1])[0, 0])
    with pytest.raises(UserError, match=r"no subject has a usable region; 100206: .*No such file"):
        recipe(hcp_root, region="{subject}.nii")


@pytest.fixture(params=["ACPC", "T1w"])
def qsiprep(request, tmp_path):
    """The output folder of a recent QSIPrep or an earlier one, inside its raw data set."""
    out = tmp_path / "study/derivatives/out"
    root, space = out if request.param == "ACPC" else out / "qsiprep", f"space-{request.param}"
    lps = np.diag([-2.0, -2, 2, 1])
    for k in range(4):
        stem = f"sub-0{k}/ses-1/dwi/sub-0{k}_ses-1_acq-x_{space}_"
        names = [f"{stem}desc-preproc_dwi.{end}" for end in ("nii.gz", "bval", "bvec")]
        dwi, bvals, _ = save_scan(root, fibre_signal(ONE_SHELL, seed=k), ONE_SHELL, lps, names)
        np.savetxt(bvals.with_suffix(".b"), np.c_[ONE_SHELL.bvecs * [-1, -1, 1], ONE_SHELL.bvals])
        save_image(root / f"{stem}desc-brain_mask.nii.gz", np.uint8(7 + k != ATLAS), lps)
        for other in ("dwiref", "model-3dSHORE_stat-cnr_dwimap", "b0series"):
            shutil.copy(dwi, root / f"{stem}{other}.nii.gz")
        for other in ("desc-preproc_dwi.b_table.txt", "desc-preproc_dwi.json"):
            (root / f"{stem}{other}").write_text("{}")
        anatomical = root / f"sub-0{k}/anat/sub-0{k}_{space}_desc-brain_mask.nii.gz"
        save_image(anatomical, np.ones((8, 10, 12), np.uint8))
        (root / f"sub-0{k}.html").write_text("")
    made = {"GeneratedBy": [{"Name": "qsiprep"}]}
    (root / "dataset_description.json").write_text(json.dumps(made))
    rows = "".join(f"sub-0{k}\t{20.5 + 7 * k}\n" for k in range(4))
    (tmp_path / "study/participants.tsv").write_text(f"participant_id\tage\n{rows}")
    return out


def test_a_qsiprep_tree_is_read_as_it_is(qsiprep, tmp_path):
    options = {"label": "age", "target": "number", "representation": "tensor"}
    data = prepare(bids(qsiprep, region="brain", **options), tmp_path / "data")
    assert data.labels.tolist() == [20.5, 27.5, 34.5, 41.5]
    assert [part.notes["brain_voxels"] for part in data.manifest.parts] == [114, 119, 119, 120]
    (dwi,) = qsiprep.rglob("sub-03*_dwi.nii.gz")
    table = dwi.with_name(dwi.name.replace(".nii.gz", ".b"))
    expected = tensor_volume(dwi, table, table, size=None)[::-1, ::-1]
    found = Location.of(data.manifest, "sub-03").to_scan(data.read([3])[0, 0])
    np.testing.assert_allclose(found, expected, atol=1e-6)
    new = read_scan(dwi, data.manifest.settings["preprocessing"], bvecs=table)
    np.testing.assert_allclose(new, data.read([3])[0, 0], atol=1e-6)

    anatomical = f"{dwi.parents[3]}/sub-{{subject}}/anat/*_mask.nii.gz"
    with pytest.raises(UserError, match=r"sub-00: .*anat/sub-00_.* on another grid than sub-00_"):
        bids(qsiprep, region=anatomical, **options)
    (tmp_path / "study/participants.tsv").unlink()
    with pytest.raises(UserError, match=r"no participants\.tsv; name the subject table"):
        bids(qsiprep, **options)
