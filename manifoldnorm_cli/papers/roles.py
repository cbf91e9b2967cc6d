"""Which of the papers' rows a run stands for, and what they call it and its data."""

from ..runs.records import DataRecord, RunRecord
from .printed import MEANS, TABLE_1, TABLE_2

_ROWS = TABLE_1 | TABLE_2
LABELS = {name: row.label for name, row in _ROWS.items()} | MEANS
_FAMILIES = {"manifoldnet": "ManifoldNet", "manifold-resnet": "ManifoldResNet"}


def role(record: RunRecord) -> str | None:
    """Which of the papers' rows a run belongs to, as a key of `LABELS`."""
    if record.model != "spdnet":
        row = _ROWS.get(record.model)
        return record.model if row and row.norm == record.norm else None
    if record.experiment != "armagnac" or record.manifold not in (None, "spd"):
        return None
    mean = record.settings.get("norm.mean") if record.norm == "bn" else record.norm
    return mean if mean in list(MEANS) else None


def data_in_words(data: DataRecord) -> str:
    """A data set's name and size. The phantom must never be taken for the paper's data."""
    name = {"hcp": "HCP", "phantom": "Simulated phantom, not HCP"}.get(data.name, data.name)
    return f"{name} ({data.samples} samples)"


def model_name(record: RunRecord) -> str:
    """The papers' name for a run's row, or else the model's own."""
    return LABELS.get(role(record) or record.model, record.model)


def name_with_depth(record: RunRecord) -> str:
    """A ManifoldNet's name, plain or residual, with its metric, norm and number of layers."""
    layers = record.settings.get("model.depth") or len(record.settings.get("model.channels", []))
    depth = "1 layer" if layers == 1 else f"{layers} layers"
    if record.model not in _FAMILIES:
        return f"{model_name(record)}, {depth}"
    metric = "LE" if record.manifold == "spd-le" else ""
    norm = "" if record.norm == "none" else f"-{record.norm.upper()}"
    return f"{_FAMILIES[record.model]}{metric}{norm}, {depth}"
