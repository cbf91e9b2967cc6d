"""Tensors that other programs have fitted."""

import shutil
import subprocess
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.io.utils import nifti1_symmat
from dipy.reconst.dti import TensorModel
from dmri.scans import ONE_SHELL, fibre_signal, oblique_affine, save_image, save_scan
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform

from manifoldnorm.data_prep import prepare
from manifoldnorm.data_prep.dmri import Preprocessing, fitted_volume, tensor_volume
from manifoldnorm.data_prep.dmri.dti import dti
from manifoldnorm.data_prep.dmri.single import read_scan
from manifoldnorm.data_prep.dmri.tensors import anisotropy
from manifoldnorm.errors import UserError

needs_mrtrix = pytest.mark.skipif(not shutil.which("dwi2tensor"), reason="MRtrix is not installed")
# Other programs fit a b0 of b = 5 as weighted, which moves a diffusivity by half a percent.
TABLE = replace(ONE_SHELL, bvals=ONE_SHELL.bvals * ONE_SHELL.weighted)
FSL_ORDER = np.triu_indices(3)


def mrtrix(*arguments):
    subprocess.run([*map(str, arguments), "-quiet", "-nthreads", "0"], check=True)


def dipys_images(dwi, bvals, bvecs, mask=None):
    """DIPY's fit along the vectors as they are written, as dtifit's is, in both of its layouts."""
    image, table = nib.load(dwi), gradient_table(np.loadtxt(bvals), bvecs=np.loadtxt(bvecs).T)
    fit = TensorModel(table).fit(image.get_fdata(), mask=mask)
    fsl = save_image(dwi.with_name("fsl.nii"), fit.quadratic_form[..., *FSL_ORDER], image.affine)
    nib.save(nifti1_symmat(fit.lower_triangular(), image.affine), dwi.with_name("symmetric.nii"))
    return fsl, dwi.with_name("symmetric.nii")


def median_angle(ours, theirs):
    """In degrees, between the main axes, where our FA is above 0.4."""
    white = anisotropy(ours) > 0.4
    assert white.sum() > 100
    first, second = (
        np.linalg.eigh(field[white].astype(float))[1][..., 2] for field in (ours, theirs)
    )
    return np.degrees(np.median(np.arccos(abs((first * second).sum(axis=1)).clip(max=1))))


@pytest.mark.parametrize("seed", range(4))
def test_each_order_gives_our_own_fit(tmp_path, seed):
    files = save_scan(tmp_path, gradients=TABLE, affine=oblique_affine(seed))
    fsl, symmetric = dipys_images(*files)
    ours = tensor_volume(*files, size=None)
    np.testing.assert_allclose(fitted_volume(fsl, "fsl", size=None), ours, atol=1e-4)
    np.testing.assert_allclose(
        fitted_volume(symmetric, convention="fsl", size=None), ours, atol=1e-4
    )
    along_image = tensor_volume(*files, size=None, convention="image")
    theirs = fitted_volume(fsl, "fsl", convention="image", size=None)
    np.testing.assert_allclose(theirs, along_image, atol=1e-4)


@needs_mrtrix
@pytest.mark.parametrize("seed", range(4))
def test_mrtrixs_tensors_are_our_own(tmp_path, seed):
    dwi, bvals, bvecs = save_scan(tmp_path, gradients=TABLE, affine=oblique_affine(seed))
    mrtrix("dwi2tensor", dwi, "-fslgrad", bvecs, bvals, tmp_path / "dt.nii")
    theirs = fitted_volume(tmp_path / "dt.nii", "mrtrix", size=None)
    np.testing.assert_allclose(theirs, tensor_volume(dwi, bvals, bvecs, size=None), atol=0.005)


@needs_mrtrix
@pytest.mark.filterwarnings("ignore:.*(central region|no usable signal)")
@pytest.mark.parametrize("axes", ["PSL", "RAS", "LAS", "LPS", "IRA"])
def test_a_real_head_points_the_same_way_however_it_is_stored(real_data, tmp_path, axes):
    stem = real_data / "dmri_siemens_sagittal/4_DWI_SagAPmosaic"
    original, *table = (stem.with_suffix(suffix) for suffix in (".nii.gz", ".bval", ".bvec"))
    world = tmp_path / "world.b"
    mrtrix("mrinfo", original, "-fslgrad", *table[::-1], "-export_grad_mrtrix", world)
    image = nib.load(original).slicer[29:53, 35:59, 12:36]
    nib.save(image, tmp_path / "original.nii")
    ours = tensor_volume(tmp_path / "original.nii", *table, size=None)

    dwi, bvals, bvecs = (tmp_path / name for name in ("dwi.nii", "bvals", "bvecs"))
    turn = ornt_transform(io_orientation(image.affine), axcodes2ornt(axes))
    nib.save(image.as_reoriented(turn), dwi)
    mrtrix("mrinfo", dwi, "-grad", world, "-export_grad_fsl", bvecs, bvals)
    mrtrix("dwi2tensor", dwi, "-grad", world, tmp_path / "dt.nii")
    assert nib.aff2axcodes(nib.load(tmp_path / "dt.nii").affine) == tuple(axes)
    fsl, symmetric = dipys_images(dwi, bvals, bvecs)
    for theirs in (
        fitted_volume(tmp_path / "dt.nii", "mrtrix", size=None),
        fitted_volume(fsl, "fsl", size=None),
        fitted_volume(symmetric, convention="fsl", size=None),
        tensor_volume(dwi, world, world, size=None),
    ):
        assert median_angle(ours, theirs) < 1


@pytest.fixture
def images(tmp_path):
    return dipys_images(*save_scan(tmp_path, gradients=TABLE))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fsl.nii", {}, "does not tell the order"),
        ("symmetric.nii", {}, "does not tell the tensors' axes"),
        ("symmetric.nii", {"tensor_format": "fsl"}, "its header says that it has NIfTI's order"),
        ("fsl.nii", {"tensor_format": "mrtrix"}, "100% in that of fsl; correct tensor_format"),
        ("fsl.nii", {"tensor_format": "nifti", "convention": "fsl"}, "100% in that of fsl"),
        ("fsl.nii", {"tensor_format": "fsl", "unit": "um2/ms"}, "no tissue's.*probably mm2/s"),
        ("data.nii.gz", {"tensor_format": "fsl"}, "108 volumes, and tensors have 6"),
        ("dt.mif", {"tensor_format": "mrtrix"}, "convert it with mrconvert"),
    ],
)
def test_nothing_is_guessed(images, tmp_path, name, options, message):
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        fitted_volume(tmp_path / name, size=None, **options)


def test_other_units_and_bad_voxels(images):
    clean, values = (
        fitted_volume(images[0], "fsl", size=None),
        nib.load(images[0]).get_fdata() * 1e6,
    )
    values[0, 0, :3] = [[0] * 6, [np.nan] * 6, [1000, 0, 0, 500, 0, -100]]
    path = save_image(images[0].with_name("other.nii.gz"), values)
    with pytest.warns(UserWarning, match="2 of 120 voxels"):
        field = fitted_volume(path, "fsl", unit="um2/s", size=None)
    clean[-1, 0, :3] = [np.eye(3), np.eye(3), np.diag([1, 0.5, 0.01])]
    np.testing.assert_allclose(field, clean, atol=1e-6)


@pytest.fixture
def study(tmp_path):
    """Four subjects' folders from dtifit."""
    root = tmp_path / "my [study]"
    for seed in range(4):
        files = save_scan(root / f"s{seed}/dti", fibre_signal(TABLE, seed=seed), TABLE)
        fsl, _ = dipys_images(*files)
        fsl.rename(fsl.with_name("dti_tensor.nii"))
    (root / "participants.tsv").write_text("id\tsex\ns0\tf\ns1\tm\ns2\tf\ns3\tm\n")
    return root


def test_a_cohort_finds_its_images_and_masks(study, tmp_path):
    save_image(study / "s1/dti/nodif_brain_mask.nii.gz", np.uint8(np.indices((4, 5, 6))[2] > 1))
    data = prepare(dti(study, tensor_format="fsl", size=4), tmp_path)
    assert (data.manifest.ids, data.manifest.kind) == (["s0", "s1", "s2", "s3"], "spd")
    assert [part.notes["brain_voxels"] for part in data.manifest.parts] == [64, 48, 64, 64]
    expected = fitted_volume(study / "s2/dti/dti_tensor.nii", "fsl", size=4)
    np.testing.assert_array_equal(data.read([2])[0, 0], expected)
    assert len(list(data.folder.glob("pictures/*.png"))) == 4
    mirrored = prepare(dti(study, tensor_format="fsl", convention="world", size=4), tmp_path)
    assert not np.allclose(mirrored.read([2]), expected)


def test_ids_may_be_in_the_files_names(study, tmp_path):
    for k in range(4):
        (study / f"s{k}/dti/dti_tensor.nii").rename(study / f"dt_s{k}_b1000.nii")
    assert dti(study, pattern="dt_{subject}_*.nii").ids == ["s0", "s1", "s2", "s3"]
    with pytest.raises(UserError, match=r"holds no .*data\.pattern"):
        dti(study)
    shutil.copy(study / "dt_s1_b1000.nii", study / "dt_s1_b2000.nii")
    with pytest.raises(UserError, match=r"s1: 2 images of tensors.*\n.*other 3 are kept"):
        prepare(dti(study, pattern="dt_{subject}_*.nii", tensor_format="fsl", size=4), tmp_path)


def test_a_new_image_never_inherits_the_axes_of_another_format(images):
    def stored(**options):
        return Preprocessing(representation="tensor", size=4, **options).model_dump(mode="json")

    fsl, symmetric = images
    expected = fitted_volume(fsl, "fsl", size=4)
    for run in (stored(convention="world"), stored(tensor_format="auto", convention="world")):
        np.testing.assert_array_equal(read_scan(fsl, run, tensor_format="fsl"), expected)
        with pytest.raises(UserError, match="does not tell the order"):
            read_scan(fsl, run)
    run = stored(tensor_format="mrtrix", convention="world")
    np.testing.assert_allclose(read_scan(fsl.with_name("data.nii.gz"), run), expected, atol=1e-4)
    with pytest.raises(UserError, match="does not tell the tensors' axes"):
        read_scan(symmetric, run)
    with pytest.raises(UserError, match="needs a scan to fit ODFs to"):
        read_scan(fsl, Preprocessing(size=4).model_dump(), tensor_format="fsl")


def test_a_run_predicts_for_tensors_in_any_format(mnorm, study):
    data = "data=dti", f"data.root={study}", "data.tensor_format=fsl", "data.size=4"
    assert mnorm("prepare-data", *data).code == 0
    assert mnorm("train", *data, "split.test_size=0.5", "trainer.epochs=1").code == 0
    (run,) = study.parent.glob("runs/*")

    def chance(name, *options):
        outcome = mnorm("predict", run, study / "s0/dti" / name, *options)
        assert outcome.code == 0, outcome.err
        return float(outcome.out.split(",")[-1])

    others = chance("symmetric.nii", "--convention", "fsl"), chance("data.nii.gz")
    assert others == pytest.approx([chance("dti_tensor.nii")] * 2, abs=1e-3)
