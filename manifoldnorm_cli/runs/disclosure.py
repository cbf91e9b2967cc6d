"""What W&B is told about a run: by default, nothing that names a person, a machine or a file."""

from typing import Any

from .records import RunRecord

ANONYMOUS_CLIENT: dict[str, Any] = {
    "host": "",
    "program": "mnorm",
    "docker": "",
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}
"""The `wandb.Settings` that keep the client from describing the machine and the command."""

_NAMING_SAMPLES = {
    # Classes may be subjects too.
    "dataset": {"provenance", "summary", "notes", "class_names"},
    "split": {"scored_groups", "validation_groups", "within"},
    "settings": {"split.test", "split.validation"},
}


def disclosed(record: RunRecord, identify: bool) -> dict[str, Any]:
    """The ``name``, ``group`` and ``config`` of a W&B run."""
    data = record.dataset
    is_named_for_file = "path" in data.provenance and "data.name" not in record.overrides
    if is_named_for_file and not identify:
        data = data.model_copy(update={"name": f"{data.kind}-{data.fingerprint[:8]}"})
        record = record.model_copy(update={"dataset": data})
    return {
        "name": record.anonymous_name,
        "group": record.experiment or data.name,
        "config": record.model_dump()
        if identify
        else without_paths(record.model_dump(exclude=_NAMING_SAMPLES)),
    }


def without_paths(value: Any) -> Any:
    """A model or a data set of the user's own may have a path among its settings."""
    if isinstance(value, dict):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_paths(item) for item in value]
    return "(a path)" if isinstance(value, str) and {"/", "\\"} & {*value} else value
