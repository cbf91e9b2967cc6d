"""The programs in examples/ run, and show what they say."""

import runpy
from pathlib import Path

import numpy as np
import torch

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_calibration_helps_new_subjects():
    scope = run("eeg_adaptation")
    assert np.mean(scope["adapted"]) > max(0.9, np.mean(scope["unadapted"]) + 0.1)


def test_the_deep_network_learns_down_to_its_first_layer():
    scope = run("deep_network")
    assert scope["accuracy"] > 0.8
    assert scope["network"][0].weight.grad.any()


def test_the_new_manifold_trains_and_has_aitchisons_mean_and_distance():
    scope = run("new_manifold")
    assert scope["accuracy"] > 0.9

    simplex, x = scope["simplex"], scope["x"][0, 0].double()
    geometric = x.prod(0) ** (1 / len(x))
    torch.testing.assert_close(simplex.mean(x), geometric / geometric.sum())
    ratios = (x[:2, :, None] / x[:2, None]).log()
    expected = (ratios[0] - ratios[1]).square().sum() / (2 * simplex.n)
    torch.testing.assert_close(simplex.squared_dist(x[0], x[1]), expected)
