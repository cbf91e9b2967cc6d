from pathlib import Path

import numpy as np
import pytest
from cli.eeg import LABELS, OWN_DATA, SUBJECTS, matrices, save, signals
from cli.runs import assert_refused, lines, only_run, result, weights
from sklearn.model_selection import GroupKFold

from manifoldnorm.data_prep import PreparedSet


def predictions(root="runs"):
    return lines(only_run(root) / "predictions.jsonl")


def scored(root="runs"):
    return [int(row["id"]) for row in predictions(root)]


def with_sample(index, value):
    samples = matrices()
    samples[index] = samples[-1] = value
    return samples


@pytest.mark.parametrize(("samples", "rule"), [(signals, "oas"), (matrices, "floor")])
def test_singular_data_trains_by_default_with_subjects_kept_whole(mnorm, samples, rule):
    save(X=samples())
    assert "Shrunk 60 samples" in mnorm(*OWN_DATA[:3]).err
    record = result(only_run())
    assert (record["model"], record["norm"]) == ("spdnet", "bn")
    assert record["test_accuracy"] > 0.8
    assert record["dataset"]["class_names"] == ["left", "right"]
    shrinkage = record["dataset"]["notes"]["shrinkage"]
    assert shrinkage["rule"] == rule
    assert 0 < shrinkage["median"] <= shrinkage["largest"] < 0.2
    assert np.isin(SUBJECTS, SUBJECTS[scored()]).sum() == len(scored())


@pytest.mark.parametrize("model", [("norm=bn",), ("norm=none",), ("model=manifoldnet",)])
def test_volts_and_microvolts_give_the_same_result(mnorm, model):
    windows = signals().reshape(60, 1, 4, 5, 10).swapaxes(2, 3)
    for root, scale in (("micro", 1), ("volts", 1e-6)):
        save(X=scale * windows)
        sizes = ["model.channels=[2,2]"] if "model=manifoldnet" in model else []
        assert mnorm(*OWN_DATA, *model, *sizes, f"paths.runs={root}").code == 0
    micro, volts = ([row["probabilities"] for row in predictions(r)] for r in ("micro", "volts"))
    np.testing.assert_allclose(micro, volts, atol=1e-6)


def test_test_samples_decide_nothing(mnorm):
    save()
    mnorm(*OWN_DATA)
    changed = matrices()
    changed[scored()] = 1e3 * np.eye(4)
    save(X=changed)
    mnorm(*OWN_DATA, "paths.runs=changed")
    first, second = weights(only_run()), weights(only_run("changed"))
    assert all(first[key].equal(second[key]) for key in first)


def test_group_k_fold_is_scikit_learns(mnorm):
    save()
    for fold, (_, test) in enumerate(GroupKFold(3).split(LABELS, groups=SUBJECTS)):
        split = ("split.method=group-k-fold", "folds=3", f"fold={fold}", "seed=5")
        mnorm(*OWN_DATA, *split, f"paths.runs=fold{fold}")
        assert scored(f"fold{fold}") == test.tolist()


@pytest.mark.parametrize(
    "arrays",
    [
        {"y": LABELS.astype("S")},
        {"y": np.strings.add(LABELS, " ")[:, None]},
        {"y": np.array([2.0, 7.0] * 30), "class_names": ["left", "right"]},
        {"y": np.array([1, 2] * 30), "class_names": ["rest", "left", "right"]},
        {"X": None, "x": np.asfortranarray(matrices()).astype(">f8")},
        {"group": None, "Groups": SUBJECTS.astype(float)},
    ],
)
def test_other_ways_of_saving_give_the_same_set(mnorm, arrays):
    def fingerprint():
        folder = Path(mnorm("prepare-data", *OWN_DATA[1:]).out.strip())
        return PreparedSet(folder).manifest.fingerprint

    save()
    clean = fingerprint()
    save(**arrays)
    assert fingerprint() == clean


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"X": with_sample(7, np.nan)}, ["sample 7 ", "NaN", "drop"]),
        ({"X": with_sample(8, np.diag([1, 1, 1, -0.1]))}, ["sample 8 ", "indefinite", "drop"]),
        ({"X": with_sample(9, np.triu(np.ones(4)))}, ["sample 9 ", "not symmetric", "holds"]),
        ({"X": with_sample(3, 0)}, ["sample 3 ", "no variance"]),
        ({"X": matrices() + 0j}, ["complex", "real"]),
        ({"X": signals().mT}, ["50 channels", "swapaxes"]),
        ({"X": np.ones((60, 16))}, ["(60, 16)", "(N, n, n)"]),
        ({"X": np.array([np.eye(2), np.eye(3)], object)}, ["X is a pickled", "np.stack"]),
        ({"y": LABELS.astype(object)}, ["y is a pickled", "np.array(y, str)"]),
        ({"y": LABELS[:58]}, ["60 samples", "y has 58", "sample 58 "]),
        ({"group": SUBJECTS[:-1]}, ["group has 59", "sample 59 "]),
        ({"y": None, "labels": LABELS}, ["no array y", "labels"]),
        ({"y": np.where(np.arange(60) == 4, np.nan, 1)}, ["sample 4 has no y"]),
        ({"y": np.linspace(0, 1, 60)}, ["sample 1 ", "whole numbers"]),
        ({"y": np.eye(2)[[0, 1] * 30]}, ["argmax"]),
        ({"y": np.zeros(60)}, ["two or more"]),
        ({"y": np.where(np.arange(60) == 6, "up", LABELS)}, ["up", "sample 6", "lower folds"]),
        ({"group": SUBJECTS % 2}, ["2 groups", "lower folds"]),
    ],
)
def test_bad_data_gets_one_line(mnorm, arrays, words):
    save(**arrays)
    assert_refused(mnorm(*OWN_DATA), *words)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("data.shrinkage=0", ["sample 0 is singular", "auto"]),
        ("data.shrinkage=2", ["data.shrinkage=2", "auto"]),
        ("data.path=absent.npz", ["absent.npz", "No such file"]),
        ("data.path=cut.npz", ["cut.npz", "damaged"]),
        ("norm=ln", ["norm=ln", "one matrix"]),
        ("model.sizes=[5]", ["BiMap", "singular"]),
        ("trainer.patience=3", ["trainer.validation"]),
    ],
)
def test_bad_settings_get_one_line(mnorm, setting, words):
    save()
    Path("cut.npz").write_bytes(Path("eeg.npz").read_bytes()[:3000])
    assert_refused(mnorm(*OWN_DATA, setting), *words)
