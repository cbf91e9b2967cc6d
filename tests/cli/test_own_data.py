import zipfile
from pathlib import Path

import numpy as np
import pytest
from cli.eeg import LABELS, OWN_DATA, SUBJECTS, matrices, save, signals
from cli.runs import assert_refused, lines, only_run, result, run_folders, weights
from scipy.io import savemat
from sklearn.model_selection import GroupKFold

from manifoldnorm import load_model
from manifoldnorm.data_prep import PreparedSet


def predictions(root="runs"):
    return lines(only_run(root) / "predictions.jsonl")


def scored(root="runs"):
    return [int(row["id"]) for row in predictions(root)]


def with_diagonal(value):
    return np.where(np.eye(4), value, [np.corrcoef(signal) for signal in signals()])


def with_sample(index, value):
    samples = matrices()
    samples[index] = samples[-1] = value
    return samples


@pytest.mark.parametrize("samples", [signals, matrices])
def test_singular_data_trains_by_default_with_subjects_kept_whole(mnorm, samples):
    save(X=samples(), group=None, participant_id=SUBJECTS)
    mnorm(*OWN_DATA[:3])
    record = result(only_run())
    assert (record["model"], record["norm"]) == ("spdnet", "bn")
    assert record["test_accuracy"] > 0.8
    assert record["dataset"]["class_names"] == ["left", "right"]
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


@pytest.mark.parametrize("seed", range(4))
def test_no_channels_unit_changes_a_prediction(mnorm, seed):
    rng = np.random.default_rng(seed)
    samples = signals()[..., : (50, 3)[seed // 2]]
    samples[rng.random((60, 4)) < 0.03 * (seed % 2)] = 0
    units = 10 ** rng.uniform(-6, 6, (4, 1))
    prefixes = 1e3 ** rng.integers(-2, 3, (4, 1))
    holds = "matrices" if seed == 1 else "signals"

    def given(factors):
        scaled = factors * samples
        return scaled @ scaled.mT if holds == "matrices" else scaled

    answers = []
    for root, factors in (("plain", 1), ("scaled", units)):
        save(X=given(factors))
        mnorm(*OWN_DATA, f"data.holds={holds}", f"paths.runs={root}")
        model = load_model(only_run(root))
        answers += [model.predict(given(f)).probabilities for f in (factors, factors * prefixes)]
    for answer in answers[1:]:
        np.testing.assert_allclose(answer, answers[0], atol=1e-6)


def _white(rng):
    samples = rng.normal(size=(120, 14, 90))
    samples[1::2, 5] *= 0.5
    return samples


def _under_strong_noise(rng):
    return _white(rng) + 1e3 * rng.normal(size=(14, 2)) @ rng.normal(size=(120, 2, 90))


def _with_flat_channels(rng):
    samples = 1e-6 * _white(rng)
    samples[:, 0], samples[rng.random(120) < 0.2, 1] = 3, 0
    return samples


def _flat_in_one_class(rng):
    samples = rng.normal(size=(6, 6)) @ rng.normal(size=(120, 6, 90))
    samples[1::2, 2] = 0
    return samples


def _faint_in_one_class(rng):
    samples = rng.normal(size=(6, 6)) @ rng.normal(size=(120, 6, 90))
    samples[1::2, 2] *= 1e-6
    return samples


def _of_low_rank(rng):
    return rng.normal(size=(16, 6)) @ _white(rng)[:, :6]


@pytest.mark.parametrize(
    "draw",
    [
        _white,
        _under_strong_noise,
        _with_flat_channels,
        _flat_in_one_class,
        _faint_in_one_class,
        _of_low_rank,
    ],
)
def test_no_default_erases_a_class_difference(mnorm, draw):
    save(X=draw(np.random.default_rng(0)), y=np.arange(120) % 2, group=None)
    mnorm(*OWN_DATA[:3], "trainer.device=cpu")
    assert result(only_run())["test_accuracy"] > 0.9


def test_a_trigger_that_holds_the_label_changes_nothing(mnorm):
    for root, codes in (("flat", 0), ("coded", np.where(LABELS == "left", 1, 8)[:, None])):
        samples = np.concatenate([1e-5 * signals(), np.zeros((60, 1, 50))], 1)
        samples[:, 4, 10:13] = codes
        save(X=samples, ch_names=[*"abcd", "STI 014"])
        outcome = mnorm(*OWN_DATA, f"paths.runs={root}")
    assert "event codes in a channel (STI 014)" in outcome.err
    assert predictions("flat") == predictions("coded")


def test_masked_tensors_train_in_any_unit_and_are_counted(mnorm):
    sizes = np.random.default_rng(0).uniform(0.9, 1.1, (60, 3, 2, 2, 1, 3))
    sizes[1::2, ..., 0] *= 3
    tensors = sizes * np.eye(3)
    tensors[:, 0, 0], tensors[7, 2, 1, 1, 2, 2] = 0, -0.02
    for root, unit in (("um", 1), ("m", 1e-9)):
        save(X=unit * tensors[:, None])
        outcome = mnorm(*OWN_DATA, "trainer.epochs=10", f"paths.runs={root}")
    assert "120 voxels of 60 samples are empty" in outcome.err
    assert "1 tensors of 1 samples" in outcome.err
    assert result(only_run("m"))["test_accuracy"] == 1
    um, m = ([row["probabilities"] for row in predictions(root)] for root in ("um", "m"))
    np.testing.assert_allclose(um, m, atol=1e-6)


def test_settings_that_store_the_same_matrices_are_other_runs(mnorm):
    save()
    mnorm(*OWN_DATA)
    mnorm(*OWN_DATA, "data.shrinkage=0.5")
    save(ch_names=[*"abcd"])
    mnorm(*OWN_DATA)
    assert len(run_folders()) == 3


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
        {"y": np.array([0, 2] * 30), "class_names": ["left", "rest", "right"]},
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
        ({"X": with_diagonal(0)}, ["sample 0 ", "zeros on its diagonal", "ones"]),
        ({"X": with_diagonal([0, 2e-16, -1e-16, 0])}, ["sample 0 ", "zeros on its diagonal"]),
        ({"X": with_diagonal(np.inf)}, ["sample 0 ", "Fisher", "np.tanh"]),
        ({"X": np.stack([matrices()] * 3, -1)}, ["np.moveaxis(X, -1, 1)"]),
        ({"X": np.stack([matrices()] * 4, -1)}, ["np.moveaxis(X, -1, 1)"]),
        ({"X": np.stack([matrices()] * 9, -1)}, ["np.moveaxis(X, -1, 1)"]),
        ({"X": np.moveaxis(signals(), 0, -1)}, ["np.moveaxis(X, -1, 0)"]),
        ({"X": np.ones((60, 8, 8, 8, 6))}, ["six components"]),
        ({"X": matrices() * (1 + 1j)}, ["sample 0 ", "not Hermitian"]),
        ({"X": signals().mT}, ["50 channels", "swapaxes"]),
        ({"X": np.ones((60, 16))}, ["(60, 16)", "(N, n, n)"]),
        ({"X": np.array([np.eye(2), np.eye(3)], object)}, ["X is a pickled", "np.stack"]),
        ({"y": LABELS.astype(object)}, ["y is a pickled", "np.array(y, str)"]),
        ({"y": LABELS[:58]}, ["60 samples", "y has 58", "sample 58 "]),
        ({"group": SUBJECTS[:-1]}, ["group has 59", "sample 59 "]),
        ({"y": None, "labels": LABELS}, ["no array y", "labels"]),
        ({"y": np.where(np.arange(60) == 4, np.nan, 1)}, ["sample 4 has no y"]),
        ({"y": np.arange(20, 80)}, ["60 values", "data.target=number"]),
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
        ("model.sizes=[0]", ["out_features", "positive"]),
        ("trainer.patience=3", ["trainer.validation"]),
    ],
)
def test_bad_settings_get_one_line(mnorm, setting, words):
    save()
    Path("cut.npz").write_bytes(Path("eeg.npz").read_bytes()[:3000])
    assert_refused(mnorm(*OWN_DATA, setting), *words)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("eeg.mat", ["MATLAB", "data=eeg", "np.savez"]),
        ("eeg.EDF", ["data=eeg"]),
        ("eeg-epo.fif.gz", ["data=eeg"]),
        ("eeg.x", ["not a NumPy", "np.savez"]),
    ],
)
def test_other_formats_are_named_and_not_called_damaged(mnorm, name, words):
    savemat(name, {"X": signals()}, appendmat=False)
    outcome = mnorm(*OWN_DATA, f"data.path={name}")
    assert_refused(outcome, name, *words)
    assert "damaged" not in outcome.err


@pytest.mark.parametrize(
    ("shape", "words"),
    [((60, 1, 9000, 9000, 3, 3), "limit is 64 GB"), ((60, 1, 900, 900, 3, 3), "declares")],
)
def test_a_huge_array_is_refused_from_its_header(mnorm, shape, words):
    save(X=None)
    with zipfile.ZipFile("eeg.npz", "a") as archive, archive.open("X.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
    assert_refused(mnorm(*OWN_DATA), words)


def test_short_signals_cannot_ask_for_huge_matrices(mnorm):
    save(X=np.zeros((2, 200, 1000, 2), "i1"), y=[0, 1], group=None)
    assert_refused(mnorm(*OWN_DATA, "data.holds=signals"), "limit is 134,217,728")


def test_names_for_too_many_or_too_few_channels_are_refused(mnorm):
    save(ch_names=[*"abcd"])
    mnorm(*OWN_DATA)
    for key, names in (("ch_names", [*"dcba", "EOG"]), ("Regions", [*"dcb"])):
        save(**{key: names})
        for command in (OWN_DATA, ("predict", str(only_run()), "eeg.npz")):
            assert_refused(mnorm(*command), f"4 channels and {key} has {len(names)} names")


def test_arrays_that_a_prediction_does_not_use_are_named(mnorm):
    save(channels=4, regions=SUBJECTS)
    mnorm(*OWN_DATA)
    save(sensors=[*"dcba"])
    assert "not used to predict: sensors\n" in mnorm("predict", str(only_run()), "eeg.npz").err
