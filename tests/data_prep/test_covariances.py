import numpy as np
import pytest
from scipy import stats
from sklearn.covariance import oas, shrunk_covariance

from manifoldnorm.data_prep import UserError, prepare
from manifoldnorm.data_prep.spd import covariances
from manifoldnorm.data_prep.spd.covariances import FLOOR, Covariances
from manifoldnorm.data_prep.spd.wishart import class_scales, wishart

RNG = np.random.default_rng(0)
SIGNALS = RNG.normal(size=(5, 5)) @ RNG.normal(size=(12, 5, 40)) + 7
MATRICES = np.array([np.cov(signal) for signal in SIGNALS])
REFERENCED = SIGNALS - SIGNALS.mean(1, keepdims=True)


def convert(samples, holds, shrinkage="auto"):
    matrices, amounts = zip(*Covariances(holds, shrinkage).convert(samples), strict=True)
    return np.concatenate(matrices)[:, 0], np.concatenate(amounts)


@pytest.mark.parametrize("signals", [SIGNALS, REFERENCED, SIGNALS[..., :3]])
def test_signals_become_scikit_learns_oas_estimate(signals):
    expected, amounts = zip(*(oas(signal.T) for signal in signals), strict=True)
    np.testing.assert_allclose(convert(signals, "signals")[0], expected, rtol=1e-10)
    np.testing.assert_allclose(convert(signals, "signals")[1], amounts, rtol=1e-10)


def test_a_fixed_shrinkage_is_scikit_learns():
    expected = shrunk_covariance(MATRICES, 0.2)
    np.testing.assert_allclose(convert(MATRICES, "matrices", 0.2)[0], expected)


def test_healthy_matrices_are_left_as_they_are():
    np.testing.assert_array_equal(convert(MATRICES, "matrices")[0], MATRICES)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_singular_matrices_just_reach_the_floor(dtype):
    singular = REFERENCED.astype(dtype) @ REFERENCED.astype(dtype).mT
    spectrum = np.linalg.eigvalsh(convert(singular, "matrices")[0])
    np.testing.assert_allclose(spectrum[:, 0] / spectrum.mean(1), FLOOR, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_results_follow_the_unit(scale):
    scaled = convert(scale * REFERENCED, "signals")[0]
    np.testing.assert_allclose(scaled / scale**2, convert(REFERENCED, "signals")[0], rtol=1e-9)


def test_the_first_bad_sample_is_named_across_chunks_and_causes(monkeypatch):
    monkeypatch.setattr(covariances, "_CHUNK_VALUES", 200)
    fields = np.stack([MATRICES, MATRICES], 1)
    fields[9, 1] *= -1
    fields[10, 0] = np.nan
    with pytest.raises(UserError, match=r"sample 9 at \[1\] is indefinite"):
        convert(fields, "matrices")


@pytest.mark.parametrize("inverse", [False, True])
def test_wishart_classes_have_scipys_moments(tmp_path, inverse):
    data = prepare(wishart(inverse, size=3, dof=20, classes=2, per_class=1500), tmp_path)
    samples = data.read(range(len(data)))[:, 0]
    assert samples.dtype == np.float64
    for label, scale in enumerate(class_scales(3, 2, 0.25, np.random.default_rng(0))):
        law = (stats.invwishart if inverse else stats.wishart)(20, scale)
        own = samples[data.labels == label]
        assert (abs(own.mean(0) - law.mean()) < 4 * np.sqrt(law.var() / len(own))).all()
        np.testing.assert_allclose(own.var(0), law.var(), rtol=0.3)


def test_class_scales_lie_at_the_stated_distance_from_a_shared_one():
    shared, _ = class_scales(6, 2, 0, np.random.default_rng(1))
    own = class_scales(6, 2, 0.25, np.random.default_rng(1)) - shared
    assert np.linalg.cond(shared) == pytest.approx(100, rel=1e-4)
    np.testing.assert_allclose(np.linalg.cond(own), 5)
    np.testing.assert_allclose(np.linalg.norm(own, axis=(1, 2)), np.linalg.norm(shared) / 4, 1e-5)
