"""The packaged models through the command line."""

import os
import subprocess
import sys

import pytest
import torch
from cli.processes import TESTS
from cli.runs import (
    SMALL_CLIPS,
    assert_same_run,
    curve,
    lines,
    only_run,
    result,
    run_folders,
    stopping_in_epoch,
    weights,
)

from manifoldnorm.fitting.catalogue import choices
from manifoldnorm.models.training import batches

QUICK = ("train", *SMALL_CLIPS, "trainer.epochs=2", "trainer.batch_size=9", "trainer.device=cpu")
# Adam turns the rounding error of a gradient that should be zero into a full step.
STEADY = (*QUICK, "trainer.optimizer=sgd", "trainer.lr=0.01")
PRESETS = [name for name in choices("model") if name.startswith("manifoldnet-")]


@pytest.mark.parametrize(
    "choice",
    [f"model={name}" for name in PRESETS]
    + [f"model=manifoldnet norm={norm}" for norm in ("none", "ln", "in", "le-bn")]
    + ["model=manifold-resnet model.depth=3 model.checkpoint=true norm=bn"]
    + ["manifold=spd-le norm.mean=recursive model.front_end.frames=5 model.front_end.channels=10"],
)
def test_it_resumes_bit_for_bit(mnorm, choice):
    command = (*QUICK, *choice.split())
    assert mnorm(*command, "paths.runs=whole").code == 0
    with stopping_in_epoch(2):
        mnorm(*command)
    assert "Continuing after epoch 1" in mnorm(*command).err
    assert_same_run(only_run(), only_run("whole"))


def test_two_ranks_match_one_process(mnorm):
    # Batches of 3 make shards of 2 and 1. Batches of 2 end in one sample, so in an empty shard.
    sweep = (*STEADY, "-m", "model=manifoldnet-bn", "trainer.batch_size=3,2", "trainer.epochs=1")
    sweep += ("model._target_=cli.tiny_net.precise_manifoldnet",)
    sweep += ("split.test_size=5",)  # which leaves the classes uneven, so weighted
    assert mnorm(*sweep, "paths.runs=alone").code == 0
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, *rendezvous, "--module", "manifoldnorm.cli", *sweep],
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join([TESTS, *sys.path]), "OMP_NUM_THREADS": "1"},
        check=True,
        timeout=600,
    )
    assert len(run_folders()) == 2
    for shared, alone in zip(run_folders(), run_folders("alone"), strict=True):
        assert result(shared)["hardware"]["ranks"] == 2
        assert result(shared)["settings"]["trainer.class_weight"] == "balanced"
        torch.testing.assert_close(weights(shared), weights(alone), rtol=1e-6, atol=1e-6)
        assert curve(shared) == pytest.approx(curve(alone), rel=1e-6)
        ours, theirs = (lines(folder / "predictions.jsonl") for folder in (shared, alone))
        for our, their in zip(ours, theirs, strict=True):
            assert our["id"] == their["id"]
            assert our["probabilities"] == pytest.approx(their["probabilities"], abs=1e-6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("model", "card_share"), [("manifoldnet-gn", 0.4), ("manifoldnet-bn", 0)])
def test_cuda_follows_the_cpu_and_resumes(mnorm, monkeypatch, model, card_share):
    monkeypatch.setattr(batches, "_CARD_SHARE", card_share)  # 0 streams from disk
    command = (*STEADY, f"model={model}", "trainer.epochs=4", "trainer.batch_size=27")
    mnorm(*command, "paths.runs=cpu")
    with stopping_in_epoch(3):
        mnorm(*command, "trainer.device=cuda")
    assert "Continuing after epoch 2" in mnorm(*command, "trainer.device=cuda").err
    assert result(only_run())["hardware"]["device"] == "cuda"
    assert curve(only_run()) == pytest.approx(curve(only_run("cpu")), rel=1e-2)
