import shutil
from pathlib import Path

import pytest
from cli.runs import OWN, TWINS, assert_refused
from cli.stored import CLIPS, HARD, rows, store, store_spdnet

from manifoldnorm.cli.reporting.collect import collect
from manifoldnorm.cli.reporting.outline import Outline


def test_table_1_has_our_mean_deviation_and_count_above_the_papers(mnorm):
    for fold, accuracy in enumerate([0.9, 0.95, 1.0]):
        store(accuracy, fold, model="manifoldnet")
    store(0.8, task="mnist-10-15-20", model="manifoldnet")
    outcome = mnorm("report")
    assert rows(outcome, "ManifoldNet")[0].endswith("missing 0.950 ± 0.050 (n=3) 0.800 (n=1)")
    assert rows(outcome, "paper") == ["paper 738 2.7 1.00 ± 0.00 0.99 ± 0.01 0.97 ± 0.02"]


@pytest.mark.parametrize(
    ("change", "mark"),
    [
        ({"settings": {"trainer.lr": 7}}, "trainer.lr=7"),
        ({"data": {"settings": CLIPS | {"per_class": 5}, "fingerprint": "x"}}, "data.per_class=5"),
        ({"data": {"fingerprint": "other"}}, "data fingerprint other"),
    ],
)
def test_other_settings_or_data_are_never_averaged_in(mnorm, change, mark):
    store(1.0)
    store(0.5, fold=1, **change)
    outcome = mnorm("report")
    assert [row.count("(n=1)") for row in rows(outcome, "ManifoldNet-GN")] == [1, 1]
    assert mark in outcome.out


def test_a_lone_run_says_how_it_departs_from_the_defaults(mnorm):
    store(0.4, settings={"trainer.epochs": 1}, overrides=["trainer.epochs"])
    assert "trainer.epochs=1" in mnorm("report").out


def test_the_papers_figure_is_only_beside_its_own_model_and_a_test_score(mnorm):
    store(0.9, model="manifoldnet", norm="ln")
    store(None, validation_accuracy=0.7, settings={"trainer.validation": 0.1})
    outcome = mnorm("report")
    assert len(rows(outcome, "Table 1: Moving MNIST, validation accuracy")) == 1
    assert not rows(outcome, "paper")


def test_a_copied_run_counts_once(mnorm):
    shutil.copytree(store(0.9), "runs/backup/copy")
    outcome = mnorm("report")
    assert "(n=1)" in outcome.out
    assert "repeats runs/backup/copy" in outcome.out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b"\xff\x00\xfe", "damaged"),
        (b"[]", "no format_version"),
        (b'{"format_version": 1}', "model is missing"),
        (b'{"format_version": 99}', "format version 99"),
    ],
)
def test_a_damaged_record_is_named_and_the_rest_reported(mnorm, content, cause):
    store(0.9)
    (store(0.1, fold=1) / "result.json").write_bytes(content)
    outcome = mnorm("report")
    assert "0.900 (n=1, 1 damaged)" in outcome.out
    assert cause in rows(outcome, "runs/run1")[0]


def test_damaged_metrics_are_named_and_the_accuracy_kept(mnorm):
    (store(0.9) / "metrics.jsonl").write_text('{"epoch": 1, "train_lo')
    outcome = mnorm("report")
    assert "0.900 (n=1)" in outcome.out
    assert "damaged" in rows(outcome, "runs/run0/metrics.jsonl")[0]


def test_each_cell_shows_the_state_of_its_runs(mnorm):
    store(0.9, experiment="table1", epochs=3, default_epochs=20)
    failed = store(0.1, fold=1)
    (failed / "failure.txt").write_text("training diverged\n")
    for folder in (failed, store(0.1, task=HARD)):
        (folder / "result.json").unlink()
    outcome = mnorm("report")
    (row,) = rows(outcome, "ManifoldNet-GN")
    assert row.endswith("missing 0.900 (n=1, cut short, 1 failed) 1 unfinished")
    assert rows(outcome, "LSTM") == ["LSTM missing missing missing"]
    assert len(rows(outcome, "paper")) == 11
    assert rows(outcome, "runs/run1") == ["runs/run1 failed: training diverged"]


def test_an_interrupted_copy_does_not_hide_the_finished_run(mnorm):
    (store(0.9) / "result.json").unlink()
    store(0.9)
    assert "0.900 (n=1)" in mnorm("report").out


def test_smoke_runs_are_labelled_and_kept_apart(mnorm):
    store(0.9)
    store(0.5, fold=1, settings={"smoke": True})
    outcome = mnorm("report")
    assert ["SMOKE RUN" in title for title in rows(outcome, "Table 1")] == [False, True]
    assert len(rows(outcome, "paper")) == 1


def test_the_armagnac_table_has_a_row_for_each_mean_and_the_final_t(mnorm):
    for seed, t in enumerate([0.8, 0.9]):
        store_spdnet(0.7, seed, "armagnac", "wishart", t)
        store_spdnet(0.4, seed, "harmonic", "wishart")
    outcome = mnorm("report")
    assert rows(outcome, "ARMAGNAC,")[0].endswith("test accuracy")
    assert rows(outcome, "ARMAGNAC ")[0].endswith("0.700 ± 0.000 (n=2) 0.850 ± 0.071 (n=2)")
    assert rows(outcome, "Harmonic")[0].endswith("0.400 ± 0.000 (n=2)")
    assert rows(outcome, "authors")[2::2] == ["authors 0.461 ± 0.085", "authors 0.867 ± 0.023"]


@pytest.mark.parametrize("task", ["wishart", "spd-mine"])
@pytest.mark.parametrize("format", ["markdown", "html"])
def test_spdnet_outside_the_experiment_has_none_of_the_papers_names(mnorm, task, format):
    for seed in range(3):
        store_spdnet(0.7, seed, "karcher", task, experiment=None)
        store_spdnet(0.6, seed, "armagnac", task, experiment=None)
    text = mnorm("report", "--format", format).out
    assert all(words in text for words in ("spdnet", "0.700", "0.600", "norm.mean=karcher"))
    assert not any(word in text for word in ("ARMAGNAC", "Karcher", "claims", "authors"))


def test_the_experiment_takes_an_earlier_run_of_its_own_settings_and_no_other(mnorm):
    store_spdnet(0.7, 0, "karcher", "wishart")
    store_spdnet(0.9, 1, "karcher", "wishart", experiment=None)
    other = store_spdnet(0.2, 2, "karcher", "wishart", experiment=None) / "result.json"
    other.write_text(other.read_text().replace('"trainer.lr": 0.05', '"trainer.lr": 9'))
    outcome = mnorm("report")
    assert rows(outcome, "Karcher")[0].endswith("0.800 ± 0.141 (n=2)")
    assert rows(outcome, "spdnet")[0].endswith("0.200 (n=1)")


def test_a_log_euclidean_mean_is_not_called_karchers(mnorm):
    store_spdnet(0.7, 0, "karcher", "wishart", manifold="spd-le")
    assert rows(mnorm("report"), "Karcher") == ["Karcher missing"]


def test_claims_that_no_run_bears_on_are_not_listed(mnorm):
    store(0.9, task="mine", data={"kind": "sphere"})
    store(0.9, task=HARD)
    assert "claims" not in mnorm("report").out


def test_equal_samples_are_one_set_however_their_settings_were_written(mnorm):
    store(1.0)
    store(0.5, fold=1, data={"settings": CLIPS | {"newer": "auto"}})
    assert "0.750 ± 0.354 (n=2)" in mnorm("report").out


def test_depth_and_jitter_stay_out_of_table_1(mnorm):
    store(0.99, task=HARD)
    store(0.95, task=HARD, data={"settings": CLIPS | {"jitter": 0.15}, "fingerprint": "x"})
    norms = {"metrics": [{"grad_norm": norm} for norm in (1, 9, 2)]}
    store(0.8, task=HARD, experiment="depth", settings={"model.channels": [4] * 6}, lines=norms)
    found = rows(mnorm("report"), "ManifoldNet-GN")
    expected = [
        ("ManifoldNet-GN ", "missing 0.990 (n=1)"),
        ("ManifoldNet-GN, one speed", "0.990 (n=1)"),
        ("ManifoldNet-GN, speed ±15%", "0.950 (n=1)"),
        ("ManifoldNet-GN, 6 layers", "0.800 (n=1) 2.000 (n=1) 9.000 (n=1)"),
    ]
    for row, (start, end) in zip(found, expected, strict=True):
        assert row.startswith(start) and row.endswith(end)


def test_tables_2_and_3_quote_the_paper_for_hcp_alone(mnorm):
    cohort = {"kind": "sphere", "class_names": ["Female", "Male"], "samples": 40}
    cohort["summary"] = {"Gender": {"Female": 30, "Male": 10}}
    store(0.9, task="phantom", data=cohort)
    outcome = mnorm("report")
    assert "not HCP" in outcome.out
    assert not rows(outcome, "Table") + rows(outcome, "paper")

    store(0.8, task="hcp", data=cohort)
    outcome = mnorm("report")
    assert [row[:12] for row in rows(outcome, "Table")] == ["Table 2: HCP", "Table 3: HCP"]
    assert rows(outcome, "paper") == ["paper 160K 0.03 0.98 ± 0.01"]
    assert rows(outcome, "Gender")[0] == "Gender Female 30 (75.0%) 228"


def test_the_plain_outline_knows_no_paper(mnorm):
    store(0.9, experiment="table1")
    (section,) = Outline().report(collect(Path("runs")))
    assert section.table.title.startswith("mnist-10-15 (")
    assert [row.cells[0] for row in section.table.rows] == ["manifoldnet-gn"]


def test_the_kind_of_split_and_the_control_are_stated(mnorm):
    for change in ("split.groups=true", "split.groups=false", "split.shuffle_labels=true"):
        mnorm(*TWINS, "trainer.epochs=1", change)
    text = mnorm("report").out
    assert "random 90/10 splits, groups kept together" in text
    assert "random 90/10 splits of single samples" in text
    assert "control with shuffled labels" in text


def test_names_stay_text(mnorm):
    mnorm(*TWINS, "data.classes=['[bold]a[/x]',':smile:']")
    assert "[bold]a[/x] vs :smile:" in mnorm("report").out


def test_an_empty_folder_is_refused(mnorm):
    assert_refused(mnorm("report", "nowhere"), "no runs under nowhere")


def test_list_shows_packaged_and_own_choices(mnorm):
    names = mnorm("list", *OWN).out.split()
    assert {"manifoldnet-gn", "armagnac", "spd-le", "mnist-30-60", "table1", "tiny"} <= set(names)
