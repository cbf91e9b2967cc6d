"""What reports say of splits by a column, and of each held-out group."""

import numpy as np
import pytest
from cli.runs import TWINS, run_folders
from cli.stored import figures, rows, store
from cli.visits import EACH_LEFT_OUT, VISITS, predictions
from sklearn.metrics import accuracy_score

SUBJECTS = ["s1", "s2", "s10"]


def store_groups(groups, fold=0, split=(), settings=(), **changes):
    """A run that says Female of every sample, from each subject's true classes."""
    guesses = [
        {"label": label, "predicted": "Female", "columns": {"subject": subject}}
        for subject, labels in groups.items()
        for label in labels
    ]
    scores = dict.fromkeys(["accuracy", "balanced_accuracy", "chance", "balanced_chance"], 0.5)
    return store(
        0.5,
        fold,
        "mine",
        settings=settings,
        lines={"predictions": guesses},
        split={"folds": 10, "test_size": None, "grouped": True, "shuffled_labels": False}
        | dict(split),
        format_version=2,
        scores=scores | {"auc": None},
        **changes,
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            "split.method=leave-one-out fold=0,2",
            "3 folds that each leave out one subject; scored on subject s1, s10;",
        ),
        (
            "split.by=session split.test=[3] split.validation=[2]",
            "one fixed split by session; scored on session 3; validated on session 2;",
        ),
        (
            "split.within=subject split.test_size=0.3",
            "stratified random 70/30 splits, groups by session kept together; "
            "separate models within each subject (s1, s2, s10), joined in one row;",
        ),
    ],
)
def test_the_note_tells_the_split_and_names_its_groups(mnorm, settings, words):
    assert mnorm(*VISITS, *settings.split()).code == 0
    assert rows(mnorm("report"), "All rows")[0].startswith(f"All rows: {words}")


def test_runs_within_subjects_make_one_row_and_each_subject_has_its_own_score(mnorm):
    mnorm(*VISITS, *EACH_LEFT_OUT, "split.within=subject")
    outcome = mnorm("report")
    (row,) = rows(outcome, "tiny")
    assert len(run_folders()) == 9
    assert "(n=9)" in row
    assert "Left out" not in outcome.out

    table = figures(mnorm, "by subject")
    scores = [accuracy_score(*predictions(subject=name)) for name in SUBJECTS]
    assert [table[name, "tiny"] for name in SUBJECTS] == pytest.approx(scores)
    assert table["mean ± s.d. of 3", "tiny"] == pytest.approx(np.mean(scores))
    assert [row for row, column in table if column == "Samples"] == SUBJECTS
    # Each subject has two samples of its own commonest class to one of the other.
    assert figures(mnorm, "by session")["1", "Chance"] == pytest.approx(2 / 3)
    assert table["s2", "Chance"] == pytest.approx(2 / 3)


def test_pooled_classes_are_not_flattered_by_subjects_that_differ(mnorm):
    for subject, common, rare in (("a", "Female", "Male"), ("b", "Male", "Female")):
        for fold, labels in enumerate([[common] * 4, [common] * 2 + [rare] * 2]):
            within = {"split": {"within": subject}, "settings": {"split.within": "subject"}}
            path = store_groups({subject: labels}, fold, **within) / "predictions.jsonl"
            path.write_text(path.read_text().replace('ted": "Female"', f'ted": "{common}"'))
    table = figures(mnorm, "test accuracy")
    assert table["ManifoldNet-GN", "Chance"] == 0.75
    assert table["ManifoldNet-GN", "Balanced accuracy"] == 0.5


def test_models_share_the_columns_of_samples_and_chance_only_where_those_agree(mnorm):
    by = {"split": {"by": "subject"}}
    store_groups({"a": ["Female", "Male"], "b": ["Male"]}, model="one", **by)
    store_groups({"a": ["Female", "Male"]}, model="two", **by)
    outcome = mnorm("report")
    assert rows(outcome, "subject") == ["subject Samples one two Chance"]
    assert rows(outcome, "mean ±") == ["mean ± s.d. of 2 0.250 ± 0.354 0.500 (n=1) 0.750 ± 0.354"]

    store_groups({"a": ["Female"] * 2}, fold=1, model="two", **by)
    table = figures(mnorm, "by subject")
    assert (table["a", "Samples, one"], table["a", "Samples, two"]) == (2, 4)
    assert (table["a", "Chance, one"], table["a", "Chance, two"]) == (0.5, 0.75)


def test_a_hundred_groups_are_cut_short_only_in_notes_and_on_a_terminal(mnorm, monkeypatch):
    names = [f"s{number}" for number in range(100)]
    split = {"by": "subject", "scored_groups": names}
    store_groups({name: ["Male"] for name in names}, split=split, settings={"split.test": names})
    outcome = mnorm("report")
    assert "s10, s11 and 88 more" in outcome.out
    assert [row.split()[0] for row in rows(outcome, "s")[1:]] == names
    monkeypatch.setattr("rich.console.Console.is_terminal", True)
    assert "81 more rows" in mnorm("report").out


def test_runs_on_parts_of_the_training_samples_make_a_learning_curve(mnorm):
    sizes = "split.train_size=1,0.5", "folds=2", "fold=0,1", "trainer.epochs=1"
    mnorm(*TWINS, "-m", *sizes)
    outcome = mnorm("report")
    assert "learning curve" in outcome.out
    assert rows(outcome, "Model")[0].endswith("trained on 50% trained on 100%")
    assert rows(outcome, "tiny")[0].count("(n=2") == 2
    assert "against training samples" in mnorm("report", "--format", "html").out
