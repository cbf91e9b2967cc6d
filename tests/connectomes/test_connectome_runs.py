"""A simulated study, from its files to scores and predictions."""

import csv
import io
import shutil
import sys
from pathlib import Path
from unittest import mock

import connectome_study
import numpy as np
import pytest
import torch
from cli.runs import assert_refused, lines, only_run, result, run_folders
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from sklearn.linear_model import Ridge

from manifoldnorm import load_model
from manifoldnorm.models.networks import ConnectomeNet
from manifoldnorm.models.networks.baselines.classical import means
from manifoldnorm.models.networks.ridge import Choice, Problem, fits

HELD_OUT = ("split.by=site", "split.test=[site02]", "trainer.device=cpu")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    arguments = f"{folder} --subjects 320 --regions 50 --sites 4 --seed 1 --edge 3 40".split()
    with mock.patch.object(sys, "argv", ["", *arguments]):
        connectome_study.main()
    return folder


def table(outcome):
    assert outcome.code == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


@pytest.mark.parametrize("features", [7, 90])
def test_the_linear_layer_is_scikit_learns_weighted_ridge(features):
    rng = np.random.default_rng(0)
    x, weight, sets = rng.normal(size=(40, features)), rng.uniform(1, 3, 40), np.arange(40) % 2
    y, weight = 9 * x[:, :1] + 5 * sets[:, None] + rng.normal(size=(40, 1)), weight / weight.mean()
    found = dict(fits(Problem(*map(torch.from_numpy, (x, y, weight, sets))), [0.5], [False, True]))
    variances = np.cov(x.T, aweights=weight, ddof=0).diagonal()
    within = (
        y
        - np.array([np.average(y[sets == k, 0], weights=weight[sets == k]) for k in sets])[:, None]
    )
    scale = np.ones(features)
    scale[0] = (1 + 0.1 * variances.sum() / variances[0]) ** 0.5
    for choice, target, gain in (
        (Choice(0.5, False, False), y, 1),
        (Choice(0.5, True, False), within, 1),
        (Choice(0.5, True, True), within, scale),
    ):
        ridge = Ridge(0.5 * variances.sum()).fit(x * gain, target[:, 0], weight)
        np.testing.assert_allclose(found[choice][:, 0], ridge.coef_ * gain, atol=1e-9)


def test_the_baselines_mean_of_large_matrices_is_well_within_its_sampling_error(monkeypatch):
    monkeypatch.setattr(means, "_MOST_VALUES", 21 * 130**2)
    x = np.random.default_rng(0).normal(size=(40, 130, 260))
    x, weight = x @ x.mT, np.linspace(1, 2, 40)
    exact = mean_riemann(x, sample_weight=weight, tol=1e-3)
    error = distance_riemann(means.band_means(x[:, None], weight)[0].numpy(), exact)
    assert error < 0.05 * distance_riemann(x[0], exact) / 40**0.5


def test_evaluate_holds_sites_out_and_ours_finds_the_planted_edge(mnorm, study):
    outcome = mnorm("evaluate", f"data.path={study}", "fold=1", "trainer.device=cpu")
    assert outcome.code == 0, outcome.err
    runs = {(r["model"], r["norm"]): (r, f) for f in run_folders() if (r := result(f))}
    assert {*runs} == {
        *[("connectomenet", "bn"), ("connectomenet", "domain")],
        *[("tangent", "none"), ("tangent", "domain")],
    }
    for norm in ("bn", "domain"):
        record, folder = runs["connectomenet", norm]
        assert record["split"]["by"] == "site"
        assert record["scores"]["auc"] > max(0.75, runs["tangent", "none"][0]["scores"]["auc"])
        net = next(m for m in load_model(folder).network.modules() if isinstance(m, ConnectomeNet))
        assert net.edges[:, net.linear.weight[1].argmax()].tolist() == [3, 40]


def test_a_quantity_is_learnt_in_its_unit_and_shuffled_it_is_not(mnorm, study):
    train = ("train", "data=connectomes", f"data.path={study}", "data.label=age", *HELD_OUT)
    mnorm(*train)
    mnorm(*train, "split.shuffle_labels=true", "paths.runs=shuffled")
    real, shuffled = (result(only_run(root))["scores"] for root in ("runs", "shuffled"))
    assert real["mae"] < 0.85 * real["chance_mae"]
    assert shuffled["mae"] == pytest.approx(shuffled["chance_mae"], rel=0.1)


@pytest.mark.parametrize("norm", ["bn", "domain"])
def test_new_subjects_get_the_outputs_that_were_scored(mnorm, study, norm):
    mnorm("train", "data=connectomes", f"data.path={study}", f"norm={norm}", *HELD_OUT)
    scored = lines(only_run() / "predictions.jsonl")
    Path("new").mkdir()
    for row in scored:
        shutil.copy(next(study.glob(f"{row['id']}_*")), "new")
    shutil.copy(study / "participants.tsv", "new")
    if norm == "domain":
        assert_refused(mnorm("predict", only_run(), "new"), "site02", "--calibrate")
    calibrate = ["--calibrate", "new"] * (norm == "domain")
    rows = table(mnorm("predict", only_run(), "new", *calibrate))
    expected = [row["probabilities"][1] for row in scored]
    assert [float(row["p_patient"]) for row in rows] == pytest.approx(expected, abs=1e-4)

    first = min(Path("new").glob("sub-*"))
    (row,) = table(mnorm("predict", only_run(), first, *calibrate))
    assert float(row["p_patient"]) == pytest.approx(expected[0], abs=1e-4)
    model = load_model(only_run())
    answer = model.predict(np.loadtxt(first, skiprows=1), calibrate="new" if calibrate else None)
    assert answer.probabilities[0, 1] == pytest.approx(expected[0], abs=1e-4)


def test_without_sites_nothing_adapts_and_a_norm_that_trains_is_refused(mnorm, study):
    rows = (study / "participants.tsv").read_text().splitlines()
    Path("few.tsv").write_text("\n".join(row.rpartition("\t")[0] for row in rows))
    plan = ("evaluate", f"data.path={study}", "data.labels=few.tsv", "--plan")
    assert "No adaptation" in mnorm(*plan).out
    for mistake, cause in ("norm=armagnac", "trains no norm"), ("data.domain=lab", "lab"):
        outcome = mnorm(*plan, "data.label=diagnosis", mistake)
        assert_refused(outcome, cause)
