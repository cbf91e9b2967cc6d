"""Building the configured network."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn

from manifoldnorm.data_prep import UserError
from manifoldnorm.models.networks import NormSpec, Task

from ..config.settings import Settings
from ..config.targets import checked_arguments, load_target

Built = TypeVar("Built")

_GEOMETRIES = {"clips": ("spd", "spd-le"), "spd": ("spd", "spd-le"), "sphere": ("sphere",)}


def build_network(settings: Settings, task: Task, name: str) -> tuple[nn.Module, str | None]:
    """The network, and the manifold that it works on if it has one.

    Raises:
        UserError: The settings have no meaning for this network or this data.
    """
    values = settings.in_effect()["model"]
    network = load_target(values.pop("_target_"))
    arguments = checked_arguments(network, values, "model.")
    takes = inspect.signature(network).parameters

    if "manifold" in takes:
        arguments["manifold"] = _manifold(settings.manifold.name, task)
    elif settings.manifold.name is not None:
        raise UserError(f"model={name} has no geometry, so it takes no manifold")
    if "norm" in takes:
        arguments["norm"] = _built(NormSpec, checked_arguments(NormSpec, settings.norm, "norm."))
    elif settings.norm["kind"] != "none":
        raise UserError(f"model={name} has no manifold norm, so it takes no norm")
    return _built(network, {"task": task, **arguments}), arguments.get("manifold")


def _manifold(chosen: str | None, task: Task) -> str:
    fitting = _GEOMETRIES[task.kind]
    if chosen not in (None, *fitting):
        raise UserError(f"manifold={chosen} does not fit this data: use {' or '.join(fitting)}")
    return chosen or fitting[0]


def _built(constructor: Callable[..., Built], arguments: dict[str, Any]) -> Built:
    try:
        return constructor(**arguments)
    except ValueError as error:
        raise UserError(str(error)) from error
