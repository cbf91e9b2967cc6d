"""`mnorm pack`, and reports of packs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cli.runs import assert_refused, lines
from cli.stored import FIXTURE, HARD, rows, store

PACK = Path("shared.runs.jsonl")


def pack(mnorm, *sources):
    return mnorm("pack", *(sources or ["runs"]), "--out", PACK)


def train_on_patients(mnorm, target, *settings):
    signals = np.random.default_rng(0).normal(size=(24, 3, 30))
    subject = [f"patient-{k // 4}" for k in range(24)]
    np.savez("own.npz", X=signals, y=target, subject=subject, session=np.arange(24) // 2 % 2)
    trained = mnorm("train", "data=spd", "data.path=own.npz", *settings, "trainer.epochs=1")
    assert trained.code == 0, trained.err


@pytest.mark.parametrize("target", [np.arange(24) % 2, np.linspace(0.5, 9.5, 24)])
def test_a_pack_gives_the_same_page_and_names_no_sample_or_path(mnorm, target):
    signals = np.random.default_rng(0).normal(size=(24, 3, 30))
    ids = [f"patient-{k}" for k in range(24)]
    np.savez("private.npz", X=signals, y=target, ids=ids, subject=np.arange(24) // 6)
    data = "data=spd", f"data.path={Path('private.npz').absolute()}", "data.name=study"
    trained = mnorm("train", "-m", *data, "folds=2", "fold=0,1", "trainer.epochs=1")
    assert "patient-" in next(Path("runs").glob("*/predictions.jsonl")).read_text(), trained.err
    identify = ["--identify"] * (target.dtype == float)  # only a quantity's groups need it
    assert "2 runs" in pack(mnorm, "runs", *identify).err
    assert not any(word in PACK.read_text() for word in ("patient-", "private", "/"))
    tables = [mnorm("report", runs, "--format", "markdown").out for runs in ("runs", PACK)]
    assert tables[0] == tables[1]
    assert "by subject" in tables[1]
    pages = [mnorm("report", runs, "--format", "html").out for runs in ("runs", PACK)]
    assert pages[0].count("<img") == pages[1].count("<img") > 2


@pytest.mark.parametrize("target", [np.arange(24) // 4 % 2, np.arange(24) // 4 + 0.5])
def test_a_pack_ties_no_patient_to_a_target_unless_asked(mnorm, target):
    train_on_patients(mnorm, target, "folds=3")
    assert "--identify" in pack(mnorm).err
    assert "patient-" not in PACK.read_text()
    assert "(n=1)" in mnorm("report", PACK).out

    assert pack(mnorm, "runs", "--identify").code == 0
    assert mnorm("report", PACK).out == mnorm("report").out
    assert_refused(pack(mnorm), "would lose its groups' names")


@pytest.mark.parametrize(
    "split",
    [
        "split.test=[patient-1,patient-2]",
        "split.method=leave-one-out",
        "split.method=group-k-fold folds=6",
    ],
)
def test_a_split_that_tells_which_patient_was_scored_is_packed_only_if_asked(mnorm, split):
    train_on_patients(mnorm, np.arange(24) // 4 % 2, *split.split())
    assert_refused(pack(mnorm), "could disclose it")
    assert not PACK.exists()
    assert pack(mnorm, "runs", "--identify").code == 0


@pytest.mark.parametrize(
    "split", ["split.test=[patient-1] split.validation=[patient-0]", "split.test=[patient-0]"]
)
def test_a_patient_who_was_held_out_and_never_scored_is_named_only_if_asked(mnorm, split):
    target = np.where(np.arange(24) < 4, 1, np.arange(24) % 2)
    train_on_patients(mnorm, target, *split.split())
    if "validation" not in split:
        next(Path("runs").glob("*/result.json")).unlink()
    assert_refused(pack(mnorm), "could disclose it")


def test_one_patients_mixed_session_does_not_vouch_for_anothers(mnorm):
    signals = np.random.default_rng(0).normal(size=(24, 3, 30))
    subject, session = np.arange(24) // 12, np.arange(24) // 6 % 2
    target = np.where((subject == 0) & (session == 1), 1, np.arange(24) % 2)
    np.savez("own.npz", X=signals, y=target, subject=subject, session=session)
    split = "split.within=subject", "split.by=session", "split.test=[1]"
    assert mnorm("train", "data=spd", "data.path=own.npz", *split, "trainer.epochs=1").code == 0
    assert_refused(pack(mnorm), "could disclose it")


def test_no_merge_brings_back_the_names_of_patients_with_one_value(mnorm):
    train_on_patients(mnorm, np.arange(24) // 4 + 0.5, "folds=3")
    named = Path("named.runs.jsonl")
    mnorm("pack", "runs", "--identify", "--out", named)
    assert pack(mnorm, named).code == 0
    unnamed = PACK.read_text()
    assert "patient-" not in unnamed

    next(Path("runs").glob("*/predictions.jsonl")).unlink()
    assert pack(mnorm, "runs", PACK).code == 0
    assert PACK.read_text() == unnamed

    assert pack(mnorm, PACK, named, "--identify").code == 0
    assert PACK.read_text() == named.read_text()


def test_a_run_without_a_score_brings_no_name_into_a_pack_that_hid_them(mnorm):
    train_on_patients(mnorm, np.arange(24) // 4 % 2, "folds=3")
    pack(mnorm)
    shutil.rmtree("runs")
    train_on_patients(mnorm, np.arange(24) // 4 % 2, "folds=3", "model=spdnet", "trainer.lr=0.3")
    next(Path("runs").glob("*/result.json")).unlink()
    assert "2 runs" in pack(mnorm, "runs", PACK).err
    assert "patient-" not in PACK.read_text()


def test_groups_of_many_classes_keep_their_names_from_pack_to_pack(mnorm):
    train_on_patients(mnorm, np.arange(24) % 2, "folds=3", "norm=domain")
    pack(mnorm)
    before = PACK.read_text()
    assert all(key in before for key in ('"features"', '"group_scores"', "patient-"))
    assert pack(mnorm, PACK).code == 0
    assert PACK.read_text() == before


@pytest.mark.parametrize("held_out", ["fold=0", "fold=1", "fold=2"])
def test_features_do_not_tell_the_one_class_of_a_domain(mnorm, held_out):
    target = np.where(np.arange(24) < 4, 1, np.arange(24) % 2)
    train_on_patients(mnorm, target, "folds=3", held_out, "norm=domain")
    assert "features are left out" in pack(mnorm).err
    assert "patient-0" not in PACK.read_text()
    assert pack(mnorm, "runs", "--identify").code == 0
    assert '"features"' in PACK.read_text()
    assert_refused(pack(mnorm), "add --identify")


def test_a_patients_own_model_of_a_quantity_is_packed_only_if_asked(mnorm):
    within = "split.within=subject", "split.by=session", "folds=2"
    train_on_patients(mnorm, np.linspace(0.5, 9.5, 24), *within)
    assert_refused(pack(mnorm), "split.within names the subject")
    assert pack(mnorm, "runs", "--identify").code == 0


def test_joined_packs_with_rival_scores_are_not_replaced_by_one_of_them(mnorm):
    joined = ""
    for score in (0.9, 0.5):
        folder = store(score)
        pack(mnorm)
        joined += PACK.read_text()
        PACK.unlink(), shutil.rmtree(folder)
    PACK.write_text(joined)
    assert_refused(pack(mnorm, PACK), "with another score")
    assert PACK.read_text() == joined


def test_a_thinned_folder_takes_nothing_from_its_pack(mnorm):
    shutil.copytree(FIXTURE.parent, "runs/old")
    pack(mnorm)
    before = PACK.read_bytes()
    next(Path("runs").rglob("metrics.jsonl")).unlink()
    assert_refused(pack(mnorm), "whole or in part")
    assert pack(mnorm, "runs", PACK).code == 0
    assert PACK.read_bytes() == before


def test_another_score_does_not_replace_a_packed_one(mnorm):
    folder = store(0.9)
    pack(mnorm)
    shutil.rmtree(folder)
    store(0.5)
    assert_refused(pack(mnorm), "another score")
    assert_refused(pack(mnorm, "runs", PACK), "another score")


def test_a_run_of_the_first_release_keeps_its_scores(mnorm):
    shutil.copytree(FIXTURE.parent, "runs/old")
    pack(mnorm)
    assert mnorm("report", PACK).out == mnorm("report").out


def test_a_pack_of_version_1_opens_whole(mnorm):
    shutil.copytree(FIXTURE.parents[1], "runs")
    assert mnorm("report", FIXTURE.parents[3] / "pack-1.runs.jsonl").out == mnorm("report").out


def test_runs_without_a_score_stay_in_their_cell(mnorm):
    store(0.9, 0, HARD)
    failed, unfinished = store(0, 1, HARD), store(0, 2, HARD)
    for folder in (failed, unfinished):
        (folder / "result.json").unlink()
    (failed / "failure.txt").write_text("no space left on '/home/a name/runs' or C:\\disk")
    pack(mnorm)
    report = mnorm("report", PACK).out
    assert "0.900 (n=1, 1 failed, 1 unfinished)" in report
    assert "no space left on (a path) or (a path)" in report
    assert "runs/" not in PACK.read_text()


def test_a_run_counts_once_beside_its_pack_and_a_rival_copy_is_named(mnorm):
    folder = store(0.9)
    before = mnorm("report").out
    mnorm("pack", "runs", "--out", "runs/all.runs.jsonl")
    assert mnorm("report").out == before
    shutil.rmtree(folder)
    assert mnorm("report").out == before
    store(0.5)
    assert "repeats" in mnorm("report").out


def test_a_pack_grows_and_is_never_replaced_by_less(mnorm):
    store(0.9, 0)
    pack(mnorm)
    shutil.rmtree("runs")
    store(0.7, 1)
    before = PACK.read_bytes()
    assert_refused(pack(mnorm), "1 runs that these lack")
    assert PACK.read_bytes() == before
    assert pack(mnorm, "runs", PACK).code == 0
    assert "0.800 ± 0.141 (n=2)" in mnorm("report", PACK).out


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda line: json.dumps(line)[:-40], "line 1 is damaged"),
        (lambda line: json.dumps(line | {"format_version": 99}), "upgrade manifoldnorm"),
        (lambda line: json.dumps(line | {"result": None}), "record of the finished run"),
        (
            lambda line: json.dumps(line | {"result": line["result"] | {"format_version": 99}}),
            "upgrade manifoldnorm",
        ),
    ],
)
def test_a_bad_line_is_named_and_costs_no_other(mnorm, change, words):
    store(0.9, 0), store(0.7, 1)
    pack(mnorm)
    first, second = lines(PACK)
    PACK.write_text(f"{change(first)}\r\n\r\n{json.dumps(second)}")
    outcome = mnorm("report", PACK)
    assert words in outcome.out
    assert "0.700 (n=1)" in rows(outcome, "ManifoldNet-GN")[0]
    assert_refused(pack(mnorm, PACK), "would lose")


def test_mistakes_are_refused(mnorm):
    store(0.9)
    assert_refused(mnorm("pack", "runs", "--out", "runs.zip"), ".runs.jsonl")
    assert_refused(pack(mnorm, "runs", "absent"), "absent does not exist")
    assert_refused(mnorm("report", PACK), "does not exist")
    PACK.write_text("notes")
    assert_refused(mnorm("report", PACK), "line 1 is damaged")
    assert_refused(pack(mnorm), "is not a pack")
    assert_refused(mnorm("report", next(Path("runs").glob("*/run.json"))), "nor a pack")
