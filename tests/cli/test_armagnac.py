import numpy as np
import pytest
from cli.runs import (
    SMALL_CLIPS,
    TWINS,
    assert_refused,
    assert_same_run,
    curve,
    lines,
    only_run,
    result,
    run_folders,
    stopping_in_epoch,
)

from manifoldnorm import load_model
from manifoldnorm.models import ManifoldBatchNorm
from manifoldnorm.models.training.batches import training_steps

SMALL = ("train", "data.size=4", "data.per_class=40", "trainer.device=cpu")
STOPPING = (*SMALL, "data=wishart", "trainer.patience=2", "trainer.warmup=0")


def test_the_protocol_splits_70_10_20_and_tests_the_best_epoch(mnorm):
    assert "test accuracy" in mnorm(*STOPPING).out
    folder, record = only_run(), result(only_run())
    assert (record["split"]["train_samples"], record["split"]["scored_samples"]) == (84, 24)
    assert record["parameters"] == 1 + 10 + (10 * 3 + 3)  # t, Γ and the linear layer
    best = record["scored_epoch"]
    assert best == np.argmin(curve(folder, "validation_loss")) + 1 == len(curve(folder)) - 2
    assert record["validation_accuracy"] == curve(folder, "validation_accuracy")[best - 1]

    mnorm(*STOPPING, f"trainer.epochs={best}", "paths.runs=short")
    short = lines(only_run("short") / "predictions.jsonl")
    for row, other in zip(lines(folder / "predictions.jsonl"), short, strict=True):
        assert row["probabilities"] == pytest.approx(other["probabilities"])


def test_the_best_epoch_survives_an_interruption(mnorm):
    mnorm(*STOPPING)
    with stopping_in_epoch(result(only_run())["scored_epoch"] + 2):
        assert mnorm(*STOPPING, "paths.runs=stopped").code == 143
    assert "Continuing" in mnorm(*STOPPING, "paths.runs=stopped").err
    assert_same_run(only_run(), only_run("stopped"))


@pytest.mark.parametrize(("data", "side"), [("wishart", 1), ("inverse-wishart", -1)])
def test_t_moves_towards_the_mean_that_suits_the_data(mnorm, data, side):
    mnorm(*SMALL, f"data={data}", "data.size=24", "trainer.epochs=5")
    assert [len(t) for t in curve(only_run(), "t")] == [1] * 5
    assert side * (curve(only_run(), "t")[-1][0] - 0.5) > 0.1


def test_other_estimators_replace_only_the_mean(mnorm):
    mnorm(*SMALL, "data=wishart", "norm=bn", "norm.mean=harmonic", "trainer.epochs=1")
    assert result(only_run())["parameters"] == 10 + (10 * 3 + 3)
    assert "t" not in lines(only_run() / "metrics.jsonl")[0]
    assert_refused(mnorm(*SMALL, "data=wishart", "norm.mean=harmonic"), "norm=bn")


def test_batches_of_one_are_refused_only_with_a_batch_norm(mnorm):
    manifoldnet = ("train", *SMALL_CLIPS, "model=manifoldnet")
    assert_refused(mnorm(*manifoldnet, "trainer.batch_size=1"), "batch_size=1", "batch norm")
    assert mnorm(*TWINS, "model.batch_norm=false", "trainer.batch_size=1").code == 0


def test_no_sample_trains_alone(mnorm):
    for samples in range(2, 40):
        for size in range(2, 9):
            lengths = [
                len(b) for b in np.array_split(range(samples), training_steps(samples, size))
            ]
            assert min(lengths) >= 2
            assert max(lengths) <= max(size, 3)
    odd = ("split.groups=false", "split.test_size=5", "trainer.batch_size=2")
    assert mnorm(*TWINS, *odd).code == 0  # torch's own batch norm raises on a lone sample


def test_the_average_names_a_run_only_where_it_changes_one(mnorm):
    short = (*SMALL, "-m", "data=wishart", "norm=bn", "trainer.epochs=1")
    mnorm(*short, "norm.mean=karcher,gah", "norm.average=linear,geodesic")
    records = [result(folder)["settings"] for folder in run_folders()]
    assert sorted((r["norm.mean"], r.get("norm.average")) for r in records) == [
        ("gah", "geodesic"), ("gah", "linear"), ("karcher", None)
    ]  # fmt: skip
    averages = {
        (settings.get("norm.average"), layer.average)
        for folder, settings in zip(run_folders(), records, strict=True)
        for layer in load_model(folder).network.modules()
        if isinstance(layer, ManifoldBatchNorm)
    }
    assert averages == {("geodesic", "geodesic"), ("linear", "linear"), (None, "linear")}
