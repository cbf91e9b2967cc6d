"""Setting up the trainer as the settings say."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import nn

from manifoldnorm.errors import UserError
from manifoldnorm.models.geometry.means import ESTIMATORS
from manifoldnorm.models.training import (
    Classification,
    DivergenceError,
    Loader,
    Metrics,
    Objective,
    Ranks,
    Regression,
    Samples,
    Schedule,
    Trainer,
    make_optimizer,
)

from .domains import check_target_varies, domain_columns, domain_names, domain_numbers
from .grouping import Columns, column_within
from .initialising import initialise
from .model_code import model_code
from .record import Layout, ModelRecord, TargetScale, flattened
from .rehearsal import faster_device
from .settings import FitSettings
from .splits import Split
from .units import fit_standardiser

_DECISIVE = ("model", "manifold", "norm", "trainer", "split", "folds", "smoke", "data")


def describe_model(
    name: str,
    settings: FitSettings,
    manifold: str | None,
    data: Layout,
    columns: Columns,
    split: Split,
) -> ModelRecord:
    """The record of a model that is about to be trained."""
    values: dict[str, Any] = settings.in_effect() | {"manifold": manifold}
    del values["trainer"]["device"]
    # Settings that change nothing for this data are recorded as off, and so name no new run.
    within = column_within(columns, settings.split)
    values["split"] |= {"groups": split.by is not None, "by": split.by, "within": within}
    if split.weights is None:
        values["trainer"]["class_weight"] = None
    if settings.norm["kind"] == "domain" or settings.norm.get("mean") in ESTIMATORS:
        values["norm"].pop("average", None)
    if settings.norm["kind"] == "domain":
        keys = domain_columns(columns, settings.domain)
        numbers = domain_numbers(domain_names(columns, keys))
        check_target_varies(split.labels[split.train], numbers[split.train], keys)
        values["data"] = {"domain": keys}
    else:
        values["trainer"]["batch_domains"] = None
        values.pop("data")
    return ModelRecord(
        model=name,
        settings=flattened({key: values[key] for key in _DECISIVE if key in values}),
        dataset=data,
        target_scale=TargetScale.of(split.labels[split.train]) if data.quantity else None,
        model_code=model_code(settings.model["_target_"]),
    )


def objective_of(record: ModelRecord) -> Objective:
    """What the model's outputs mean."""
    scale = record.target_scale
    return Classification() if scale is None else Regression(scale.mean, scale.deviation)


def make_trainer(
    network: nn.Module,
    record: ModelRecord,
    settings: FitSettings,
    samples: Samples,
    columns: Columns,
    split: Split,
    device: torch.device,
    ranks: Ranks = Ranks(),  # noqa: B008 (frozen)
) -> Trainer:
    """The trainer of an untrained network, which is moved to `device` and given its units.

    Under ``trainer.device=auto`` it stays on the CPU if that is faster; its loader tells.
    """
    options = settings.trainer
    timed = options.device == "auto" and device != torch.device("cpu") and ranks.size == 1
    start = torch.device("cpu") if timed else device
    network = ranks.share_statistics(network, start)
    named: dict[str, Any] = dict(columns)
    if keys := record.settings.get("data.domain"):
        named["domain"] = domain_numbers(domain_names(columns, keys))
    for name in {*getattr(network, "columns", ())} - {*named}:
        raise UserError(f"model={record.model} reads the column {name}, which the data lacks")
    named = {name: named[name] for name in getattr(network, "columns", ())}
    fit_standardiser(network, samples, split, columns)
    domain, scale = named.get("domain") if keys else None, record.target_scale
    initialise(network, samples, columns, split, settings, domain=domain, scale=scale, device=start)

    @cache
    def loader_on(device: torch.device) -> Loader:
        return Loader(samples, split.labels, weight=split.weights, columns=named, device=device)

    def trainer_on(network: nn.Module, device: torch.device) -> Trainer:
        network.to(device)
        optimizer = None
        if parameters := [p for p in network.parameters() if p.requires_grad]:
            optimizer = make_optimizer(
                options.optimizer,
                parameters,
                lr=options.lr,
                momentum=options.momentum,
                weight_decay=options.weight_decay,
            )
        return Trainer(
            network,
            objective_of(record),
            loader_on(device),
            optimizer,
            epochs=options.epochs,
            batch_size=options.batch_size,
            schedule=Schedule(options.schedule, options.lr, options.warmup),
            max_grad_norm=options.max_grad_norm,
            patience=options.patience,
            batch_domains=options.batch_domains or 1,
            seed=(settings.seed, settings.fold),
            ranks=ranks,
            plateau=options.plateau,
            epoch_steps=options.epoch_steps,
        )

    if timed:
        device = faster_device(network, trainer_on, split.train, device)
    return trainer_on(network, device)


@contextmanager
def advising(settings: FitSettings) -> Iterator[None]:
    """Adds the remedy to a divergence."""
    try:
        yield
    except DivergenceError as error:
        clipping = "" if settings.trainer.max_grad_norm else ", or trainer.max_grad_norm=1"
        advice = f"try a trainer.lr below {settings.trainer.lr:g}{clipping}"
        raise UserError(f"{error}; {advice}") from error


def epoch_line(metrics: Metrics, epochs: int, balanced: bool) -> str:
    """One line of the learning curves, with the balanced accuracy if that is wanted."""

    def score(part: str) -> str:
        if f"{part}_mae" in metrics:
            return f"{metrics[f'{part}_mae']:.4g}"
        beside = f" (balanced {metrics[f'{part}_balanced_accuracy']:.4f})" if balanced else ""
        return f"{metrics[f'{part}_accuracy']:.4f}{beside}"

    words = [f"epoch {metrics['epoch']}/{epochs}", f"loss {metrics['train_loss']:.4f}"]
    words.append(f"{'MAE' if 'train_mae' in metrics else 'accuracy'} {score('train')}")
    if "validation_loss" in metrics:
        words.append(f"validation {metrics['validation_loss']:.4f} / {score('validation')}")
    if "t" in metrics:
        words.append("t " + " ".join(f"{t:.3f}" for t in metrics["t"]))
    return "  ".join([*words, f"{metrics['seconds']:.2f} s"])
