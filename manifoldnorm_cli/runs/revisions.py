"""Changes of the code after which the same settings and data give another result.

Add an entry with each such change, and never edit an earlier one. A run's record names those that
concern it, so it gets a new folder, and reports keep it apart from the runs made before.
"""

from collections.abc import Callable
from functools import partial

from .records import RunRecord


def _is_network(name: str, record: RunRecord) -> bool:
    target = record.settings.get("model._target_", "")
    return target.startswith("manifoldnorm.") and target.endswith(f".{name}")


def _is_classical_on_large_matrices(record: RunRecord) -> bool:
    is_classical = _is_network("Tangent", record) or _is_network("MDM", record)
    return is_classical and record.dataset.shape[-2] > 128


def _strides_over_fields(record: RunRecord) -> bool:
    is_ours = _is_network("ManifoldNet", record) or _is_network("ManifoldResNet", record)
    return is_ours and record.dataset.kind != "clips" and record.settings.get("model.stride") != 1


REVISIONS: dict[str, Callable[[RunRecord], bool]] = {
    # A folder's name and an unfinished run's record tell neither the ranks nor the device.
    "ResNet34 on ranks and shallow volumes": partial(_is_network, "ResNet34"),
    "convolutions start near the identity": partial(_is_network, "ManifoldNet"),
    "quicker means of large matrices": _is_classical_on_large_matrices,
    "strides on fields start uniform": _strides_over_fields,
}
"""By a name that tells a report's reader what changed, whether a run is affected."""


def revisions_of(record: RunRecord) -> list[str]:
    """Those under which this code would train a run."""
    return [name for name, affects in REVISIONS.items() if affects(record)]
