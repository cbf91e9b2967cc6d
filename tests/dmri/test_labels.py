"""Subject tables as people save them."""

import pytest

from manifoldnorm.data_prep.dmri.summary import demographics
from manifoldnorm.data_prep.labels import read_families, read_labels, table_targets
from manifoldnorm.data_prep.named_columns import read_columns
from manifoldnorm.data_prep.tables import read_subject_table
from manifoldnorm.errors import UserError

CLEAN = "Subject,Gender,Age\n100206,M,26-30\n100307,F,22-25\n07,F,36+\n"
SUBJECTS = ["100206", "100307", "sub-07"]

FORMS = {
    "clean": CLEAN,
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in ("\t", ";", "|", "  ", " , ")},
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Subject table, exported 3 May\n\n" + CLEAN,
    "title in cells": "Subject;;\n" + CLEAN.replace(",", ";"),
    "footer": CLEAN + "\nTotal,3\n",
    "repeated": CLEAN + CLEAN,
    "upper case": CLEAN.upper(),
    "words": CLEAN.replace(",M,", ",male,").replace(",F,", ",Female,", 1),
    "quoted": '"Subject","Gender","Age"\n"100206","M","26–30"\n"100307","F","22 - 25"\n7,F,36+',
    "BIDS": "age\tsex\tparticipant_id\n27\tm\tsub-100206\n25.9\tf\tsub-100307\n89+\tF\tsub-007\n",
    "spreadsheet numbers": CLEAN.replace("100206", "100206.0").replace("100307", '"100,307"'),
    "thousands": CLEAN.replace("100", "100."),
    "index and notes": ',Subject ID,Notes,Gender,Age\n0,100206,"a,\nb",M,30\n1,100307,,F,22\n'
    "2,7,,F,40\n",
}


@pytest.fixture
def table(tmp_path):
    def table(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_subject_table(tmp_path / "table.csv")

    return table


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_one(table, form):
    subjects = table(FORMS[form])
    assert list(read_labels(subjects, "Gender", SUBJECTS).values()) == ["Male", "Female", "Female"]
    assert demographics(subjects, SUBJECTS) == {
        "Age": {"22-25": 1, "26-30": 1, "36+": 1},
        "Gender": {"Female": 2, "Male": 1},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no header"),
        (CLEAN.replace("Subject", "Name"), "found no header"),
        (CLEAN.replace("Gender", "Hand"), "no column 'Gender'; it has Subject, Hand, Age"),
        (CLEAN.replace("Age", "gender"), "2 columns are named 'Gender'"),
        (CLEAN + "100206,F,26-30\n", "subject 100206 is 'M' on line 2 and 'F' on line 5"),
        (CLEAN.replace("07,F,36+", "07,a,b,F"), "line 4: 4 cells under 3 columns"),
        (CLEAN.replace("100307,F", "100307").replace(",", " "), "line 3: 2 cells under 3"),
        (CLEAN.replace(",M,", ',"M,'), "line 2: a quote is not closed"),
    ],
)
def test_unclear_tables_are_refused(table, text, message):
    with pytest.raises(UserError, match=f"table.csv.*{message}"):
        read_labels(table(text), "Gender", SUBJECTS)


def test_other_encodings_are_refused_with_the_remedy(table):
    with pytest.raises(UserError, match="save it as UTF-8"):
        table(CLEAN, "utf-16")


def test_any_column_can_be_the_label_and_blanks_are_no_class(table):
    subjects = table("id,Study group\n1,AD\n2,ad\n3,None\n4,n/a\n5,\n6,M\n7,1.0\n8,1")
    labels = read_labels(subjects, "study_group", list("123456789"))
    assert labels == {"1": "AD", "2": "AD", "3": "None", "6": "M", "7": "1", "8": "1"}


def test_a_repeated_subject_may_be_spelt_differently(table):
    assert read_labels(table("id,sex\n1,F\n1,female"), "sex", ["1"]) == {"1": "Female"}


def test_subjects_without_a_family_are_not_one_family(table):
    subjects = table("Subject,Family_ID\n1,51_A\n2,51_a\n3,\n4,n/a\n")
    first, second, third, fourth = read_families(subjects, "auto", list("1234"))
    assert first == second
    assert len({first, third, fourth}) == 3
    assert read_families(table(CLEAN), "auto", SUBJECTS) is None


@pytest.mark.parametrize("other", ["Control", "control.", "ｃｏｎｔｒｏｌ"])
def test_a_slip_in_spelling_makes_no_class(table, other):
    subjects = table(f"id,arm\n1,control\n2,{other}\n3,control+\n")
    first, second, third = read_labels(subjects, "arm", list("123")).values()
    assert first == second != third


@pytest.mark.parametrize("other", ["01001", "1,001", "1 001", "1001.0", "１００１"])
def test_a_family_in_two_spellings_stays_together(table, other):
    subjects = table(f"id;family\n1;1001\n2;{other}\n3;1002\n")
    first, second, third = read_families(subjects, "auto", list("123"))
    assert first == second != third == "1002"


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#N/A"])
def test_a_spreadsheets_error_is_no_class_and_no_family(table, error):
    subjects = table(f"id,arm,family\n1,#1,a\n2,{error},{error}\n3,{error},{error}\n")
    assert read_labels(subjects, "arm", list("123")) == {"1": "#1"}
    assert len({*read_families(subjects, "auto", list("123"))}) == 3


def targets(table, cells, target):
    subjects = table("id;Age\n" + "".join(f"{k};{cell}\n" for k, cell in enumerate(cells, 1)))
    return table_targets(subjects, "age", read_labels(subjects, "age", list("123456")), target)


@pytest.mark.parametrize(
    ("cells", "target", "expected"),
    [
        (["23.5", "n/a", "41", "", "-7.25"], "auto", [23.5, 41, -7.25]),
        (["23,5", "41,0", "1,234"], "auto", [23.5, 41, 1.234]),
        (["1.234,5", "1.502", "987"], "auto", [1234.5, 1502, 987]),
        (["1,234.5", "1,502", "1 987"], "auto", [1234.5, 1502, 1987]),
        (["2.512", "2.731", "3.000"], "auto", [2.512, 2.731, 3]),
        (["２３．５", "7.1E-4", "+3"], "auto", [23.5, 7.1e-4, 3]),
        (["1 year", "34 Years", "2,5 years"], "number", [1, 34, 2.5]),
        (["034Y", "061Y"], "number", [34, 61]),
    ],
)
def test_a_quantity_is_read_as_it_was_meant(table, cells, target, expected):
    read = targets(table, cells, target)
    assert (read.quantity, read.class_names, read.labels.tolist()) == ("Age", [], expected)


@pytest.mark.parametrize("cells", [["22-25", "26-30", "36+"], ["0", "0,5"], ["2.5 mg", "5 mg"]])
def test_ranges_grades_and_doses_are_classes(table, cells):
    assert targets(table, cells * 2, "auto").class_names == cells


@pytest.mark.parametrize(
    ("cells", "target", "words"),
    [
        (["22-25", "26-30"], "number", "Age of sample 1 is '22-25', which is not a number"),
        (["23.5", "41", "67", "89+"], "auto", r"sample 4 is '89\+'"),
        (["3 years", "6 months", "5 years"], "number", "sample 2 .* unit"),
        (["987", "1.234"], "number", "sample 2 .* could be 1.234 or 1234"),
        (["1,234", "2,345"], "number", "could be 1234 or 1.234"),
        (["30", "30.0"], "number", "30 for every sample"),
    ],
)
def test_an_unclear_quantity_is_refused(table, cells, target, words):
    with pytest.raises(UserError, match=words):
        targets(table, cells, target)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([], {}),
        (["group"], {}),
        (["Group"], {"Group": ["AD", "CN", "CN"]}),
        (["site", "Centre"], {"site": ["Oslo", "Oslo", ""]}),
        (["participant_id"], {"subject": ["sub-1", "sub-2", "sub-3"]}),
        (["family"], {"family": ["f", "f", "g"]}),
    ],
)
def test_only_the_columns_asked_for_leave_the_table(table, names, expected):
    written = table("participant_id,Centre,Drugs,Group\n1,Oslo,y,AD\n2,oslo,n,CN\n3,n/a,n,CN")
    assert read_columns(written, names, ["sub-1", "sub-2", "sub-3"], [*"ffg"]) == expected
