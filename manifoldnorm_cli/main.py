"""The `mnorm` command. Commands import Hydra and torch only when they run."""

import os
import sys
from collections.abc import Sequence

import typer

from .commands.check import check
from .commands.evaluate import evaluate
from .commands.explain import explain
from .commands.listing import list_choices
from .commands.pack import pack
from .commands.predict import predict
from .commands.prepare_data import prepare_data
from .commands.report import report
from .commands.reproduce import reproduce
from .commands.train import train
from .garbage import spare_imports
from .interrupts import Stopped, stop_on_signals
from .pipes import outliving_readers

app = typer.Typer(
    help="Prepare data, train normalised manifold networks and report them beside the paper.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("prepare-data")(prepare_data)
app.command()(train)
app.command()(evaluate)
app.command()(predict)
app.command()(explain)
app.command()(report)
app.command()(pack)
app.command()(reproduce)
app.command()(check)
app.command("list")(list_choices)


@outliving_readers()
def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status: 2 for anything that the user can put right."""
    if arguments is None:
        spare_imports()
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    _spin_briefly()
    try:
        with stop_on_signals():
            return typer.main.get_command(app).main(arguments, "mnorm", standalone_mode=False) or 0
    except Stopped as stop:
        print("mnorm: stopped; the same command continues from here", file=sys.stderr)
        return 128 + stop.signal
    except Exception as error:
        from . import failures

        if (message := failures.explain(error)) is None:
            raise
        for line in message.splitlines():
            print(f"mnorm: {line}", file=sys.stderr)
        return 2


def _spin_briefly() -> None:
    """Shortens the busy wait of torch's idle threads, which it reads once, on import.

    By default they spin for milliseconds. A step has hundreds of short parallel regions, so two
    commands on the same cores would spend nearly all their time waiting for each other.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
