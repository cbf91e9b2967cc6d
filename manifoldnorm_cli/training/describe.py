"""Filling in the records of a run."""

import platform
import re
import statistics
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import nn

from manifoldnorm.data_prep import PreparedSet

from .loop import Scores
from .plan import Plan
from .records import DataRecord, Result, RunRecord, SplitRecord
from .splits import Split
from .stopping import Metrics, best_epoch

_PACKAGES = ("manifoldnorm", "torch", "numba", "numpy", "scikit-learn", "dipy")


def describe_run(
    plan: Plan, data: PreparedSet, split: Split, network: nn.Module, manifold: str | None
) -> RunRecord:
    """The record of a run that is about to start."""
    settings, choices = plan.settings, plan.request.choices
    values = settings.in_effect()
    del values["trainer"]["device"]
    values["split"]["groups"] = split.grouped
    values["manifold"] = manifold
    decisive = ("model", "manifold", "norm", "trainer", "split", "folds", "smoke")
    parts = data.manifest.parts
    return RunRecord(
        model=choices["model"],
        data=choices["data"],
        norm=settings.norm["kind"],
        manifold=manifold,
        experiment=choices.get("experiment"),
        seed=settings.seed,
        fold=settings.fold,
        epochs=settings.trainer.epochs,
        default_epochs=settings.default_epochs,
        parameters=sum(p.numel() for p in network.parameters() if p.requires_grad),
        settings=_flatten({key: values[key] for key in decisive}),
        overrides=[text.partition("=")[0].lstrip("+~") for text in plan.request.overrides],
        split=SplitRecord(
            folds=settings.folds,
            test_size=settings.split.test_size,
            grouped=split.grouped,
            shuffled_labels=settings.split.shuffle_labels,
            train_samples=len(split.train),
            scored_samples=len(split.scored),
        ),
        dataset=DataRecord(
            samples=len(data),
            notes=parts[0].notes if len(parts) == 1 else {},
            **dict(data.manifest),
        ),
    )


def describe_result(
    record: RunRecord,
    history: list[Metrics],
    scores: Scores,
    device: torch.device,
    ranks: int,
) -> Result:
    """The record of a finished run."""
    stopped_early = record.settings["trainer.patience"] is not None
    scored = best_epoch(history) if stopped_early else history[-1]
    tuning = "validation_accuracy" in scored and not stopped_early
    return Result(
        **dict(record),
        test_accuracy=None if tuning else scores.accuracy,
        validation_accuracy=scored.get("validation_accuracy"),
        scored_epoch=scored["epoch"] if stopped_early else None,
        # The median, because an epoch that follows a start also loads or compiles the kernels.
        seconds_per_epoch=statistics.median_low(epoch["seconds"] for epoch in history),
        inference_seconds_per_sample=scores.seconds_per_sample,
        hardware={
            "device": device.type,
            "name": torch.cuda.get_device_name(device) if device.type == "cuda" else _processor(),
            "threads": torch.get_num_threads(),
            "ranks": ranks,
        },
        versions={"python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
    )


def _flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, dict)
        flat |= _flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()
