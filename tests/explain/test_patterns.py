"""The laws of the patterns, against SciPy, DIPY and the networks' own layers."""

from unittest import mock

import numpy as np
import pytest
import torch
from dipy.reconst.dti import fractional_anisotropy
from dipy.reconst.odf import gfa
from scipy.special import softmax
from scipy.stats import linregress

from manifoldnorm.explaining import (
    Decisions,
    Spectra,
    association,
    edge_pattern,
    log_odds,
    source_patterns,
    voxel_pattern,
)
from manifoldnorm.explaining.filters import filter_bank
from manifoldnorm.explaining.signals import covariances
from manifoldnorm.models.networks import FilterNet, Task, TSMNet


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def decided(values, targets=None, sets=None):
    targets = values if targets is None else targets
    sets = np.zeros(len(values), int) if sets is None else sets
    return Decisions(values[:, None], targets[:, None], sets)


def test_log_odds_are_the_logits_difference_even_where_a_probability_rounds_to_one():
    logits = np.array([[0, 0.5], [0, 40], [30, -30]], np.float32)
    found = log_odds(softmax(logits, 1).astype(float))
    np.testing.assert_allclose(found[:, 1], [0.5, 40, -60], rtol=1e-5)


def test_it_is_a_regression_within_sets_on_the_samples_that_have_a_value(rng):
    sets, (s, noise) = rng.integers(0, 3, 60), rng.normal(size=(2, 60))
    x = (s + noise + 100 * sets)[:, None] + rng.normal(size=(60, 4))
    x[:20, 1], x[:40, 2], x[:, 3] = np.nan, np.nan, 0.1 * sets
    with mock.patch.object(association, "_PIECE", 28):
        found = decided(s - 9 * sets, sets=sets).associate(lambda rows: x[rows, :, None], 4)
    for place, kept in enumerate([slice(None), slice(20, None)]):
        pairs, own = np.c_[s, x[:, place]][kept], sets[kept]
        pairs -= np.array([pairs[own == k].mean(0) for k in range(3)])[own]
        line = linregress(*pairs.T)
        assert found.decision[0, place] == pytest.approx(line.rvalue)
        assert found.slope[0, place, 0] == pytest.approx(line.slope * pairs[:, 0].std(ddof=3))
    assert np.isnan(found.effect[0, 2])
    assert found.effect[0, 3] == 0


def test_an_effect_is_neither_what_cancels_noise_nor_what_the_mistakes_follow(rng):
    truth, shared, misleading = rng.normal(size=(3, 4000))
    x = np.c_[truth + 2 * shared, shared, misleading]
    found = decided(x @ [1, -2, 1], truth).associate(lambda rows: x[rows, :, None], 3)
    np.testing.assert_allclose(found.decision[0], [10**-0.5, 0, 2**-0.5], atol=0.04)
    np.testing.assert_allclose(found.effect[0], [10**-0.5, 0, 0], atol=0.04)
    wrong = decided(-truth, truth).associate(lambda rows: x[rows, :, None], 3)
    assert not wrong.effect.any()


def test_sources_are_the_mixing_matrix_in_any_units_and_with_lost_dimensions(rng):
    s, mixing = rng.normal(size=500), rng.normal(size=(7, 4))
    mixing[:6] -= mixing[:6].mean(0)
    mixing *= np.array([1e-6, 1e-6, 1e-5, 1e-13, 1, 1, 0])[:, None]
    powers = np.exp(s[:, None] * [0, -0.5, 0.2, 0] + rng.normal(0, 0.1, (500, 4)))
    matrices = (mixing * powers[:, None] @ mixing.T)[:, None]
    found = source_patterns(matrices.__getitem__, decided(s), 2)
    np.testing.assert_allclose(found.log_power[0, 0], [-0.5, 0.2], atol=0.04)
    units = np.linalg.norm(mixing[:6], axis=1)
    for pattern, source in zip(found.patterns[0, 0], (1, 2), strict=True):
        assert abs(np.corrcoef(pattern[:6] / units, mixing[:6, source] / units)[0, 1]) > 0.995
        assert pattern[6] == 0


def test_a_region_that_is_constant_in_patients_is_no_effect_on_its_edges(rng):
    s, signals = rng.normal(size=200), rng.normal(size=(200, 5, 80))
    signals[:, 1:] += signals[:, :1]
    matrices = np.array([np.corrcoef(own) for own in signals])
    matrices[s > 0.5, 0, 1:] = matrices[s > 0.5, 1:, 0] = 0
    for found in edge_pattern(lambda rows: matrices[rows, None], decided(s)):
        assert abs(found.effect[0, 0, 0, 1:]).max() < 0.2


def test_a_turn_of_the_fibres_is_an_effect_that_fa_does_not_see(rng):
    s = rng.normal(size=50)
    angles = np.c_[0.1 * s, rng.normal(0, 0.1, 50), s]
    axes = np.stack([np.cos(angles), np.sin(angles), 0 * angles], -1)
    tensors = 0.3 * np.eye(3) + 1.4 * axes[..., None] * axes[..., None, :]
    tensors[:, 2] = 0
    found = voxel_pattern(lambda rows: tensors[rows, :, None, None], decided(s), (3, 1, 1, 3, 3))
    turned, other, outside = found.points.effect.ravel()
    assert turned > 0.98 and other < 0.3 and np.isnan(outside)
    assert found.measures["FA"][0, 0] == 0
    assert found.anisotropy[0].item() == pytest.approx(fractional_anisotropy(np.r_[1.7, 0.3, 0.3]))


def test_the_anisotropy_of_odfs_is_dipys(rng):
    roots = rng.random((9, 2, 1, 1, 30))
    found = voxel_pattern(roots.__getitem__, decided(rng.normal(size=9)), roots.shape[1:])
    np.testing.assert_allclose(found.anisotropy.ravel(), gfa(roots**2).mean(0))


def test_an_evoked_response_and_a_rhythm_are_found_at_their_time_and_frequency(rng):
    s, x = rng.normal(size=100), rng.normal(size=(100, 3, 100))
    x[:, 1, 30] += 2 * s
    x[:, 2] += np.exp(s / 2)[:, None] * np.sin(
        0.4 * np.pi * np.arange(100) + rng.random((100, 1)) * 7
    )
    spectra = Spectra(x.__getitem__, (3, 100), 100)
    assert spectra.evoked(decided(s)).effect.argmax() == 130
    hertz, power = spectra.power(decided(s))
    channel, place = divmod(power.effect.argmax(), len(hertz))
    assert (channel, hertz[place]) == (2, 20)


@pytest.mark.parametrize("model", [FilterNet, TSMNet])
def test_the_bank_passes_what_the_network_takes_covariances_of(rng, model):
    torch.manual_seed(0)
    options = {"ridge": 1e-9, "seconds": 0.2} if model is FilterNet else {}
    network, seen = model(Task("signals", (6, 400), 2, 100.0), **options).eval(), []
    x = rng.normal(size=(4, 6, 6)) @ rng.normal(size=(4, 6, 400)) * np.hanning(400)
    if model is FilterNet:
        network.whitening.fit(torch.tensor(x).float())
    network.tangent.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    network(torch.tensor(x).float())
    bank = filter_bank(network)
    ours = covariances(bank(np.fft.rfft(x, bank.points))).ravel()
    theirs = seen[0].numpy(force=True).ravel()
    np.testing.assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=5e-3)
