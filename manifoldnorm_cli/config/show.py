"""Printing a config, for ``--cfg``."""

from omegaconf import DictConfig, OmegaConf

from ..datasets import describe_data, description_of
from .resolve import Request


def show_config(config: DictConfig, part: str) -> None:
    """Prints Hydra's own settings, or the job's with the defaults for its data filled in."""
    if part == "hydra":
        print(OmegaConf.to_yaml(config.hydra), end="")
        return
    request = Request.of(config, config.hydra)
    if OmegaConf.missing_keys(config.data):  # without its sources, the data's kind is unknown
        print(OmegaConf.to_yaml(request.config), end="")
        return
    print(request.resolve(description_of(describe_data(config)).kind).as_yaml(), end="")
