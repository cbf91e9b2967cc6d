"""The defaults under ``conf/``: their composition without Hydra, and their choice by the data."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from manifoldnorm.errors import UserError

from .catalogue import PACKAGED, choices
from .record import Layout
from .settings import FitSettings

_GROUPS = ("manifold", "norm", "trainer", "model", "data")


def compose(chosen: Mapping[str, str], own_folder: Path | None = None) -> DictConfig:
    """What Hydra makes of these choices of groups."""
    root = _read(PACKAGED / "config.yaml")
    names = {
        group: name
        for entry in root.pop("defaults")
        if isinstance(entry, dict)
        for group, name in entry.items()
        if group in _GROUPS
    }
    implied: dict[str, str] = {}
    layers = {}
    for group in reversed(_GROUPS):  # a config may choose for the groups before it
        name = chosen.get(group) or implied.get(group) or names[group]
        layers[group] = list(_layers(group, name, group, own_folder, implied))
    merged = OmegaConf.merge(root, *(layer for group in _GROUPS for layer in layers[group]))
    return cast(DictConfig, merged)


def _layers(
    group: str, name: str, package: str, own_folder: Path | None, implied: dict[str, str]
) -> Iterator[dict[str, Any]]:
    """A config and those in its defaults list, in order. Its choices are added to `implied`."""
    if name not in (known := choices(group, own_folder)):
        raise UserError(f"{group}={name} does not exist; choose from {', '.join(known)}")
    path = PACKAGED / group / f"{name}.yaml"
    path = own_folder / group / path.name if own_folder and not path.exists() else path
    values = _read(path)
    package = "" if "@package _global_" in path.read_text("utf-8") else package
    entries = values.pop("defaults", [])
    for entry in reversed(entries):
        for key, choice in entry.items() if isinstance(entry, dict) else ():
            if not key.startswith("override /"):
                raise UserError(f"{path}: only the command line reads {key!r} in a defaults list")
            implied.setdefault(key.removeprefix("override /"), choice)
    for entry in entries if "_self_" in entries else [*entries, "_self_"]:
        if entry == "_self_":
            yield {package: values} if package else values
        elif isinstance(entry, str):
            other, _, place = entry.partition("@")
            place = package if place in ("", "_here_") else place
            yield from _layers(group, other, place, own_folder, implied)


def _read(path: Path) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(path)))


def for_data(config: DictConfig, model: str, data: Layout) -> DictConfig:
    """A copy of `config` whose defaults are those for these samples, this target and this norm."""
    config = config.copy()
    config.kind = data.kind
    if data.kind not in config.model.get("tuned", [data.kind]):
        raise UserError(
            f"model={model} does not take data={data.name}, whose samples are of kind {data.kind}"
        )
    own = OmegaConf.select(config, f"model.tuned.{data.kind}")
    cases = {
        "connectomes": "connectomes" in data.settings,
        "phantom": data.name == "phantom",
        "region": data.settings.get("preprocessing", {}).get("region"),
        "domain": config.norm.kind == "domain",
        "regression": data.quantity,
    }
    for case in (case for case, holds in cases.items() if holds and own and case in own):
        for key, value in own[case].items():
            OmegaConf.update(own, key, value, force_add=True)
    # A default gives way to a key that was set, and that chooses the same samples.
    split = config.split
    if OmegaConf.is_interpolation(split, "test_size") and (
        split.method == "leave-one-out" or split.test is not None
    ):
        split.test_size = None
    if OmegaConf.is_interpolation(config.trainer, "validation") and split.validation is not None:
        config.trainer.validation = None
    # Some models default to a mean that only the affine-invariant metric has.
    norm = config.norm
    has_them = config.manifold.name in (None, "spd") and norm.kind != "le-bn"
    is_default = "mean" in norm and OmegaConf.is_interpolation(norm, "mean")
    if is_default and not has_them and norm.mean != "recursive":
        norm.mean = "karcher"
    return config


def check_preset(settings: FitSettings, model: str) -> None:
    """Refuses a norm or a manifold other than the one that the model's name promises."""
    chosen = {"norm": settings.norm["kind"], "manifold": settings.manifold.name}
    for key, value in settings.model.get("fixed", {}).items():
        if chosen[key] != value:
            raise UserError(
                f"model={model} means {key}={value}, which contradicts "
                f"{key}={chosen[key] or 'auto'}: use the model without its preset"
            )
