"""`mnorm check` passes a sound machine, fails a wrong number, and names nobody."""

import getpass
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from cli.runs import assert_refused

from manifoldnorm.cli.checking import epochs, steps
from manifoldnorm.models import TangentReLU, linalg

WRONG_LOG = """
import sys
from manifoldnorm.cli.main import main
from manifoldnorm.models.linalg.engine.cuda import source

source._TEMPLATES["log"] = "(1.01 * tl.log({}))"
sys.exit(main())
"""


def failures(page):
    return [line for line in page.splitlines() if line.startswith("  FAILED")]


def test_a_sound_machine_passes(mnorm, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(steps, "choices", lambda group: ["manifoldnet-le-bn", "tangent"])
    monkeypatch.setattr(epochs, "_CLIPS", 8)
    outcome = mnorm("check")
    assert outcome.code == 0 and "Every check passed" in outcome.out, outcome.out
    subjects = ["numba on cpu, float32", "plain on cpu, float64", "manifoldnet-le-bn, spd, cpu"]
    subjects += [
        "NCCL" if torch.cuda.is_available() else "gloo, 2 ranks",
        "manifoldnet-gn, 8 clips",
    ]
    assert all(re.search(f"ok +{subject}", outcome.out) for subject in subjects)
    assert torch.__version__ in outcome.out and "/" not in outcome.out


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda y, x: y * 1.0001, "sqrtm of 3 x 3"),
        (lambda y, x: y + 1e-3 * (x - x.detach()), "the gradient of sqrtm"),
        (lambda y, x: y * torch.nan, "the error is nan"),
    ],
)
def test_a_wrong_number_fails(mnorm, monkeypatch, spoil, named):
    monkeypatch.setenv("MNORM_BACKEND", "plain")
    monkeypatch.setattr(linalg, "sqrtm", lambda x, right=linalg.sqrtm: spoil(right(x), x))
    outcome = mnorm("check", "numerics", "--device", "cpu")
    assert outcome.code == 1 and "2 of 2 checks FAILED" in outcome.out
    assert all(named in line for line in failures(outcome.out))


def test_a_model_that_is_wrong_in_float32_fails(mnorm, monkeypatch):
    def forward(self, x, right=TangentReLU.forward):
        return right(self, x) if x.dtype == torch.float64 else x

    monkeypatch.setattr(TangentReLU, "forward", forward)
    monkeypatch.setattr(steps, "choices", lambda group: ["manifoldnet-le-bn", "spdnet"])
    outcome = mnorm("check", "models", "--device", "cpu")
    assert outcome.code == 1 and "2 of 3 checks FAILED" in outcome.out


def test_every_built_in_model_passes(mnorm, monkeypatch):
    monkeypatch.setenv("MNORM_BACKEND", "plain")  # nothing to compile
    outcome = mnorm("check", "models", "--device", "cpu")
    assert outcome.code == 0, failures(outcome.out)
    assert all(f" {model}, " in outcome.out for model in steps.choices("model"))


def test_an_error_reaches_the_page_without_names(mnorm, monkeypatch):
    def failing(x):
        raise OSError(
            f"ada on node7.uni.edu (10.1.2.3) cannot load {Path.cwd()}/k.so or '/home/A B/x'\nmore"
        )

    monkeypatch.setenv("MNORM_BACKEND", "plain")
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(socket, "gethostname", lambda: "node7")
    monkeypatch.setattr(linalg, "logm", failing)
    line = failures(mnorm("check", "numerics", "--device", "cpu").out)[0]
    assert line.endswith("OSError: <user> on <host> (<address>) cannot load <path> or '<path>'")


def test_mistakes_are_one_line(mnorm, monkeypatch):
    assert_refused(mnorm("check", "--device", "gpu"), "auto, cpu, cuda")
    assert_refused(mnorm("check", "sped"), "sped")
    monkeypatch.setenv("MNORM_BACKEND", "fast")
    assert_refused(mnorm("check"), "MNORM_BACKEND", "fast")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert_refused(mnorm("check"), "without torchrun")


@pytest.fixture
def with_wrong_kernel(tmp_path):
    """Runs `mnorm` in Triton's interpreter, where every logarithm is 1% too large."""
    pytest.importorskip("triton")
    variables = {
        "TRITON_INTERPRET": "1",
        "TRITON_CACHE_DIR": str(tmp_path / "triton"),
        "MNORM_BACKEND": "triton",
        "CUDA_VISIBLE_DEVICES": "",
    }

    def run(*arguments):
        command = [sys.executable, "-c", WRONG_LOG, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )

    return run


def test_a_wrong_kernel_fails_the_check(with_wrong_kernel):
    done = with_wrong_kernel("check", "numerics")
    assert done.returncode == 1, done.stderr
    assert re.search("ok +triton on cpu, float32", done.stdout)  # since torch took its place
    assert any("logm" in line for line in failures(done.stdout))
    assert all("replaced by torch" in line for line in failures(done.stdout))


def test_a_wrong_kernel_is_replaced_in_training(with_wrong_kernel, mnorm):
    signals = np.random.default_rng(0).normal(size=(10, 3, 12))
    np.savez("set.npz", X=(signals @ signals.mT).astype("float32"), y=np.arange(10) % 2)
    train = ["train", "data=spd", "data.path=set.npz", "model.sizes=[]", "norm=none"]
    train += ["trainer.epochs=2", "split.test_size=0", "trainer.device=cpu"]
    done, sound = with_wrong_kernel(*train, "paths.runs=planted"), mnorm(*train)
    assert done.returncode == 0 and done.stderr.count("KernelWarning") == 1, done.stderr
    found, expected = (re.findall(r"loss (\S+)", err) for err in (done.stderr, sound.err))
    assert len(found) == 2 and [*map(float, found)] == pytest.approx(
        [*map(float, expected)], abs=2e-4
    )
