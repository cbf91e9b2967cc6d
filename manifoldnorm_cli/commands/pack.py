"""`mnorm pack`."""

from pathlib import Path
from typing import Annotated

import typer

Runs = Annotated[list[Path], typer.Argument(help="Folders of runs, or earlier packs.")]
Out = Annotated[Path, typer.Option(help="The file to write, ending in .runs.jsonl.")]
Identify = Annotated[
    bool, typer.Option("--identify", help="Name groups even where that tells their class or value.")
]


def pack(runs: Runs, out: Out, identify: Identify = False) -> None:
    """Put what a report reads of many runs into one file, to keep or to share."""
    from ..console import show_messages
    from ..reporting.packing import pack_runs

    show_messages()
    pack_runs(runs, out, identify)
