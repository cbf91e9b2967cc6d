"""What a fit does, and what it leaves alone."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from cli import eeg
from cli.runs import only_run, weights
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from manifoldnorm import ManifoldClassifier, ManifoldRegressor, load_model
from manifoldnorm.errors import UserError

X, Y, SUBJECTS = eeg.matrices(), eeg.LABELS, eeg.SUBJECTS
QUICK = {"epochs": 3, "device": "cpu"}


def assert_same_weights(estimator, other):
    torch.testing.assert_close(estimator.model_.network.state_dict(), other, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("samples", "labels", "keys", "parameters"),
    [
        (X, Y, [], {}),
        (eeg.signals(), Y, ["seed=3", "norm=armagnac"], {"random_state": 3, "norm": "armagnac"}),
        (X, np.arange(60) % 5 == 0, ["trainer.lr=0.1"], {"lr": 0.1}),
        (X, Y, ["model.sizes=[3]"], {"settings": {"model.sizes": [3]}}),
        (X, Y, ["trainer.validation=0.3"], {"validation": 0.3}),
    ],
)
def test_the_command_line_ends_with_the_same_weights(mnorm, samples, labels, keys, parameters):
    eeg.save(X=samples, y=labels)
    assert mnorm(*eeg.OWN_DATA, "split.test_size=0", *keys).code == 0
    estimator = ManifoldClassifier(**QUICK, **parameters).fit(samples, labels, groups=SUBJECTS)
    assert_same_weights(estimator, weights(only_run()))


def test_a_fit_imports_no_application_and_leaves_no_file_and_no_word(tmp_path):
    program = """
import sys
import numpy as np
from manifoldnorm import ManifoldClassifier
X = np.random.default_rng(0).normal(size=(20, 4, 50))
ManifoldClassifier(epochs=1).fit(X, [0, 1] * 10).predict(X)
assert not {"hydra", "typer", "wandb", "manifoldnorm.cli"} & {*sys.modules}
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


def test_verbose_prints_each_epoch(capsys):
    ManifoldClassifier(**QUICK, verbose=True).fit(X, Y)
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == [
        "1/3",
        "2/3",
        "3/3",
    ]


def test_the_callers_random_state_neither_matters_nor_moves():
    first = ManifoldClassifier(**QUICK).fit(X, Y)
    torch.manual_seed(7)
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    second = ManifoldClassifier(**QUICK).fit(X, Y)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()
    assert_same_weights(second, first.model_.network.state_dict())
    other = ManifoldClassifier(**QUICK, random_state=1).fit(X, Y)
    assert (other.predict_proba(X) != first.predict_proba(X)).any()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_trains_where_the_caller_has_switched_gradients_off(mode):
    with mode():
        inside = ManifoldClassifier(**QUICK).fit(X, Y)
    assert_same_weights(inside, ManifoldClassifier(**QUICK).fit(X, Y).model_.network.state_dict())


def test_a_saved_model_predicts_the_same_everywhere(mnorm):
    estimator = ManifoldClassifier(**QUICK).fit(eeg.signals(), Y)
    expected = estimator.predict_proba(eeg.signals())
    assert (pickle.loads(pickle.dumps(estimator)).predict_proba(eeg.signals()) == expected).all()
    folder = estimator.save("model")
    assert load_model(folder).predict(eeg.signals()).probabilities == pytest.approx(expected)
    np.save("new.npy", eeg.signals())
    rows = mnorm("predict", folder, "new.npy").out.splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == [*estimator.predict(eeg.signals())]


def test_saving_replaces_a_saved_model_and_never_a_run(mnorm):
    eeg.save()
    mnorm(*eeg.OWN_DATA)
    with pytest.raises(UserError, match="choose another"):
        ManifoldClassifier(**QUICK).fit(X, Y).save(only_run())
    ManifoldClassifier(**QUICK).fit(X, Y).save("model")
    ages = np.linspace(20, 80, 60)
    expected = ManifoldRegressor(**QUICK).fit(X, ages)
    assert load_model(expected.save("model")).predict(X).predicted == [*expected.predict(X)]


def test_transform_gives_what_the_last_layer_reads():
    estimator = ManifoldClassifier(**QUICK).fit(X, Y)
    features = estimator.transform(X)
    logits = estimator.model_.last_linear(torch.from_numpy(features)).detach().numpy()
    assert logits[:, 1] - logits[:, 0] == pytest.approx(estimator.decision_function(X))
    assert features.shape == (60, len(estimator.get_feature_names_out())) == (60, 10)


def test_a_class_weight_moves_the_decision_towards_its_class():
    noise = np.random.default_rng(0).normal(size=(60, 4, 50))
    for name in ("left", "right"):
        estimator = ManifoldClassifier(class_weight={name: 100}, lr=0.1, device="cpu").fit(noise, Y)
        assert (estimator.predict(noise) == name).all()


def test_a_sample_of_no_weight_might_as_well_be_absent():
    kept = np.arange(60) < 50
    weighted = ManifoldClassifier(**QUICK).fit(X, Y, sample_weight=3.0 * kept)
    absent = ManifoldClassifier(**QUICK).fit(X[kept], Y[kept])
    assert_same_weights(weighted, absent.model_.network.state_dict())


@pytest.mark.parametrize(("n", "count", "spread"), [(8, 200, 0.1), (16, 400, 1), (6, 200, 3)])
def test_regression_comes_near_a_tuned_ridge_on_the_tangent_space(n, count, spread):
    rng = np.random.default_rng(n)
    logs = spread * rng.normal(size=(2 * count, n))
    target = logs @ rng.normal(size=n)
    target += 0.3 * target.std() * rng.normal(size=2 * count)
    factors = rng.normal(size=(n, n)) * np.exp(logs / 2)[:, None]
    matrices = factors @ factors.mT
    ridge = make_pipeline(TangentSpace(), RidgeCV(np.logspace(-4, 4, 30)))
    theirs, ours = (
        model.fit(matrices[:count], target[:count]).score(matrices[count:], target[count:])
        for model in (ridge, ManifoldRegressor(device="cpu"))
    )
    assert ours > theirs - 0.05 > 0.8


def test_a_targets_unit_changes_nothing():
    years = np.linspace(20, 80, 60)
    in_years = ManifoldRegressor(**QUICK).fit(X, years).predict(X)
    in_days = ManifoldRegressor(**QUICK).fit(X, 365 * years + 1000).predict(X)
    assert in_days == pytest.approx(365 * in_years + 1000)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"model": "spd_net"}, "choose from"),
        ({"epochs": 0}, "trainer.epochs"),
        ({"norm": "gn"}, "pools within a sample"),
        ({"settings": {"model.size": 3}}, "model.size"),
        ({"settings": {"split.by": "x"}}, "not a setting"),
        ({"patience": 2}, "validation"),
        ({"class_weight": "even"}, "balanced"),
    ],
)
def test_a_bad_parameter_is_named(parameters, words):
    with pytest.raises(ValueError, match=words):
        ManifoldClassifier(**parameters).fit(X, Y)


@pytest.mark.parametrize("name", ["y", "groups"])
def test_a_missing_value_is_named(name):
    given = {"y": Y, "groups": SUBJECTS} | {name: np.array([*Y[:7], None, *Y[8:]])}
    with pytest.raises(UserError, match=f"{name} is missing for sample 7"):
        ManifoldClassifier(**QUICK).fit(X, **given)
