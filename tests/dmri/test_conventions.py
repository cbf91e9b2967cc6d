"""One fibre, whichever axes its scan's vectors are written along."""

import json
import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
from dmri.scans import LAS, ONE_SHELL, oblique_affine, save_scan

from manifoldnorm.data_prep import prepare
from manifoldnorm.data_prep.dmri import Preprocessing, tensor_volume
from manifoldnorm.data_prep.dmri.bids import bids
from manifoldnorm.data_prep.dmri.gradients import Gradients
from manifoldnorm.data_prep.dmri.single import prepared_alike, read_scan
from manifoldnorm.errors import UserError

FIBRE = np.array([2, 3, -6]) / 7
MIRRORED = FIBRE * [-1, 1, 1]
LPS = np.diag([-2.0, -2, 2, 1])
QSIPREP = "sub-1/dwi/sub-1_space-ACPC_desc-preproc_dwi"
TENSORS = {"representation": "tensor", "size": 1}


def save(root, convention, affine=LPS, stem="sub-1/dwi/sub-1_dwi", table=False):
    """`FIBRE`, scanned along `ONE_SHELL`'s vectors in the world."""
    world, bvals = ONE_SHELL.bvecs, ONE_SHELL.bvals
    signal = 1000 * np.exp(-bvals * (0.3e-3 + 1.4e-3 * (world @ FIBRE) ** 2))
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    mirror = [-np.sign(np.linalg.det(axes)), 1, 1]
    vectors = {"world": world, "image": world @ axes, "fsl": world @ axes * mirror}[convention]
    names = [f"{stem}.{suffix}" for suffix in ("nii.gz", "bval", "bvec")]
    files = save_scan(root, np.tile(signal, (2, 2, 2, 1)), Gradients(bvals, vectors), affine, names)
    if table:
        np.savetxt(root / f"{stem}.b", np.c_[world, bvals], "%.8f", header="command_history: x y z")
    (root / "participants.tsv").write_text("participant_id\tsex\nsub-1\tf\n")
    return files


def assert_along(tensor, fibre):
    expected = 0.3 * np.eye(3) + 1.4 * np.outer(fibre, fibre)
    np.testing.assert_allclose(tensor.reshape(3, 3), expected, atol=0.02)


def oblique(seed):
    """A random affine of either hand, and `FIBRE` along its closest RAS axes."""
    affine = oblique_affine(seed)
    turned = nib.as_closest_canonical(nib.Nifti1Image(np.ones((2, 2, 2)), affine)).affine[:3, :3]
    return affine, FIBRE @ (turned / np.linalg.norm(turned, axis=0))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("convention", ["fsl", "image", "world"])
def test_the_setting_or_a_table_gives_the_true_direction(tmp_path, convention, seed):
    affine, fibre = oblique(seed)
    files = save(tmp_path, convention, affine)
    assert_along(tensor_volume(*files, size=1, convention=convention), fibre)
    dwi, *_ = save(tmp_path, convention, affine, table=True)
    assert_along(tensor_volume(*files, size=1), fibre)
    for path in files[1:]:
        path.unlink()
    assert_along(read_scan(dwi, TENSORS | {"convention": "auto"}), fibre)


@pytest.mark.skipif(not shutil.which("mrinfo"), reason="MRtrix is not installed")
@pytest.mark.parametrize("seed", range(4))
def test_mrtrix_means_the_same_by_both_tables(tmp_path, seed):
    affine, fibre = oblique(seed)
    dwi, bvals, bvecs = save(tmp_path, "fsl", affine)
    table = tmp_path / "mrtrix.b"
    export = ["-fslgrad", bvecs, bvals, "-export_grad_mrtrix", table]
    subprocess.run(["mrinfo", dwi, *export], check=True)
    assert_along(tensor_volume(dwi, table, table, size=1), fibre)


@pytest.mark.parametrize(
    ("stem", "description", "convention"),
    [
        (QSIPREP, None, "image"),
        (QSIPREP.replace("ACPC", "T1w"), {"Name": "a study"}, "image"),
        ("sub-1/dwi/sub-1_desc-preproc_dwi", {"GeneratedBy": [{"Name": "QSIPrep"}]}, "image"),
        ("sub-1/dwi/sub-1_desc-preproc_dwi", {"PipelineDescription": {"Name": "qsiprep"}}, "image"),
        ("sub-1/dwi/sub-1_desc-preproc_dwi", None, "fsl"),
    ],
)
def test_qsiprep_is_known_without_its_table(tmp_path, stem, description, convention):
    files = save(tmp_path, convention, stem=stem)
    if description:
        (tmp_path / "dataset_description.json").write_text(json.dumps(description))
    assert_along(tensor_volume(*files, size=1), FIBRE)


@pytest.mark.parametrize(
    ("stem", "maker", "vectors"),
    [
        (QSIPREP, "heudiconv", None),
        (QSIPREP, None, "bvecs"),
        (QSIPREP, "qsiprep", "rotated.bvec"),
        (QSIPREP.replace("ACPC", "MNI152"), None, None),
        ("sub-1/dwi/sub-1_dwi", "qsiprep", None),
    ],
)
def test_a_scan_that_may_be_qsipreps_needs_the_setting(tmp_path, stem, maker, vectors):
    dwi, bvals, bvecs = save(tmp_path, "image", stem=stem)
    bvecs = bvecs.rename(bvecs.with_name(vectors or bvecs.name))
    if maker:
        description = {"GeneratedBy": [{"Name": maker}]}
        (tmp_path / "dataset_description.json").write_text(json.dumps(description))
    with pytest.raises(UserError, match="set convention to image"):
        tensor_volume(dwi, bvals, bvecs, size=1)
    assert_along(tensor_volume(dwi, bvals, bvecs, size=1, convention="image"), FIBRE)


def test_a_qsiprep_scan_that_was_converted_is_not_mirrored(tmp_path):
    assert_along(tensor_volume(*save(tmp_path, "fsl", np.eye(4), QSIPREP), size=1), FIBRE)
    assert_along(tensor_volume(*save(tmp_path, "fsl", LPS, QSIPREP, table=True), size=1), FIBRE)


@pytest.mark.parametrize(
    ("rows", "message"), [(np.s_[::-1], "under any convention"), (np.s_[1:], "107 vectors")]
)
def test_a_table_that_contradicts_the_bvecs_is_refused(tmp_path, rows, message):
    files = save(tmp_path, "fsl", table=True)
    table = files[1].with_suffix(".b")
    np.savetxt(table, np.loadtxt(table)[rows])
    with pytest.raises(UserError, match=message):
        tensor_volume(*files, size=1)
    assert_along(tensor_volume(*files, size=1, convention="fsl"), FIBRE)


def name_the_columns(bvecs):
    """Rewrites a file as the columns y, x, z."""
    np.savetxt(bvecs, np.loadtxt(bvecs).T[:, [1, 0, 2]], header="y x z")


@pytest.mark.parametrize("fault", [None, "mirrored", "columns"])
def test_a_part_is_shared_between_conventions_only_if_it_is_the_same(tmp_path, fault):
    *_, bvecs = save(tmp_path, "image", LPS if fault == "mirrored" else LAS, QSIPREP, table=True)
    if fault == "columns":
        name_the_columns(bvecs)
    old, new = (
        prepare(bids(tmp_path, convention=convention, **TENSORS), tmp_path / "data")
        for convention in ("unchecked", "auto")
    )
    assert_along(new.read([0]), FIBRE)
    assert new.manifest.settings["preprocessing"]["convention"] == "auto"
    assert (old.manifest.parts[0].key == new.manifest.parts[0].key) == (fault is None)
    assert prepared_alike(TENSORS, old.manifest)
    assert prepared_alike(TENSORS, new.manifest) == (fault is None)
    assert not prepared_alike(new.manifest.settings["preprocessing"], old.manifest)


def test_a_run_without_the_setting_reads_scans_as_it_was_trained(tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr(
        "manifoldnorm.data_prep.dmri.single.log.warning", lambda text, *_: told.append(text)
    )
    stored = Preprocessing(**TENSORS).model_dump(mode="json", exclude={"convention"})
    dwi, *_ = save(tmp_path, "image", stem=QSIPREP, table=True)
    assert_along(read_scan(dwi, stored), MIRRORED)
    assert "misplaces its fibres" in told[-1]
    assert_along(read_scan(dwi, stored, convention="auto"), FIBRE)

    dwi, _, bvecs = save(tmp_path, "fsl", LPS)
    name_the_columns(bvecs)
    assert_along(read_scan(dwi, stored), (FIBRE * [1, -1, 1])[[1, 0, 2]] * [1, -1, 1])
