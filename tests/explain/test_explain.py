"""`mnorm explain` finds what was planted, and refuses what it cannot explain."""

import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import connectome_study
import nibabel as nib
import numpy as np
import pandas as pd
import planted_source
import pytest
import qsiprep_study
from cli.runs import SMALL_CLIPS, assert_refused, lines, only_run, run_folders
from planted_effects import likeness, rank_of_edge

from manifoldnorm.data_prep.dmri.phantom import spot_mask

OUT = Path("explanation")
SHUFFLED = ("split.shuffle_labels=true", "paths.runs=shuffled")
MATRICES = ("data=spd", "data.path=x.npz", "trainer.epochs=2", "folds=2")


def done(outcome):
    assert outcome.code == 0, outcome.err
    return outcome


@pytest.fixture
def train(mnorm):
    return lambda *settings: done(mnorm("train", "-m", "trainer.device=cpu", *settings))


@pytest.fixture
def explain(mnorm):
    return lambda *arguments: done(mnorm("explain", *arguments))


def written(script, arguments):
    with mock.patch.object(sys, "argv", ["", *arguments.split()]):
        script.main()


def record():
    return json.loads((OUT / "explanation.json").read_text())


def save_matrices(classes=2, count=60, **more):
    """Class k has more power in channel k."""
    labels, signals = (
        np.arange(count) % classes,
        np.random.default_rng(0).normal(size=(count, 4, 50)),
    )
    signals[np.arange(count), labels] *= 2
    np.savez("x.npz", **{"X": signals @ signals.mT, "y": labels} | more)


def test_an_age_map_lies_on_each_subjects_own_grid(mnorm, train, explain):
    written(qsiprep_study, "study --subjects 24")
    data = ["data=bids", "data.root=study/derivatives/qsiprep", "data.label=age", "data.workers=1"]
    data += ["data.region=study/masks/{subject}.nii.gz", "data.representation=tensor"]
    done(mnorm("prepare-data", *data))
    settings = [*data, "model=spdnet", "split.test_size=null", "folds=3", "fold=0,1,2"]
    settings += ["trainer.epochs=20", "trainer.lr=0.003", "trainer.batch_size=16"]
    settings += ["norm.scale=false", "norm.normalize_variance=false"]

    def share_in_place(subject):
        found, region = nib.load(OUT / "map.nii.gz"), nib.load(f"study/masks/{subject}.nii.gz")
        np.testing.assert_allclose(found.affine, region.affine, atol=1e-5)
        values, place = found.get_fdata(), spot_mask()[:, ::-1]
        place = np.pad(place, [(more, 0) for more in np.subtract(region.shape, place.shape)])
        assert not values[region.get_fdata() == 0].any()
        top = pd.read_csv(OUT / "voxels.csv").iloc[0]
        voxel = top[["i", "j", "k"]].to_numpy(int)
        assert values[*voxel] == values.max() == pytest.approx(top["effect"], abs=1e-4)
        millimetres = nib.affines.apply_affine(found.affine, voxel)
        np.testing.assert_allclose(top[["x", "y", "z"]], millimetres, atol=1e-2)
        return place.ravel()[(-values).argsort(None)[:4]].mean()

    train(*settings)
    assert "grid of sub-001" in explain("runs").err
    assert share_in_place("sub-001") > 0.5
    explain("runs", "--subject", "7")
    assert share_in_place("sub-007") > 0.5
    assert_refused(mnorm("explain", "runs", "--subject", "99"), "--subject 99", "sub-001")
    train(*settings, *SHUFFLED)
    assert "no better than chance" in explain("shuffled").err
    assert share_in_place("sub-001") <= 0.5


def test_a_planted_edge_comes_first(mnorm, train, explain):
    written(connectome_study, "study --subjects 150 --regions 24 --sites 3 --edge 3 20")
    settings = ("data=connectomes", "data.path=study", "folds=3", "fold=0,1,2")
    train(*settings, "norm=bn,domain")
    assert_refused(mnorm("explain", "runs"), "differ in norm", "--only norm=bn")
    for norm, within in {"bn": [], "domain": ["site"]}.items():
        assert "RH_Vis_1 – LH_Cont_10: effect +" in explain("runs", "--only", f"norm={norm}").out
        assert rank_of_edge(OUT, (3, 20)) == 1
        assert (record()["samples"], record()["within"]) == (150, within)
    train(*settings, *SHUFFLED)
    assert "no better than chance" in explain("shuffled").err
    assert rank_of_edge(OUT, (3, 20)) > 3  # the top 1%


@pytest.mark.parametrize(
    "model", ["model=filternet norm=domain trainer.epochs=6", "model=tsmnet trainer.epochs=15"]
)
def test_a_planted_source_is_found_with_its_band(train, explain, model):
    np.savez("x.npz", **planted_source.simulate(6, 60, 100))
    train("data=eeg", "data.path=x.npz", "folds=2", *model.split())
    assert "source in 13–30 Hz, largest at channel C3: effect +" in explain("runs").out
    assert likeness(OUT) > 0.95 and likeness(OUT, "filters") > 0.95
    assert record()["within"] == ["subject"]
    low, high = planted_source.BAND
    assert low <= pd.read_csv(OUT / "filters.csv")["peak_Hz"][0] <= high
    assert {*record()["files"]} | {"explanation.json"} == {path.name for path in OUT.iterdir()}


def test_a_covariance_model_finds_the_source_unless_labels_are_shuffled(mnorm, train, explain):
    arrays = planted_source.simulate(6, 60, 100)
    spectra = np.fft.rfft(arrays["X"])
    spectra[..., :30] = 0
    np.savez("x.npz", **arrays | {"X": np.fft.irfft(spectra)})
    settings = ("data=spd", "data.path=x.npz", "model=mdm", "norm=domain", "folds=2", "fold=0,1")
    train(*settings)
    explain("runs", "--montage", "easycap-M1")
    assert likeness(OUT) > 0.95
    assert_refused(mnorm("explain", "runs", "--montage", "EGI_256"), "too few")
    assert_refused(mnorm("explain", "runs", "--montage", "mine"), "biosemi64")
    train(*settings, *SHUFFLED)
    assert "no better than chance" in explain("shuffled").err
    assert likeness(OUT) < 0.9


def test_each_of_several_classes_gets_a_folder_and_a_new_explanation_replaces_them(train, explain):
    names = np.array(["../a", "=b", "c $x$"])
    save_matrices(3, y=names[np.arange(60) % 3], ch_names=["=1+1", "b", "c,d", "$e"])
    train(*MATRICES, "model=mdm", "fold=0,1")
    explain("runs")
    for contrast, channel in zip(record()["contrasts"], ["'=1+1", "b", "c,d"], strict=True):
        assert (OUT / contrast["folder"]).resolve().parent == OUT.resolve()
        assert pd.read_csv(OUT / contrast["folder"] / "sources.csv")[channel][0] == 1
    (OUT / "notes.txt").write_text("mine")
    save_matrices()
    train(*MATRICES, "paths.runs=two")
    explain("two")
    assert {path.name for path in OUT.iterdir()} == {
        *record()["files"],
        *("explanation.json", "notes.txt"),
    }


def test_only_held_out_samples_are_read_even_if_ids_repeat(train, explain):
    save_matrices(id=np.arange(60) // 6)
    train(*MATRICES)
    explain("runs")
    held = {int(line["id"]) for line in lines(only_run() / "predictions.jsonl")}
    matrices = np.load("x.npz")["X"][np.isin(np.arange(60) // 6, [*held])]
    expected = np.mean(matrices[:, 0, 1] / np.sqrt(matrices[:, 0, 0] * matrices[:, 1, 1]))
    edges = pd.read_csv(OUT / "edges.csv", index_col=["from", "to"])
    assert edges["correlation"][1, 2] == pytest.approx(expected, rel=1e-4)
    assert record()["samples"] == len(matrices) == 30


def test_a_final_model_is_refused_alone_and_left_out_among_folds(mnorm, train, explain):
    save_matrices()
    train(*MATRICES, "split.test_size=0")
    assert_refused(mnorm("explain", only_run()), "final model", "no held-out samples")
    train(*MATRICES)
    assert "left out" in explain("runs").err
    assert len(record()["explained_runs"]) == 1


def test_mistakes_get_one_line_and_lose_nothing(mnorm, train, explain):
    save_matrices(site=np.arange(60) % 2, subject=np.arange(60))
    train(*MATRICES)
    run = only_run()
    for arguments, *words in [
        ("absent", "no run at absent"),
        ("runs --only norm", "norm=domain"),
        ("runs --only model=mdm", "no run has model=mdm"),
        ("runs --within ward", "--within=ward is not a column"),
        ("runs --within site", "same target within each site"),
        ("runs --within subject", "too few"),
        ("runs --subject 1", "not on scans"),
        (f"runs --out {run}", "files of a run"),
        ("runs --out x.npz", "not a folder"),
    ]:
        assert_refused(mnorm("explain", *arguments.split()), *words)
    OUT.mkdir()
    (OUT / "edges.csv").write_text("mine")
    assert "no explanation's" in mnorm("explain", "runs").err
    assert [path.read_text() for path in OUT.iterdir()] == ["mine"]
    Path("data").rename("moved")
    assert_refused(mnorm("explain", "runs"), "is not under data", "--data")
    explain("runs", "--data", "moved", "--out", "other")
    (run / "predictions.jsonl").write_text("{")
    assert_refused(mnorm("explain", "runs"), "predictions.jsonl")


def test_clips_are_refused(mnorm, train):
    train(*SMALL_CLIPS, "trainer.epochs=1", "folds=2", "model=sru")
    assert_refused(mnorm("explain", "runs"), "holds clips", "takes scans")


def test_a_run_of_format_1_is_explained(mnorm, explain):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1-spd", "old")
    (run,) = (run for run in run_folders("old/finished") if "signals" in run.name)
    explain(run)
    assert record()["samples"] == len(lines(run / "predictions.jsonl"))
