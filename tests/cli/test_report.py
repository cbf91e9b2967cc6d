import json
import shutil
from pathlib import Path

import pytest
from cli.runs import OWN, TWINS, assert_refused

FIXTURE = next((Path(__file__).parents[1] / "fixtures/format-1/runs").glob("*/result.json"))
CLIPS = {"per_class": 1000, "frames": 20}


def store(accuracy, fold=0, task="mnist-10-15", data=(), settings=(), **changes):
    """Writes the fixture's result with other values."""
    record = json.loads(FIXTURE.read_text())
    record |= {"model": "manifoldnet-gn", "norm": "gn", "overrides": [], "fold": fold}
    record |= {"test_accuracy": accuracy, **changes}
    record["settings"] |= dict(settings)
    record["dataset"] |= {"name": task, "fingerprint": task, "settings": CLIPS, **dict(data)}
    folder = Path("runs") / f"run{len(list(Path().glob('runs/*')))}"
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(record))
    return folder


def rows(outcome, start):
    assert outcome.code == 0
    lines = (" ".join(line.split()) for line in outcome.out.splitlines())
    return [line for line in lines if line.startswith(start)]


def test_table_1_has_our_mean_deviation_and_count_above_the_papers(mnorm):
    for fold, accuracy in enumerate([0.9, 0.95, 1.0]):
        store(accuracy, fold, model="manifoldnet", norm="none")
    store(0.8, task="mnist-10-15-20", model="manifoldnet", norm="none")
    outcome = mnorm("report")
    assert rows(outcome, "ManifoldNet")[0].endswith("- 0.950 ± 0.050 (n=3) 0.800 (n=1)")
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
        (b'{"format_version": 2}', "format version 2"),
    ],
)
def test_a_damaged_record_is_named_and_the_rest_reported(mnorm, content, cause):
    store(0.9)
    (store(0.1, fold=1) / "result.json").write_bytes(content)
    outcome = mnorm("report")
    assert "0.900 (n=1)" in outcome.out
    assert cause in rows(outcome, "runs/run1")[0]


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
