"""`mnorm reproduce`."""

from typing import Annotated

import typer

from .options import ConfigDir, OnlyPlan, Overrides

Experiment = Annotated[
    str, typer.Argument(help="table1, table2, armagnac, or another that `mnorm list` shows.")
]


def reproduce(
    experiment: Experiment,
    overrides: Overrides = None,
    config_dir: ConfigDir = None,
    only_plan: OnlyPlan = False,
) -> None:
    """Prepare, train and report an experiment, with budget=quick, cpu (the default) or paper."""
    from ..console import show_messages
    from ..papers.reproduction import run_experiment

    show_messages()
    raise typer.Exit(run_experiment(experiment, overrides or [], config_dir, only_plan))
