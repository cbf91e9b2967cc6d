"""`mnorm report`."""

from pathlib import Path
from typing import Annotated

import typer

Runs = Annotated[Path, typer.Argument(help="A folder of runs, searched at any depth.")]


def report(runs: Runs = Path("runs")) -> None:
    """Print the tables of the runs in a folder, with the paper's figures beside them."""
    from ..console import show_messages
    from ..reporting.collect import collect
    from ..reporting.tables import build_tables
    from ..reporting.terminal import print_tables

    show_messages()
    print_tables(build_tables(collect(runs)))
