"""Starting one run."""

from manifoldnorm.data_prep import UserError

from .config.compose import compose
from .config.resolve import Request
from .training.placement import Neighbours
from .training.plan import plan_run


def run_one(overrides: list[str]) -> None:
    """Trains the one run that the overrides describe."""
    config = compose(overrides)
    if config.hydra.runtime.choices["hydra/launcher"] != "basic":
        raise UserError("a launcher starts only sweeps: add -m")
    if config.hydra.sweeper.get("params"):
        raise UserError(f"experiment={config.hydra.runtime.choices.experiment} is a sweep: add -m")
    train(Request.of(config, config.hydra))


def train(request: Request, neighbours: Neighbours | None = None) -> bool:
    """Checks a request and trains it. Returns False if it was finished already."""
    plan = plan_run(request)  # before torch is imported, so that a typing slip fails quickly
    from .training.job import run

    return run(plan, neighbours)
