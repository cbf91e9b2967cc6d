"""The records under results/ and the tables that the docs print from them."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import pytest

from manifoldnorm.cli.papers.budgets import Budget
from manifoldnorm.cli.papers.experiments import plan_experiment
from manifoldnorm.cli.reporting.collect import collect, finished
from manifoldnorm.cli.runs.revisions import revisions_of
from manifoldnorm.files import digest

ROOT = Path(__file__).parents[2]
TABLES = ROOT / "docs/tables.md"


def records(pack):
    return [run.record for run in collect(ROOT / f"results/{pack}.runs.jsonl").runs]


def test_the_report_regenerates_the_documented_tables(mnorm, monkeypatch):
    monkeypatch.chdir(ROOT)
    outcome = mnorm("report", "results", "--format", "markdown")
    assert outcome.out == TABLES.read_text("utf-8"), (
        "run: mnorm report results --out docs/tables.md"
    )


def test_every_cell_of_table_1_is_measured_on_ten_folds():
    table = TABLES.read_text("utf-8").split("\n## ")[0]
    assert len(re.findall(r"\d\.\d{3} ± \d\.\d{3} \(n=10\)", table)) == 33


def test_manifoldnet_gn_reaches_the_papers_score_on_each_task():
    scores = defaultdict(list)
    for record in records("table1"):
        if record.model == "manifoldnet-gn":
            scores[record.data].append(record.accuracy)
    assert len(scores) == 3
    assert min(map(fmean, scores.values())) >= 0.995


def test_only_the_rates_that_depth_raises_on_purpose_fail_and_no_run_is_cut_short():
    for run in collect(ROOT / "results").runs:
        is_probe = run.record.experiment == "depth" and run.record.settings["trainer.lr"] > 0.02
        assert run.state == "finished" or is_probe
        assert not run.is_cut_short


def test_table_1_holds_the_papers_protocol_under_the_present_defaults():
    def identity(model, data, trainer):
        idle = "device", "class_weight", "batch_domains"  # the classes are of one size
        chosen = {key: value for key, value in trainer.items() if value is not None}
        return model, data, *sorted(item for item in chosen.items() if item[0] not in idle)

    stored = Counter()
    for run in finished(collect(ROOT / "results/table1.runs.jsonl").runs):
        settings = run.record.settings.items()
        trainer = {k.removeprefix("trainer."): v for k, v in settings if k.startswith("trainer.")}
        stored[identity(run.record.model, run.record.data, trainer)] += 1

    planned = {}
    for condition in plan_experiment("table1", Budget.named("paper"), []):
        choices, trainer = (
            condition.plan.request.choices,
            condition.plan.settings.in_effect()["trainer"],
        )
        planned[identity(choices["model"], choices["data"], trainer)] = len(condition.repeats)
    assert stored == planned


@pytest.mark.parametrize(
    ("pack", "names"),
    [("armagnac", "223b23c509"), ("depth", "4bb71939cc"), ("phantom", "64c0eea99a")],
)
def test_records_still_give_the_names_that_their_folders_had(pack, names):
    """Under other names, a command would train again what it has finished."""
    assert digest(sorted(record.folder_name for record in records(pack)))[:10] == names


def test_the_start_of_strides_renews_runs_on_fields_but_not_on_clips_or_without_strides():
    def is_renewed(record):
        return "strides on fields start uniform" in revisions_of(record)

    assert all(is_renewed(r) == (r.model != "resnet34") for r in records("phantom"))
    assert not any(map(is_renewed, records("depth")))
    field = next(filter(is_renewed, records("phantom")))
    field.settings["model.stride"] = 1
    assert not is_renewed(field)


def test_no_command_takes_a_run_of_an_earlier_network_for_its_own():
    assert all(map(revisions_of, records("phantom")))
    assert all(
        bool(revisions_of(r)) == r.model.startswith("manifoldnet") for r in records("table1")
    )
