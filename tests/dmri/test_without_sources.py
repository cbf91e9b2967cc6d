"""Training where the scans are not mounted."""

import shutil
from pathlib import Path

import pytest
from cli.runs import OWN, assert_refused, only_run
from dmri.scans import fibre_signal, save_scan

from manifoldnorm.cli.config import receipts

DATA = ("data=hcp", "data.root=hcp", "data.labels=table.csv", "data.size=3")
TRAIN = ("train", *OWN, "model=tiny", "trainer.device=cpu", "split.test_size=2", *DATA)


@pytest.fixture
def prepared(mnorm, hcp_root):
    shutil.move(hcp_root / "table.csv", ".")
    return mnorm("prepare-data", *DATA).out.strip()


def unmount():
    Path("hcp").rename("elsewhere")


def rescan():
    save_scan(Path("hcp/100307/T1w/Diffusion"), fibre_signal(seed=9))


def test_the_same_command_makes_the_same_run(mnorm, prepared, monkeypatch):
    unmount()
    Path("table.csv").rename("away.csv")
    outcome = mnorm(*TRAIN, "data.workers=1")
    assert outcome.code == 0
    assert f"hcp is not here: using {prepared}" in outcome.err
    assert_refused(mnorm("prepare-data", *DATA), "no such folder")

    Path("elsewhere").rename("hcp")
    Path("away.csv").rename("table.csv")
    assert "Finished earlier" in mnorm(*TRAIN).err
    shutil.copytree("data", "mounted/data")
    Path("mounted/hcp").mkdir()
    name = only_run().name
    monkeypatch.chdir("mounted")
    assert mnorm(*TRAIN).code == 0
    assert only_run().name == name


@pytest.mark.parametrize("other", ["data.stride=2", "data.exclude=100307", "data.root=hpc"])
def test_other_settings_do_not_get_the_set(mnorm, prepared, other):
    unmount()
    assert_refused(mnorm(*TRAIN, other), "no such folder", "data=prepared")


def test_an_edited_table_or_other_code_does_not_get_the_set(mnorm, prepared, monkeypatch):
    unmount()
    with monkeypatch.context() as patch:
        patch.setattr(receipts, "_code", lambda target: "of a later release")
        assert_refused(mnorm(*TRAIN), "the code", f"data.path={prepared}")
    Path("table.csv").write_text(Path("table.csv").read_text().replace("Q1,F", "Q1,M"))
    assert_refused(mnorm(*TRAIN), "data.labels has changed")


def test_the_set_prepared_last_is_taken(mnorm, prepared):
    rescan()
    later = mnorm("prepare-data", *DATA).out.strip()
    unmount()
    assert later != prepared
    assert f"using {later}" in mnorm(*TRAIN).err


def test_a_set_whose_scans_were_seen_to_change_is_not_taken(mnorm, prepared):
    rescan()
    assert "is not prepared" in mnorm(*TRAIN).err
    unmount()
    assert_refused(mnorm(*TRAIN), "no such folder")


def test_a_missing_prepared_set_is_not_taken_for_an_absent_source(mnorm, prepared):
    outcome = mnorm("train", "data=prepared", "data.path=nowhere")
    assert_refused(outcome, "no manifest.json")
    assert "mount" not in outcome.err
