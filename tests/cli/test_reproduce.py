import logging
import os
import time
from pathlib import Path

import numpy as np
import pytest
from cli.processes import TESTS
from cli.runs import OWN, assert_refused, lines, result, run_folders, stopping_in_epoch
from cli.stored import HARD, rows, store

from manifoldnorm.cli.papers.budgets import Budget
from manifoldnorm.cli.papers.experiments import plan_experiment
from manifoldnorm.cli.papers.printed import TABLE_1
from manifoldnorm.cli.sweeps import countdown

TINY = ("reproduce", "table2", *OWN, "model=tiny", "data=twins", "trainer.device=cpu")


def plan(name, budget, *overrides):
    return plan_experiment(name, Budget.named(budget), list(overrides))


def test_the_cpu_budget_covers_table_1_and_knows_every_cost():
    conditions = plan("table1", "cpu")
    assert (
        sorted(len(condition.repeats) for condition in conditions) == [2] * 14 + [3] * 15 + [10] * 4
    )
    assert {condition.plan.request.choices["model"] for condition in conditions} == set(TABLE_1)
    assert set(Budget.named("cpu").seconds_per_epoch) == set(TABLE_1)


@pytest.mark.parametrize(
    ("budget", "typed", "runs"),
    [("quick", [], 1), ("paper", [], 10), ("quick", ["fold=4,5"], 2), ("paper", ["folds=4"], 4)],
)
def test_budgets_and_what_is_typed(budget, typed, runs):
    (condition,) = plan(
        "table1", budget, "model=lstm", "data=mnist-10-15", "trainer.epochs=7", *typed
    )
    assert (len(condition.repeats), condition.epochs) == (runs, 7)
    assert bool(condition.plan.settings.smoke) == (budget == "quick")


def test_a_costly_model_is_cut_short():
    budget = Budget(rules=[], seconds_per_run=100, seconds_per_epoch={"lstm": 40, "sru": 0.01})
    lstm, sru = plan_experiment("table1", budget, ["model=lstm,sru", "data=mnist-10-15"])
    assert "trainer.epochs=2" in lstm.overrides
    assert sru.epochs == sru.plan.settings.trainer.epochs


def test_the_plan_says_which_runs_are_cut_short(mnorm):
    plan = mnorm(
        "reproduce", "table1", "model=lstm,sru", "data=mnist-10-15", "trainer.epochs=12", "--plan"
    )
    assert ["lstm" in line for line in plan.out.splitlines() if "cut short" in line] == [True]


def test_armagnac_compares_six_norms_on_the_wishart_sets_and_a_file(tmp_path):
    np.savez(tmp_path / "own.npz", X=np.tile(np.eye(3), (20, 1, 1)), y=np.arange(20) % 2)
    conditions = plan("armagnac", "cpu", "data=spd", f"data.path={tmp_path}/own.npz")
    assert [len(condition.repeats) for condition in conditions] == [5] * 12 + [25] * 6
    assert len({str(condition.plan.settings.norm) for condition in conditions}) == 6
    assert {condition.plan.settings.norm["scale"] for condition in conditions} == {False}


def test_armagnac_is_timed_at_the_size_of_its_claim():
    timed = [c.plan for c in plan("armagnac", "cpu", "norm={mean:gah}") if c.epochs == 5]
    assert [(p.layout.shape[-1], p.settings.default_epochs) for p in timed] == [(256, 5)]


def test_an_interrupted_experiment_continues_and_ends_with_its_report(mnorm):
    with stopping_in_epoch(2):
        outcome = mnorm(*TINY)
    assert outcome.code == 143
    assert outcome.err.startswith("Plan for table2 budget=cpu: 3 runs")

    outcome = mnorm(*TINY)
    assert outcome.code == 0
    assert "Continuing after epoch 1" in outcome.err
    assert "(n=3)" in outcome.out
    assert "(n=3)" in Path("runs/report.html").read_text()


def test_another_launcher_and_a_failed_run(mnorm, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", TESTS, prepend=os.pathsep)
    launcher = "launcher=joblib", "hydra.launcher.n_jobs=1"
    outcome = mnorm(*TINY, "budget=quick", *launcher, "model.fail=true,false")
    assert outcome.code == 1
    assert "SMOKE RUN" in outcome.out
    assert "1 failed" in outcome.out


@pytest.mark.parametrize(
    ("name", "runs", "row"), [("depth", 3, "12 layers"), ("jitter", 2, "±15%")]
)
def test_the_two_further_experiments(mnorm, monkeypatch, name, runs, row):
    monkeypatch.setattr("manifoldnorm.cli.reporting.formats.page.galleries", lambda section: [])
    small = "data.per_class=4", "data.size=32", "data.frames=15", "folds=2", "trainer.epochs=1"
    outcome = mnorm("reproduce", name, "budget=quick", "model=manifoldnet-le-bn", *small)
    assert outcome.code == 0
    assert row in outcome.out
    assert [result(folder)["experiment"] for folder in run_folders()] == [name] * runs
    assert all(lines(folder / "metrics.jsonl")[0]["grad_norm"] > 0 for folder in run_folders())


@pytest.mark.parametrize(
    ("name", "typed", "columns"),
    [
        ("scarcity", "split.train_size=12,6", ["2 clips a class", "4 clips a class"]),
        ("contrast", "split.train_size=6", ["contrast 0.25", "contrast 0.5", "contrast 1"]),
        ("batch", "split.train_size=6", ["batches of 2, rate 0.004", "batches of 4, rate 0.0057"]),
    ],
)
def test_an_experiment_on_fixed_test_clips_has_a_column_for_each_setting(
    mnorm, name, typed, columns
):
    small = "data.per_class=4", "data.test_per_class=2", "data.size=32", "data.frames=15"
    outcome = mnorm("reproduce", name, "budget=quick", "model=manifoldnet-le-bn", typed, *small)
    (heading,), (row,) = rows(outcome, "Model"), rows(outcome, "ManifoldNetLE-BN")
    assert " ".join(columns) in heading
    assert row.count("(n=1)") == len(run_folders())
    assert Path("runs/report.html").read_text().count("<img") == 1


def test_scarcity_gives_every_model_the_same_steps_and_cuts_none_short():
    conditions = plan("scarcity", "cpu", "split.train_size=30")
    assert [len(condition.repeats) for condition in conditions] == [5] * len(TABLE_1)
    settings = [condition.plan.settings for condition in conditions]
    assert {(s.trainer.epochs * s.trainer.epoch_steps, s.default_epochs) for s in settings} == {
        (600, 20)
    }


def test_the_authors_training_stands_apart_from_table_1(mnorm):
    trainers = {c.plan.model: c.plan.settings.trainer for c in plan("authors", "cpu")}
    assert [(t.optimizer, t.epochs) for t in trainers.values()] == [
        ("adam", 400), ("adam", 400), ("adagrad", 200), ("adadelta", 200)
    ]  # fmt: skip
    store(0.6, task=HARD, model="lstm", experiment="authors")
    outcome = mnorm("report")
    assert "Table 1" not in outcome.out
    assert rows(outcome, "paper") == ["paper 252342 4.5 0.57 ± 0.13"]


def test_depth_adds_its_deepest_networks_unless_what_is_typed_rules_them_out():
    def depths(*typed):
        conditions = plan("depth", "cpu", "trainer.lr=0.02", *typed)
        return [condition.plan.settings.model["depth"] for condition in conditions]

    assert depths() == [12] * 6 + [48] * 2 + [100] * 3
    assert depths("model=manifoldnet-bn") == [12]
    assert depths("model=manifold-resnet", "model.depth=6", "manifold=spd-le") == [6] * 3


@pytest.mark.parametrize("models", ["lstm,sru", "lstm, sru", "choice(lstm,sru)"])
def test_authors_takes_its_models_however_they_are_listed(models):
    assert [c.plan.model for c in plan("authors", "cpu", f"model={models}")] == ["lstm", "sru"]


def test_the_plan_alone_writes_nothing(mnorm):
    assert "3 runs" in mnorm(*TINY, "--plan").out
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("table2", ["Human Connectome Project", "data.root", "data=phantom"]),
        ("table9", ["table9 does not exist", "table1"]),
        ("table1 budget=fast", ["budget=fast", "quick"]),
        ("table1 trainer.epoch=3", ["trainer.epoch is not a setting"]),
        ("armagnac data=spd", ["data.path"]),
    ],
)
def test_mistakes_are_refused_before_any_work(mnorm, arguments, words):
    assert_refused(mnorm("reproduce", *arguments.split()), *words)
    assert not list(Path().iterdir())


def test_the_time_left_weighs_runs_by_cost_and_takes_no_pace_from_skipped_ones():
    words = countdown.time_left([5, 1, 2, 4], trained={1}, passed={0}, seconds=120)
    assert words == "2 of 4 runs done, about 12 min left"


def test_the_time_left_is_shown_as_jobs_end(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(logging.getLogger(countdown.__name__), "info", shown.append)
    with countdown.countdown(tmp_path, [1, 1]):
        countdown.mark_ended(tmp_path, 0, trained=True)
        deadline = time.monotonic() + 60
        while not shown and time.monotonic() < deadline:
            time.sleep(0.05)
    assert shown[0].startswith("1 of 2 runs done")
