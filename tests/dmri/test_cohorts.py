"""HCP and BIDS folders to prepared sets."""

import os
import shutil

import numpy as np
import pytest
from dmri.scans import ONE_SHELL, UNIFORM, fibre_signal, save_image, save_scan
from PIL import Image

from manifoldnorm.data_prep import odf_volume, prepare
from manifoldnorm.data_prep.dmri import Preprocessing, preprocess
from manifoldnorm.data_prep.dmri.bids import bids
from manifoldnorm.data_prep.dmri.hcp import hcp, hcp_scan
from manifoldnorm.errors import UserError


def recipe(root, **options):
    return hcp(root, root / "table.csv", **{"size": 3} | options)


@pytest.fixture
def fitted(monkeypatch):
    """The subjects whose scans are read."""
    subjects = []

    def spy(scan, *arguments):
        subjects.append(scan.dwi.parents[2].name)
        return preprocess(scan, *arguments)

    monkeypatch.setattr("manifoldnorm.data_prep.dmri.subjects.preprocess", spy)
    return subjects


@pytest.mark.parametrize(("representation", "kind"), [("odf", "sphere"), ("tensor", "spd")])
def test_a_set_holds_each_scan_with_its_label(hcp_root, tmp_path, representation, kind):
    prepared = prepare(recipe(hcp_root, representation=representation), tmp_path / "data")
    manifest = prepared.manifest
    assert manifest.kind == kind
    assert manifest.ids == ["100206", "100307", "100408", "100610"]
    assert [manifest.class_names[label] for label in manifest.labels] == ["Male", "Female"] * 2
    assert manifest.summary["Age"] == {"26-30": 2, "31-35": 1, "36+": 1}
    assert manifest.columns == {}
    # The stored settings are enough to make a sample again.
    settings = Preprocessing.parse(manifest.settings["preprocessing"])
    for index, subject in enumerate(manifest.ids):
        field, notes = preprocess(hcp_scan(hcp_root / subject), settings)
        np.testing.assert_allclose(prepared.read([index])[0, 0], field, atol=1e-7)
        assert manifest.parts[index].notes == notes
        with Image.open(prepared.folder / "pictures" / f"{subject}.png") as picture:
            glyphs = np.asarray(picture)[:, picture.width // 2 :]
        assert (np.ptp(glyphs, axis=-1) > 50).mean() > 0.02


def test_bad_subjects_are_named_and_the_others_kept(hcp_root, tmp_path, fitted):
    cut, lost = hcp_scan(hcp_root / "100206").dwi, hcp_scan(hcp_root / "100408").bvecs
    originals = {path: path.read_bytes() for path in (cut, lost)}
    cut.write_bytes(originals[cut][:9000])
    lost.unlink()
    with pytest.raises(UserError) as failure:
        prepare(recipe(hcp_root), tmp_path / "data")
    assert failure.match(r"100206: .*data.nii.gz: truncated.*\n100408: .*bvecs: No such file")
    assert not list(tmp_path.glob("data/*/manifest.json"))

    fitted.clear()
    assert len(prepare(recipe(hcp_root, exclude=[100206, 100408]), tmp_path / "data")) == 2
    assert fitted == []
    for path, content in originals.items():
        path.write_bytes(content)
    assert len(prepare(recipe(hcp_root), tmp_path / "data")) == 4
    assert sorted(fitted) == ["100206", "100408"]


def test_only_a_changed_scan_is_read_again(hcp_root, tmp_path, fitted):
    prepare(recipe(hcp_root), tmp_path / "data")
    moved = shutil.copytree(hcp_root, tmp_path / "moved", copy_function=shutil.copyfile)
    save_image(hcp_scan(moved / "100307").dwi, fibre_signal(seed=9))
    fitted.clear()
    prepare(recipe(moved, label="release"), tmp_path / "data")
    assert fitted == ["100307"]


def test_another_target_or_column_makes_another_set_of_the_same_scans(hcp_root, tmp_path, fitted):
    rows = [
        "Subject,Age,Site,Drugs",
        "100206,22,a,y",
        "100307,30,b,n",
        "100408,71,a,n",
        "100610,30,b,n",
    ]
    (hcp_root / "table.csv").write_text("\n".join(rows))
    choices = {}, {"target": "number"}, {"target": "number", "split_columns": ["site", None]}
    classes, ages, sited = (
        prepare(recipe(hcp_root, label="age", **chosen), tmp_path).manifest for chosen in choices
    )
    assert len(fitted) == 4
    assert len({made.fingerprint for made in (classes, ages, sited)}) == 3
    assert (classes.class_names, classes.columns) == (["22", "30", "71"], {})
    assert (ages.quantity, ages.labels) == ("Age", [22, 30, 71, 30])
    assert ages.summary == {"Age": {"20 to under 30": 1, "30 to under 40": 2, "70 to under 80": 1}}
    assert sited.columns == {"site": list("abab")}


def test_a_scan_without_a_label_fails_unless_skipped(hcp_root, tmp_path):
    table = hcp_root / "table.csv"
    table.write_text(table.read_text().replace("Q1,F", "Q1,"))
    with pytest.raises(UserError, match=r"100307: .*no Gender for this subject"):
        prepare(recipe(hcp_root), tmp_path / "data")
    assert recipe(hcp_root, skip_unlabelled=True).ids == ["100206", "100408", "100610"]


def test_a_plain_image_changed_in_the_middle_is_read_again(tmp_path):
    names = [f"sub-1/dwi/sub-1_dwi.{suffix}" for suffix in ("nii", "bval", "bvec")]
    signal = fibre_signal(shape=(8, 8, 8))
    dwi, *_ = save_scan(tmp_path, signal, names=names)
    (tmp_path / "participants.tsv").write_text("participant_id\tsex\nsub-1\tf\n")
    first = prepare(bids(tmp_path, size=3), tmp_path / "data")
    assert prepare(bids(tmp_path, size=3), tmp_path / "data").folder == first.folder

    before = dwi.stat()
    signal[..., 100:180] /= 2
    save_image(dwi, signal)
    os.utime(dwi, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = prepare(bids(tmp_path, size=3), tmp_path / "data")
    assert abs(second.read([0]) - first.read([0])).max() > 1e-3


def test_a_label_in_two_unicode_forms_is_one_class(hcp_root):
    rows = [
        "Subject,E\u0301tat",
        "100206,léger",
        "100307,le\u0301ger",
        "100408,sain",
        "100610,sain",
    ]
    (hcp_root / "table.csv").write_text("\n".join(rows))
    assert recipe(hcp_root, label="État").class_names == ["léger", "sain"]


def test_subsets_are_seeded_and_nested(hcp_root):
    draws = [[recipe(hcp_root, subjects=n, seed=seed).ids for n in (2, 2, 3)] for seed in range(6)]
    for first, again, larger in draws:
        assert first == again
        assert set(first) < set(larger)
    assert len({tuple(first) for first, *_ in draws}) > 1


def test_families_come_from_either_table(hcp_root):
    rows = ["Subject,Family_ID,Gender", "100206,a,M", "100307,b,F", "100408,a,M", "100610,c,F"]
    second = hcp_root / "restricted.csv"
    second.write_text("\n".join(rows))
    assert recipe(hcp_root, families=second).groups == ["a", "b", "a", "c"]
    assert hcp(hcp_root, second).groups == ["a", "b", "a", "c"]
    assert hcp(hcp_root, second, family=None).groups is None
    second.write_text("\n".join(rows[:-1]))
    with pytest.raises(UserError, match="no row for 100610"):
        recipe(hcp_root, families=second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": 450}, "data.subjects=450: .* offers only 4"),
        ({"exclude": ["999"]}, "no scan of 999"),
        ({"size": None}, "a cohort needs one size"),
        ({"sise": 3}, "data.sise is not a setting"),
        ({"family": "Kin"}, "no column 'Kin'"),
        ({"representation": "tensor", "order": 4}, "order is a setting of ODFs"),
    ],
)
def test_impossible_settings_are_refused_before_any_work(hcp_root, options, message):
    with pytest.raises(UserError, match=message):
        recipe(hcp_root, **options)


def test_a_wrong_root_is_refused(hcp_root):
    with pytest.raises(UserError, match="holds no <subject>/T1w/Diffusion"):
        hcp(hcp_root / "100206", hcp_root / "table.csv")
    with pytest.raises(UserError, match="no such folder"):
        bids(hcp_root / "absent")


@pytest.fixture
def bids_root(tmp_path):
    """Subject 1 has two sessions; subject 2 has one, a mask and inherited gradient files."""
    root = tmp_path / "bids"
    for seed, (subject, session) in enumerate([(1, "a"), (1, "b"), (2, "a")]):
        stem = f"sub-0{subject}/ses-{session}/dwi/sub-0{subject}_ses-{session}"
        table = f"{stem}_dwi" if subject == 1 else "dwi"
        names = (f"{stem}_dwi.nii.gz", f"{table}.bval", f"{table}.bvec")
        gradients = ONE_SHELL[np.arange(108 - seed)]
        save_scan(root, fibre_signal(gradients, seed=seed), gradients, names=names)
    save_image(root / f"{stem}_desc-brain_mask.nii.gz", np.float32(np.indices((4, 5, 6))[2] > 1))
    (root / "participants.tsv").write_text("participant_id\tsex\nsub-01\tf\nsub-02\tm\n")
    return root


def test_bids_finds_sessions_inherited_files_and_masks(bids_root, tmp_path):
    prepared = prepare(bids(bids_root, select="ses-a", size=3), tmp_path / "data")
    assert (prepared.manifest.ids, prepared.manifest.labels) == (["sub-01", "sub-02"], [0, 1])
    first, second = prepared.read([0, 1])[:, 0]
    stem = bids_root / "sub-01/ses-a/dwi/sub-01_ses-a_dwi"
    files = [stem.with_suffix(suffix) for suffix in (".nii.gz", ".bval", ".bvec")]
    np.testing.assert_allclose(first, odf_volume(*files, size=3), atol=1e-7)
    assert (second == UNIFORM).all(axis=(0, 1, 3)).tolist() == [True, False, False]


def test_bids_does_not_guess_among_several_scans(bids_root, tmp_path):
    with pytest.raises(UserError, match=r"sub-01: 2 diffusion scans .*data.select=ses-a"):
        prepare(bids(bids_root, size=3), tmp_path / "data")
