"""`mnorm explain`."""

from pathlib import Path
from typing import Annotated

import typer

Runs = Annotated[
    list[Path],
    typer.Argument(metavar="RUN...", help="Finished runs of one study, or folders of them."),
]
Out = Annotated[Path, typer.Option(metavar="FOLDER", help="Where the maps and tables go.")]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Take just the runs with this setting; repeatable."),
]
Within = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMNS",
        help="Compare samples only within these, such as site; '' compares them all.",
    ),
]
Data = Annotated[
    Path | None, typer.Option(help="The prepared set or the folder above it, if it has moved.")
]
Subject = Annotated[str | None, typer.Option(help="The scan on whose grid the map is written.")]
Montage = Annotated[
    str | None, typer.Option(help="MNE's name for the electrodes' layout, if not the 10-05 system.")
]


def explain(
    runs: Runs,
    out: Out = Path("explanation"),
    only: Only = None,
    within: Within = None,
    data: Data = None,
    subject: Subject = None,
    montage: Montage = None,
) -> None:
    """Map the voxels, edges, channels and bands that go with the held-out decisions."""
    from ..console import show_messages
    from ..explanation.explain import Options, run_explanation

    show_messages()
    run_explanation(runs, out, Options(only or [], within, data, subject, montage))
