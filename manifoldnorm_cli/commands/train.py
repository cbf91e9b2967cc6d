"""`mnorm train`."""

from typing import Annotated

import typer

from .options import ConfigDir, Overrides, Show

Sweep = Annotated[
    bool, typer.Option("--multirun", "-m", help="Run every combination of listed values.")
]


def train(
    overrides: Overrides = None,
    sweep: Sweep = False,
    config_dir: ConfigDir = None,
    show: Show = None,
) -> None:
    """Train and score a model. Continues an interrupted run and skips a finished one."""
    from ..config.compose import compose, with_config_dir
    from ..config.show import show_config
    from ..console import show_messages
    from ..launch import run_one
    from ..sweep import run_sweep

    show_messages()
    arguments = with_config_dir(overrides, config_dir)
    if show:
        show_config(compose(arguments, sweep), show)
    elif sweep:
        raise typer.Exit(run_sweep(arguments))
    else:
        run_one(arguments)
