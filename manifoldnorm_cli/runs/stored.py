"""The settings and the prepared set of a run that was started earlier."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.manifest import MANIFEST, read_manifest
from manifoldnorm.errors import UserError
from manifoldnorm.fitting.catalogue import check_known
from manifoldnorm.fitting.record import flattened, nested

from ..config.settings import Settings
from .records import (
    CONFIG,
    RESULT,
    RUN,
    DataRecord,
    RunRecord,
    read_result,
    read_run,
)

LOCAL = ("paths", "trainer.device", "logger")
"""The settings that say where a run trains and is logged, and change nothing of its result."""


def stored_record(folder: Path, config_dir: Path | None) -> RunRecord:
    """What a run set out to do. Its folder alone cannot name code to run."""
    if not any((folder / name).exists() for name in (RUN, RESULT)):
        raise UserError(f"{folder} is not a run: give a folder that holds {RUN}")
    started = read_run(folder) if (folder / RUN).exists() else read_result(folder)
    record = RunRecord.model_validate(dict(started or {}))
    check_known(record.settings.get("model._target_"), folder, config_dir)
    return record


def stored_settings(
    folder: Path, record: RunRecord, defaults: Mapping[str, Any], typed: Mapping[str, Any]
) -> Settings:
    """The record's settings. Each local one is as `typed`, or else as it was, or the default."""
    before = _stored_config(folder)
    local = {key: value for key, value in before.items() if key.startswith((*LOCAL, "data."))}
    own = {"seed": record.seed, "fold": record.fold, "kind": record.dataset.kind}
    values = nested({**defaults, **local, **typed, **record.settings, **own})
    values["manifold"] = {"name": record.manifold}
    return Settings.checked({"by_kind": {}, "data": {}} | values)


def stored_set(wanted: DataRecord, settings: Settings) -> PreparedSet:
    """The very set that a run began on, whatever its sources would be made into today."""
    root = settings.paths.data
    given = Path(str(settings.data.get("path", root))).expanduser()  # under data=prepared
    remedy = "add paths.data=FOLDER, or start a new run without --resume"
    return _set_among([root, given], wanted, remedy)


def set_of_finished(folder: Path, wanted: DataRecord, root: Path | None) -> PreparedSet:
    """A run's set: under `root` if that is given, or else where the run had it."""
    config = _stored_config(folder)
    before = [Path(str(config[key])) for key in ("paths.data", "data.path") if config.get(key)]
    usual = [*before, Path("data"), *(above / "data" for above in folder.resolve().parents[:3])]
    places = [path.expanduser() for path in ([root] if root else usual)]
    return _set_among(places, wanted, "name its folder with --data, or prepare it again")


def _set_among(places: Sequence[Path], wanted: DataRecord, remedy: str) -> PreparedSet:
    """Each place is a set, or a folder of them."""
    below = (path.parent for place in places for path in place.glob(f"*/{MANIFEST}"))
    for folder in chain(places, below):
        try:
            found = read_manifest(folder).fingerprint
        except (UserError, OSError):
            continue
        if found == wanted.fingerprint:
            return PreparedSet(folder)
    raise UserError(
        f"the run's prepared set ({wanted.name}, fingerprint {wanted.fingerprint[:8]}) is not "
        f"under {places[0]}: {remedy}"
    )


def _stored_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    if not path.exists():
        return {}
    with suppress(yaml.YAMLError):
        if isinstance(values := yaml.safe_load(path.read_bytes()), dict):
            return flattened(values)
    raise UserError(f"{path} is damaged: delete it, since {RUN} holds all that the run needs")
