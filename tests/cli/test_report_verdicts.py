import csv
import io
import math

import numpy as np
import pytest
from cli.stored import HARD, store, store_spdnet
from scipy import stats

from manifoldnorm.cli.papers.printed import TABLE_1

NORMS = ("manifoldnet-gn", "manifoldnet-bn", "manifoldnet-le-bn")
FOLDS = np.linspace(
    0.6, 0.9, 10
)  # differ far more than the models do, so only pairing shows a gain
WOBBLE = 0.004 * (-1) ** np.arange(10)


def store_folds(model, accuracies, **changes):
    for fold, accuracy in enumerate(accuracies):
        store(accuracy, fold, HARD, model=model, **changes)


def table(mnorm, title):
    """Its rows by their headings."""
    found = {}
    for cell in csv.DictReader(io.StringIO(mnorm("report", "--format", "csv").out)):
        if cell["table"] == title:
            found.setdefault(cell["line"], {"Claim": cell["row"]})[cell["column"]] = cell["text"]
    return [row for row in found.values() if "Verdict" in row]


def evidence(mnorm, claim):
    rows = table(mnorm, "The evidence on each claim")
    return [row for row in rows if row["Claim"].startswith(claim)]


def verdicts(mnorm, claim):
    return [row["Verdict"] for row in evidence(mnorm, claim)]


@pytest.mark.parametrize(
    ("gain", "folds", "expected"),
    [
        (0.02, 10, "supported"),
        (0.02, 2, "undecided"),
        (0.001, 10, "no difference"),
        (0.001, 4, "undecided"),
        (-0.05, 4, "contradicted"),
    ],
)
def test_the_weakest_comparison_decides(mnorm, gain, folds, expected):
    store_folds("manifoldnet", FOLDS)
    for model, own in zip(NORMS, (0.08, gain, 0.05), strict=True):
        store_folds(model, (FOLDS + own + WOBBLE)[:folds])
    assert verdicts(mnorm, "A norm improves") == [expected]


def test_the_interval_is_the_paired_t_interval_widened_for_shared_training_samples(mnorm):
    ours = FOLDS + 0.05 + 5 * WOBBLE
    store_folds("manifoldnet", FOLDS)
    for model in NORMS:
        store_folds(model, ours)
    plain = stats.ttest_rel(ours, FOLDS).confidence_interval()
    reach = (plain.high - plain.low) / 2 * math.sqrt(1 + 10 * 300 / 2700)
    figures = f"accuracy +0.050 ({0.05 - reach:+.3f} to {0.05 + reach:+.3f}), n=10"
    assert evidence(mnorm, "A norm improves")[0]["The weakest"].endswith(figures)


def test_one_loss_among_several_comparisons_refutes_only_after_a_correction(mnorm):
    worse = FOLDS - 0.025 + 5 * WOBBLE
    reach = np.diff(stats.ttest_rel(worse, FOLDS).confidence_interval()) / 2 * math.sqrt(19 / 9)
    assert 0.02 < reach < 0.025
    store_folds("manifoldnet", FOLDS)
    for model, scores in zip(NORMS, (FOLDS + 0.1, FOLDS + 0.1, worse), strict=True):
        store_folds(model, scores)
    (row,) = evidence(mnorm, "A norm improves")
    assert (row["Verdict"], row["Comparisons"]) == ("undecided", "2 supported, 1 undecided")


def test_a_claim_has_one_line_from_the_papers_setting_and_none_without_runs(mnorm):
    store_folds("manifoldnet-gn", FOLDS)
    assert "claim" not in mnorm("report").out
    other = {"settings": {"trainer.lr": 9}, "overrides": ["trainer.lr"]}
    for model in ("manifoldnet", *NORMS[1:]):
        store_folds(model, FOLDS)
    for model in ("manifoldnet", *NORMS):
        store_folds(model, FOLDS + 0.05 * (model in NORMS), **other)
    lines = table(mnorm, "The papers' claims")
    assert [line["Claim"][:12] for line in lines] == [
        "A norm impro",
        "Group norm i",
        "A norm costs",
    ]
    assert (lines[0]["Verdict"], lines[0]["In other settings"]) == ("no difference", "1 supported")


def test_repeats_on_one_test_set_do_not_average_its_luck_away(mnorm):
    drawn = {
        "settings": {"split.train_size": 2700, "split.test": ["a"]},
        "data": {"samples": 10**6},
    }
    for seed in range(5):
        for model in ("manifoldnet", *NORMS):
            store(0.5 + 0.05 * (model in NORMS), task=HARD, model=model, seed=seed, **drawn)
    reach = stats.norm.ppf(0.975) * math.sqrt((0.55 * 0.45 + 0.25) / 300)
    (row,) = evidence(mnorm, "A norm improves")
    assert f"({0.05 - reach:+.3f} to {0.05 + reach:+.3f})" in row["The weakest"]


def test_one_more_right_answer_in_each_of_three_folds_proves_nothing(mnorm):
    store_folds("manifoldnet", [0.99] * 3)
    for model in NORMS:
        store_folds(model, [0.99 + 1 / 300] * 3)
    assert verdicts(mnorm, "A norm improves") == ["undecided"]


@pytest.mark.parametrize(
    "flaw",
    [
        {"epochs": 3, "default_epochs": 20},
        {"settings": {"smoke": True}},
        {"settings": {"trainer.validation": 0.1}},
        {"settings": {"trainer.lr": 9}, "overrides": ["trainer.lr"]},
        {"data": {"fingerprint": "other"}},
        {"seed": 1},
    ],
)
def test_a_weakened_or_unpaired_rival_supports_nothing(mnorm, flaw):
    store_folds("manifoldnet", FOLDS[:4] - 0.3, **flaw)
    for model in NORMS:
        store_folds(model, FOLDS[:4])
    assert verdicts(mnorm, "A norm improves") == []


def test_a_model_is_not_judged_by_its_surviving_folds(mnorm):
    store_folds("manifoldnet", FOLDS - 0.3)
    for model in NORMS:
        store_folds(model, FOLDS[:9])
    assert verdicts(mnorm, "A norm improves") == ["supported"]
    failed = store(0, 9, HARD)
    (failed / "result.json").rename(failed / "failure.txt")
    assert verdicts(mnorm, "A norm improves") == ["undecided"]


def test_every_model_must_be_there_to_beat_the_recurrent_ones(mnorm):
    for position, model in enumerate(TABLE_1):
        assert position < 10 or verdicts(mnorm, "Manifold models") == ["undecided"]
        store_folds(model, FOLDS[:3] - 0.2 * (position > 6))
    assert verdicts(mnorm, "Manifold models") == ["supported"]
    assert verdicts(mnorm, "Group norm") == ["no difference"]


@pytest.mark.parametrize(
    ("seconds", "machine", "expected"),
    [(1.2, "a", ["supported"]), (2, "a", ["contradicted"]), (1.2, "b", [])],
)
def test_times_are_compared_on_one_machine(mnorm, seconds, machine, expected):
    store_folds("manifoldnet", FOLDS[:3], inference_seconds_per_sample=1, hardware={"name": "a"})
    for model in NORMS:
        timing = {"inference_seconds_per_sample": seconds, "hardware": {"name": machine}}
        store_folds(model, FOLDS[:3], **timing)
    assert verdicts(mnorm, "A norm costs") == expected


def test_armagnacs_claims(mnorm):
    for seed in range(5):
        for task in ("wishart", "inverse-wishart"):
            store_spdnet(0.9, seed, "armagnac", task, t=0.9 + WOBBLE[seed])
        for task, loss, seconds, n in (("a", 0.005, 3, 256), ("b", 0.05, 12, 300), ("c", 0, 1, 8)):
            store_spdnet(FOLDS[seed] - loss, seed, "armagnac", task, n=n, seconds_per_epoch=1)
            store_spdnet(FOLDS[seed], seed, "karcher", task, n=n, seconds_per_epoch=seconds)
    assert verdicts(mnorm, "ARMAGNAC finds") == ["supported", "contradicted"]
    assert verdicts(mnorm, "ARMAGNAC holds") == ["supported", "contradicted", "supported"]
    assert verdicts(mnorm, "ARMAGNAC trains") == ["contradicted", "supported"]
