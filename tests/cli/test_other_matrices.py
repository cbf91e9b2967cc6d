"""Complex Hermitian samples, and the other geometries of matrices, through both interfaces."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
import torch
from cli.runs import assert_refused, lines, only_run, result
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann

from manifoldnorm import ManifoldClassifier
from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.spd.hermitian import real_embedding
from manifoldnorm.models import SPD

LABELS = np.arange(80) % 2
NAMES = np.array(["a", "b", "c"])
TRAIN = ("train", "data=spd", "data.path=own.npz", "trainer.device=cpu", "trainer.epochs=15")
QUICK = {"epochs": 15, "lr": 0.05, "device": "cpu", "random_state": 0}


def signals(lead=1j):
    """The second channel follows the first by a quarter turn, in a direction that is the class."""
    z = np.random.default_rng(0).normal(size=(80, 3, 40, 2)) @ [1, 1j]
    z[:, 1] += lead * (2 * LABELS[:, None] - 1) * z[:, 0]
    return z


def spectra(lead=1j):
    z = signals(lead)
    return z @ z.conj().mT / z.shape[-1]


def predicted(mnorm, source):
    outcome = mnorm("predict", only_run(), source, "--device", "cpu")
    assert outcome.code == 0, outcome.err
    return np.array([row[2:] for row in csv.reader(io.StringIO(outcome.out))][1:], float)


def test_the_embedding_keeps_distances_and_means():
    x = spectra()[:6]
    embedded, m = torch.from_numpy(real_embedding(x)), SPD(6)
    np.testing.assert_allclose(m.dist(*embedded[:2]), 2**0.5 * distance_riemann(*x[:2]))
    np.testing.assert_allclose(m.mean(embedded), real_embedding(mean_riemann(x)), atol=1e-7)


@pytest.mark.parametrize("samples", [spectra(), signals().astype("c8")], ids=["spectra", "signals"])
def test_a_class_that_only_phase_tells_is_learned_and_predicted(mnorm, samples):
    np.savez("own.npz", X=samples, y=LABELS, ch_names=NAMES)
    assert mnorm(*TRAIN, "trainer.lr=0.05").code == 0
    assert result(only_run())["test_accuracy"] == 1
    rows = lines(only_run() / "predictions.jsonl")
    ids, stored = [int(row["id"]) for row in rows], [row["probabilities"] for row in rows]
    (folder,) = Path("data").iterdir()
    assert PreparedSet(folder).manifest.shape == (1, 6, 6)

    order = [2, 0, 1]
    moved = samples[:, order][..., order if samples.shape[-1] == 3 else slice(None)]
    np.savez("new.npz", X=moved, y=LABELS, ch_names=NAMES[order])
    mnorm("prepare-data", "data=spd", "data.path=new.npz", "paths.data=other")
    for source in ("new.npz", *Path("other").iterdir()):
        np.testing.assert_allclose(predicted(mnorm, source)[ids], stored, atol=1e-5)

    np.savez("real.npz", X=samples.real, ch_names=NAMES)
    assert_refused(mnorm("predict", only_run(), "real.npz"), "complex numbers, as in training")


@pytest.mark.parametrize("model", ["spdnet", "tangent"])
def test_the_estimators_take_complex_matrices(model):
    options = QUICK if model == "spdnet" else {}
    fitted = ManifoldClassifier(model=model, **options).fit(spectra()[:60], LABELS[:60])
    assert fitted.score(torch.from_numpy(spectra()[60:]), LABELS[60:]) == 1


def test_complex_samples_that_do_not_fit_are_refused():
    real = ManifoldClassifier(**QUICK | {"epochs": 1}).fit(spectra().real, LABELS)
    with pytest.raises(ValueError, match="complex128 values: give real numbers"):
        real.predict(spectra())
    for options, samples, message in [
        ({}, np.triu(spectra()), "sample 0 is not Hermitian"),
        ({}, np.stack([spectra()] * 4, -1), "moveaxis"),
        ({}, np.broadcast_to(1j, (80, 513, 514)), "512 complex channels"),
        ({"holds": "tensors"}, spectra(), "diffusion tensors are real"),
        ({"model": "filternet"}, signals(), "real numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            ManifoldClassifier(**options).fit(samples, LABELS)


@pytest.mark.parametrize("manifold", ["spd-lc", "correlation"])
def test_each_geometry_trains_from_the_command_line_and_from_python(mnorm, manifold):
    samples = spectra(lead=1).real
    np.savez("own.npz", X=samples, y=LABELS)
    assert mnorm(*TRAIN, "trainer.lr=0.05", f"manifold={manifold}").code == 0
    assert [result(only_run())[key] for key in ("manifold", "test_accuracy")] == [manifold, 1]
    fitted = ManifoldClassifier(manifold=manifold, **QUICK).fit(samples[:60], LABELS[:60])
    assert fitted.score(samples[60:], LABELS[60:]) == 1


@pytest.mark.parametrize(
    "choice", [{"manifold": "spd-lc"}, {"manifold": "correlation"}, {"norm": "le-bn"}], ids=str
)
def test_a_models_default_mean_gives_way_to_the_geometry(choice):
    options = {"model": "filternet", "epochs": 3, "batch_size": 10, "device": "cpu", **choice}
    samples = signals(lead=1).real
    fitted = ManifoldClassifier(random_state=0, **options).fit(samples[:60], LABELS[:60])
    assert fitted.score(samples[60:], LABELS[60:]) > 0.9
    with pytest.raises(ValueError, match="has no mean 'gah'"):
        ManifoldClassifier(settings={"norm.mean": "gah"}, **options).fit(samples, LABELS)
