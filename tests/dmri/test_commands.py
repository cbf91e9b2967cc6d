"""Diffusion data through `mnorm`."""

import json

import nibabel as nib
import numpy as np
import pytest
from dmri.scans import ONE_SHELL, save_image, save_scan

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.dmri import Preprocessing
from manifoldnorm.data_prep.dmri.hcp import hcp_scan


def settings(root):
    return ["data=hcp", f"data.root={root}", f"data.labels={root}/table.csv", "data.size=3"]


def test_a_bad_subject_stops_training_until_it_is_excluded(mnorm, hcp_root):
    data = settings(hcp_root)
    hcp_scan(hcp_root / "100307").bvals.write_text("0 1 2 3")
    failed = mnorm("prepare-data", *data)
    assert failed.code == 2
    assert "100307/T1w/Diffusion/bvals: no weighted volumes" in failed.err
    refused = mnorm("train", "model=resnet34", *data)
    assert refused.code == 2
    assert "only partly prepared" in refused.err
    done = mnorm("prepare-data", *data, "data.exclude=100307")
    assert PreparedSet(done.out.strip()).manifest.ids == ["100206", "100408", "100610"]


def test_subjects_of_another_protocol_are_told_even_if_added_later(mnorm, hcp_root):
    assert "Scans differ" not in mnorm("prepare-data", *settings(hcp_root)).err
    save_scan(hcp_scan(hcp_root / "100307").dwi.parent, gradients=ONE_SHELL)
    told = mnorm("prepare-data", *settings(hcp_root)).err
    assert "SHORE of order 6 (100206, 100408 and 1 more), CSA of order 8 (100307)" in told
    assert "b = 1000/2000/3000 (100206, 100408 and 1 more), b = 1000 (100307)" in told


def test_cut_masks_get_one_line_with_the_worst(mnorm, hcp_root):
    for subject, depth in (("100206", 3), ("100307", 4), ("100408", 5), ("100610", 4)):
        mask = np.zeros((4, 5, 6), np.uint8)
        mask[1:3, 1:3, 1 : 1 + depth] = 1
        save_image(hcp_scan(hcp_root / subject).mask, mask)
    told = mnorm("prepare-data", *settings(hcp_root)).err
    (line,) = (line for line in told.splitlines() if "warning" in line)
    assert "100408: the central region holds 12 of the mask's 20 voxels" in line
    assert "2 other masks" in line


def test_a_damaged_subject_is_refused_until_it_is_repaired(mnorm, hcp_root):
    data = PreparedSet(mnorm("prepare-data", *settings(hcp_root)).out.strip())
    intact = data.read([2])
    with data.manifest.parts[2].path(data.folder).open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))
    refused = mnorm("train", *settings(hcp_root))
    assert refused.code == 2
    assert "(100408) is damaged" in refused.err
    assert mnorm("prepare-data", *settings(hcp_root)).code == 0
    np.testing.assert_array_equal(PreparedSet(data.folder).read([2]), intact)


def test_the_configs_defaults_are_the_librarys(mnorm):
    done = mnorm("prepare-data", "data=phantom", "data.per_class=1", "data.size=[2,3,4]")
    stored = PreparedSet(done.out.strip()).manifest.settings["preprocessing"]
    assert Preprocessing.parse(stored) == Preprocessing(size=(2, 3, 4))


def test_bids_asks_for_its_root(mnorm):
    assert "data.root has no default" in mnorm("prepare-data", "data=bids").err
    assert "holds no diffusion scan" in mnorm("prepare-data", "data=bids", "data.root=.").err


def test_restricted_families_stay_out_of_the_run(mnorm, hcp_root, tmp_path):
    table = hcp_root / "restricted.csv"
    table.write_text("Subject,Family_ID\n100206,kin1\n100307,kin1\n100408,kin2\n100610,kin2")
    data = *settings(hcp_root), f"data.families={table}"
    mnorm("prepare-data", *data)
    assert mnorm("train", *data, "split.test_size=0.5", "trainer.epochs=1").code == 0
    for path in tmp_path.glob("runs/*/*"):
        assert b"kin1" not in path.read_bytes() and b"kin2" not in path.read_bytes(), path


@pytest.mark.parametrize("model", ["model=manifoldnet-bn", "model=spdnet"])
def test_a_run_on_regions_predicts_whatever_lies_outside_them(mnorm, hcp_root, tmp_path, model):
    for k, folder in enumerate(sorted(hcp_root.glob("100*"))):
        region = np.indices((4, 5, 6)).sum(axis=0) < 4 + k
        save_image(folder / "region.nii", np.uint8(region))
    data = *settings(hcp_root)[:-1], "data.region=hcp/{subject}/region.nii"
    data += ("data.representation=tensor",)
    assert mnorm("prepare-data", *data).code == 0
    assert mnorm("train", model, *data, "split.test_size=0.5", "trainer.epochs=2").code == 0
    (run,) = tmp_path.glob("runs/*")
    head = json.loads((run / "result.json").read_text())["settings"].get("model.head")
    assert head == (None if model == "model=spdnet" else "mean+distances")
    scored = json.loads((run / "predictions.jsonl").read_text().splitlines()[0])

    subject = hcp_root / scored["id"]
    signal, region = (
        nib.load(path).get_fdata() for path in (hcp_scan(subject).dwi, subject / "region.nii")
    )
    signal[region == 0] = signal[0, 0, 0]
    save_image(hcp_scan(subject).dwi, signal)
    assert "give --region" in mnorm("predict", run, subject).err
    table = mnorm("predict", run, subject, "--region", subject / "region.nii").out
    assert float(table.split(",")[-1]) == pytest.approx(scored["probabilities"][-1], abs=1e-4)
    assert mnorm("prepare-data", *data, "data.size=9", "paths.data=wide").code == 0
    assert "data.size=[8,8,8]" in mnorm("predict", run, next(tmp_path.glob("wide/hcp-*"))).err
    np.save("field.npy", np.eye(3))
    assert "give a scan or a prepared set" in mnorm("predict", run, "field.npy").err
