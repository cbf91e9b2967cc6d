"""Building the configured network."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from torch import nn

from manifoldnorm.data_prep.recipe import Kind
from manifoldnorm.errors import UserError
from manifoldnorm.models import ByDomain, ManifoldBatchNorm
from manifoldnorm.models.geometry.registry import names_for
from manifoldnorm.models.networks import NormSpec, Task
from manifoldnorm.models.training.seeds import Stream, torch_stream

from .arguments import checked_arguments, load_target
from .record import Layout
from .settings import FitSettings
from .units import standardised

Built = TypeVar("Built")


def untrained_network(
    name: str, settings: FitSettings, data: Layout
) -> tuple[nn.Module, str | None]:
    """What `build_network` gives, with the initial weights of the settings' seed and fold."""
    chosen = settings.in_effect() | {"manifold": settings.manifold.name}
    with torch_stream(Stream.WEIGHTS, settings.seed, settings.fold):
        network, manifold = build_network(name, chosen, data)
    _check_batch_size(network, settings.trainer.batch_size, name)
    return network, manifold


def build_network(
    name: str, settings: Mapping[str, Any], data: Layout
) -> tuple[nn.Module, str | None]:
    """The network, and the manifold that it works on if it has one.

    Args:
        name: The model's name, for messages.
        settings: The ``model`` and ``norm`` sections, and the name of the ``manifold`` or None.
        data: What it will be trained on.

    Raises:
        UserError: The settings have no meaning for this network or this data.
    """
    outputs = 1 if data.quantity else len(data.class_names)
    rate = data.settings["signals"]["sfreq"] if data.kind == "signals" else None
    task = Task(cast(Kind, data.kind), data.shape, outputs, rate)
    values = dict(settings["model"])
    constructor = load_target(values.pop("_target_"))
    arguments = checked_arguments(constructor, values, "model.")
    takes = inspect.signature(constructor).parameters

    if "manifold" in takes:
        arguments["manifold"] = _manifold(settings["manifold"], task)
    elif settings["manifold"] is not None:
        raise UserError(f"model={name} has no geometry, so it takes no manifold")
    if "norm" in takes:
        # Before there was a choice, closed-form means were averaged linearly.
        norm = {"average": "linear", **settings["norm"]}
        arguments["norm"] = _built(NormSpec, checked_arguments(NormSpec, norm, "norm."))
    elif settings["norm"]["kind"] != "none":
        raise UserError(f"model={name} has no manifold norm, so it takes no norm")
    network = _built(constructor, {"task": task, **arguments})
    network = ByDomain(network) if settings["norm"]["kind"] == "domain" else network
    network = standardised(network, data.settings, task.shape)
    return network.double() if data.dtype == "float64" else network, arguments.get("manifold")


def _check_batch_size(network: nn.Module, batch_size: int, name: str) -> None:
    """Refuses batches of one where a batch norm would centre each sample on itself."""
    over_samples = ManifoldBatchNorm | nn.BatchNorm1d
    if batch_size == 1 and any(isinstance(layer, over_samples) for layer in network.modules()):
        raise UserError(
            f"trainer.batch_size=1: model={name} holds a batch norm, which would centre each "
            "sample on itself and leave nothing to learn from; use 2 or more"
        )


def _manifold(chosen: str | None, task: Task) -> str:
    fitting = names_for(task.kind)
    if chosen not in (None, *fitting):
        raise UserError(f"manifold={chosen} does not fit this data: use {' or '.join(fitting)}")
    return chosen or fitting[0]


def _built(constructor: Callable[..., Built], arguments: dict[str, Any]) -> Built:
    try:
        return constructor(**arguments)
    except ValueError as error:
        raise UserError(str(error)) from error
