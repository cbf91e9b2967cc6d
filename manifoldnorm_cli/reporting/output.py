"""Writing a report in any format."""

import logging
import sys
from pathlib import Path

from manifoldnorm.errors import UserError
from manifoldnorm.files import write_text

from ..outputs import check_output
from .formats.csv import as_csv
from .formats.latex import as_latex
from .formats.markdown import as_markdown
from .formats.terminal import print_tables
from .sections import Section

log = logging.getLogger(__name__)

_SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".html": "html", ".htm": "html"}
_RENDERERS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}
_OPENING = (
    rb"## [^\n]+\n\n\| |\\documentclass\{article\}\n\\usepackage\[a4paper,landscape"
    rb"|table,line,row,source,|<!doctype html>.*<title>mnorm report<"
)


def checked_format(out: Path, format: str | None = None) -> str:
    """The format of a report to `out`, which is refused if no report may replace it."""
    check_output(out.expanduser(), "a report", _OPENING)
    if not (format := format or _SUFFIXES.get(out.suffix.lower())):
        raise UserError(f"--out {out} names no format: end it in .md, .tex, .csv or .html")
    return format


def write_report(
    sections: list[Section], format: str | None = None, out: Path | None = None
) -> None:
    """Writes to `out`, or else to standard output. Without a format, the tables are printed."""
    tables = [section.table for section in sections]
    if format is None:
        print_tables(tables)
        return
    if format == "html":
        from .formats.page import as_html  # matplotlib takes a second to load

        text = as_html(sections)
    else:
        text = _RENDERERS[format](tables)
    if out is None:
        if hasattr(sys.stdout, "reconfigure"):  # a notebook's or a StringIO has no encoding to set
            sys.stdout.reconfigure(encoding="utf-8")
        print(text, end="")
    else:
        out = out.expanduser()
        out.parent.mkdir(parents=True, exist_ok=True)
        write_text(out, text)


def show_and_write(sections: list[Section], out: Path) -> None:
    """Prints the tables, writes the report, and says where."""
    write_report(sections)
    write_report(sections, checked_format(out), out)
    log.info("The report is in %s", out)
