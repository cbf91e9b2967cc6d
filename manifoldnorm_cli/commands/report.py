"""`mnorm report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    """What a report can be written as, besides tables in the terminal."""

    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"
    HTML = "html"


Runs = Annotated[Path, typer.Argument(help="A pack, or a folder of runs and packs at any depth.")]
Chosen = Annotated[
    Format | None, typer.Option(case_sensitive=False, help="Only html has the figures.")
]
Out = Annotated[Path | None, typer.Option(help="A file to write; its suffix implies the format.")]


def report(runs: Runs = Path("runs"), format: Chosen = None, out: Out = None) -> None:
    """Show the tables of a folder of runs beside the papers', with a verdict on each claim."""
    from ..papers.outline import PaperOutline
    from ..reporting.collect import collect
    from ..reporting.output import checked_format, write_report

    chosen = checked_format(out, format) if out else format
    write_report(PaperOutline().report(collect(runs)), chosen, out)
