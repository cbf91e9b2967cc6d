"""A step of each model on each device, against torch's own operations in float64 on the CPU."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from manifoldnorm.fitting.catalogue import choices
from manifoldnorm.fitting.presets import compose
from manifoldnorm.models.linalg import use_backend
from manifoldnorm.models.training import Batch, Trainer

from .findings import Finding, attempt, within
from .machine import CPU
from .references import unit
from .trainers import DEFAULT_MODEL, train, trainer_for

_SAMPLES = 12
_CHANGES = {
    "trainer.batch_size": _SAMPLES,
    "trainer.schedule": "constant",
    "trainer.validation": None,
    "trainer.patience": None,
    "model.dropout": 0.0,  # each device draws other numbers
}
# A gradient jumps where rounding moves a number across a ReLU's kink, or changes a maximum.
_LIMITS = {"outputs": 2e-3, "gradient": 5e-2}
_STEPS_TO_A_GRAPH = 4
_NEED_MATRICES = ("armagnac", "le-bn")
_MANIFOLDNETS = ("manifoldnet", "manifold-resnet", "mvc-net")


def check_models(devices: list[torch.device]) -> Iterator[Finding]:
    """A finding for each model, kind of data that it takes, and device."""
    for model in choices("model"):
        config = compose({"model": model})
        for kind in config.model.tuned:
            # ResNet34 is by far the slowest, and only its first layer depends on the kind.
            if kind == "sphere" and (config.norm.kind in _NEED_MATRICES or model == "resnet34"):
                continue
            for device in devices:
                yield attempt(f"{model}, {kind}, {device}", partial(_step, model, kind, device))


def _step(model: str, kind: str, device: torch.device) -> str:
    """It trains first, since weights that start at zero would hide the layers before them."""
    changes = _CHANGES | {"trainer.epochs": 1 if device == CPU else _STEPS_TO_A_GRAPH}
    if model.startswith(_MANIFOLDNETS) and model != DEFAULT_MODEL:
        changes["model.front_end.channels"] = 3  # kernels for 8 x 8 take long to compile
    trainer = trainer_for(model, kind, _samples(model, kind), device, changes)
    remark = train(trainer)
    trainer.network.zero_grad()
    (batch,) = trainer.loader.batches([np.arange(_SAMPLES)])
    samples = batch.samples.to(CPU, torch.float64 if kind != "clips" else None)
    with use_backend("plain"):
        network = copy.deepcopy(trainer.network).to(CPU).double()
        expected = _results(trainer, network, replace(batch, samples=samples))
    if model == "resnet34" and device != CPU:  # in float32 it follows torch's default of TF32
        trainer.network.double()
        batch = replace(batch, samples=batch.samples.double())
    errors = {}
    for name, found in _results(trainer, trainer.network, batch).items():
        errors[name] = float((found - expected[name]).norm() / expected[name].norm())
        within(errors[name], _LIMITS[name], f"the {name}")
    return ", ".join(f"{name} {error:.0e}" for name, error in errors.items()) + remark


def _results(trainer: Trainer, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    outputs = batch.through(network.train(trainer.optimizer is not None))
    results = {"outputs": outputs.detach()}
    if trainer.optimizer is not None:
        # Not the loss, whose gradient vanishes once a network knows these few samples.
        outputs.backward(outputs.new_tensor(np.random.default_rng(0).normal(size=outputs.shape)))
        gradients = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
        results["gradient"] = torch.cat(gradients)
    return {name: value.cpu() for name, value in results.items()}


def _samples(model: str, kind: str) -> np.ndarray:
    """Small ones that differ widely, or a norm over them would magnify rounding errors."""
    rng = np.random.default_rng(0)
    if kind == "clips":
        brightness = rng.uniform(20, 255, (_SAMPLES, 16, 1, 1))
        return (brightness * rng.random((_SAMPLES, 16, 16, 16))).astype(np.uint8)
    if kind == "signals":
        return rng.normal(size=(_SAMPLES, 6, 256)).astype(np.float32)
    if kind == "sphere":
        return unit(_smooth_field(rng, 45)).astype(np.float32)
    if model.startswith((*_MANIFOLDNETS, "resnet")):
        signals = rng.normal(size=(_SAMPLES, 1, 6, 6, 6, 3, 12)) * _smooth_field(rng, 3)[..., None]
    else:
        signals = rng.normal(size=(_SAMPLES, 1, 22, 60))
    return (signals @ signals.mT / signals.shape[-1]).astype(np.float32)


def _smooth_field(rng: np.random.Generator, size: int) -> np.ndarray:
    """Volumes of positive vectors, with a trend along each axis that no mean averages away."""
    places = np.stack(np.meshgrid(*[np.linspace(-1, 1, 6)] * 3), -1)
    return np.exp(places @ rng.normal(size=(_SAMPLES, 1, 1, 1, 3, size)) / 2)
