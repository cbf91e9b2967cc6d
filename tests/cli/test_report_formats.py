import base64
import csv
import io
import re
import shutil
import subprocess
from contextlib import redirect_stdout
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cli.runs import assert_refused
from cli.stored import CLIPS, store, store_spdnet
from cli.visits import VISITS
from markdown_it import MarkdownIt

from manifoldnorm.cli.main import main

NAMES = ["<b>", "a_b&c", "x|y", "=1+1", "_$x^$_", r"\input{x}%", "[a](b)", "*--#~`"]


@pytest.fixture
def awkward(mnorm):
    """Each name as a model and as a class."""
    for name in NAMES[:2]:
        predictions = [{"label": label, "predicted": name} for label in NAMES]
        lines = {"metrics": [{"train_loss": 0.5}], "predictions": predictions}
        store(0.5, task="own", model=name, data={"class_names": NAMES}, lines=lines)
    for name in NAMES[2:]:
        store(0.5, task="own", model=name, data={"class_names": NAMES})
    store(0.5, task="pair", data={"class_names": ["=a\nb", "\x1b[31m</td>"]})


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts, self.tags, self.images = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(dict(attributes))

    def handle_data(self, data):
        self.texts.append(data)


def texts_in(image):
    svg = ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2]))
    return {text.strip() for text in svg.itertext()}


def test_names_stay_text_in_the_terminal(mnorm, awkward):
    out = mnorm("report").out
    assert set(NAMES) <= set(out.split())
    assert "\x1b" not in out


def test_names_stay_text_in_markdown(mnorm, awkward):
    markdown = mnorm("report", "--format", "markdown").out
    page = Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))
    assert set(NAMES) <= set(page.texts)
    assert page.tags == {"h2", "p", "table", "thead", "tbody", "tr", "th", "td"}


def test_names_stay_text_in_the_page_and_its_figures(mnorm, awkward):
    page = Page(mnorm("report", "--format", "html").out)
    assert set(NAMES) <= set(page.texts)
    assert "b" not in page.tags
    for caption in ("Accuracy", "<b>"):  # a legend, and the ticks of a confusion matrix
        image = next(image for image in page.images if image["alt"].startswith(caption))
        assert set(NAMES) <= texts_in(image)


def test_the_names_of_groups_columns_and_quantities_stay_text(mnorm):
    groups, name = ["<b>", "x|y", "=1+1"], "<i>_a_$x$"
    typed = [f"{key}='{name}'" for key in ("data.column", "data.quantity", "split.within")]
    assert mnorm(*VISITS, f"data.subjects={groups}", *typed, "split.test=[3]").code == 0
    html, markdown, latex, table = (
        mnorm("report", "--format", format).out for format in ("html", "markdown", "latex", "csv")
    )
    for page in map(Page, [html, MarkdownIt("commonmark").enable("table").render(markdown)]):
        assert {*groups, name, f"MAE of {name}"} <= set(page.texts)
        assert not page.tags & {"b", "i", "em"}
    assert f"true {name}" in texts_in(Page(html).images[-1])
    assert not any(text in latex for text in (name, *groups[:2]))
    assert not any(cell.startswith("=") for line in csv.reader(io.StringIO(table)) for cell in line)


def test_csv_holds_no_formula(mnorm, awkward):
    lines = list(csv.reader(io.StringIO(mnorm("report", "--format", "csv").out)))
    cells = {cell for line in lines for cell in line}
    assert {name.replace("=", "'=") for name in NAMES} <= cells
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_latex_escapes_every_special_character(mnorm, awkward):
    latex = mnorm("report", "--format", "latex").out
    for text in (r"\textless{}b\textgreater{}", r"a\_b\&c", r"x\textbar{}y", r"{[}a{]}(b)"):
        assert f"\n{text} & " in latex
    assert r"\textbackslash{}input\{x\}\%" in latex


@pytest.mark.skipif(not all(map(shutil.which, ["pdflatex", "pdftotext"])), reason="needs LaTeX")
def test_latex_compiles_and_names_stay_text(mnorm, awkward):
    store(0.9, experiment="table1")
    mnorm("report", "--out", "report.tex")
    subprocess.run(["pdflatex", "-halt-on-error", "report"], check=True, stdin=subprocess.DEVNULL)
    text = subprocess.check_output(["pdftotext", "report.pdf", "-"], text=True, errors="replace")
    assert set(NAMES[:4]) <= set(text.split())


def test_csv_has_the_numbers_unrounded_and_says_whose_they_are(mnorm):
    for fold, accuracy in enumerate([0.5, 0.5625, 0.625]):
        store(accuracy, fold)
    lines = csv.DictReader(io.StringIO(mnorm("report", "--format", "csv").out))
    found = [
        [line[key] for key in ("row", "source", "mean", "sd", "n")]
        for line in lines
        if line["column"] == "10° vs 15°"
    ]
    assert found == [
        ["ManifoldNet-GN", "ours", "0.5625", "0.0625", "3"],
        ["ManifoldNet-GN", "paper", "1", "0", ""],
    ]


def test_the_page_has_every_figure_and_needs_no_other_file(mnorm):
    data = {"settings": CLIPS | {"angles": [10, 15]}, "class_names": ["10°", "15°"]}
    guesses = [{"label": "10°", "predicted": "15°"}] * 37
    for fold in range(2):
        store(0.9, fold, data=data, lines={"metrics": [{"train_loss": 1}], "predictions": guesses})
    store_spdnet(0.9, 0, "armagnac", "wishart", t=0.8)
    assert mnorm("report", "--out", "new/page.html").code == 0
    html = Path("new/page.html").read_text()
    images = {image["alt"]: image for image in Page(html).images}
    for start in ("Sample clips", "Training loss", "Accuracy (mean", "ARMAGNAC's t"):
        assert any(caption.startswith(start) for caption in images)
    assert "74" in texts_in(images["ManifoldNet-GN"])
    assert not re.search(r'(src|href)="(?!data:|#)|<script', html)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--format pdf", "markdown"), ("--out a.pdf", "no format"), ("--out runs", "a folder")],
)
def test_mistakes(mnorm, arguments, cause):
    store(0.9)
    assert_refused(mnorm("report", *arguments.split()), cause)


@pytest.mark.parametrize("suffix", ["md", "tex", "csv", "html"])
def test_a_report_replaces_a_report(mnorm, suffix):
    out = Path(f"report.{suffix}")
    out.touch()
    store(0.5)
    assert mnorm("report", "--out", out).code == 0
    store(0.7, fold=1)
    assert mnorm("report", "--out", out).code == 0
    assert "0.600" in out.read_text()


@pytest.mark.parametrize(
    "name",
    ["runs/run0/result.json", "runs/run0/checkpoint.pt", "labels.csv", "notes.md", "link.md"],
)
def test_a_report_replaces_nothing_else(mnorm, name):
    folder = store(0.9)
    (folder / "checkpoint.pt").write_bytes(b"PK\x03\x04")
    Path("labels.csv").write_text("Subject,Gender\n1,F\n")
    Path("notes.md").write_text("## Notes\n\nScanned in May.\n")
    Path("link.md").symlink_to("labels.csv")
    before = Path(name).read_bytes()
    assert_refused(mnorm("report", "--format", "csv", "--out", name), name)
    assert Path(name).read_bytes() == before


def test_a_report_does_not_become_an_unfinished_runs_result(mnorm):
    out = store(0.9) / "result.json"
    out.unlink()
    assert_refused(mnorm("report", "--format", "csv", "--out", out), "files of a run")
    assert not out.exists()


def test_a_program_can_catch_the_report_as_text(mnorm):
    store(0.9)
    with redirect_stdout(io.StringIO()) as caught:
        assert main(["report", "--format", "markdown"]) == 0
    assert "0.900 (n=1)" in caught.getvalue()
