"""Our experiments on clips that have a table of their own, whatever their data's settings."""

from collections.abc import Callable
from dataclasses import replace

from ..reporting.spec import Across, Roster, TableSpec
from ..runs.records import RunRecord
from .printed import TABLE_1, TASKS
from .roles import LABELS, model_name, role
from .tables import quoting


def _per_class(record: RunRecord) -> float:
    return record.split.train_samples / len(record.dataset.class_names)


def _contrast(record: RunRecord) -> float:
    return record.dataset.settings.get("test_contrast", 1)


def _batch(record: RunRecord) -> str:
    size, rate = (record.settings[f"trainer.{key}"] for key in ("batch_size", "lr"))
    return f"batches of {size}, rate {rate:g}"


_VARIED = {
    "scarcity": (
        "Scarce data",
        Across(
            ["split.train_size"],
            lambda record: f"{_per_class(record):g} clips a class",
            _per_class,
            "training clips in a class",
        ),
    ),
    "batch": (
        "Small batches",
        Across(
            ["trainer.batch_size", "trainer.lr"],
            _batch,
            lambda record: record.settings["trainer.batch_size"],
            "clips in a batch",
        ),
    ),
    "contrast": (
        "Another contrast",
        Across(
            ["data.test_contrast"],
            lambda record: f"contrast {_contrast(record):g}",
            _contrast,
            "the test clips' contrast",
        ),
    ),
}
_STATED = ("data.test_per_class", "split.train_size", "model.head_norm")
_STEPS = ("trainer.epochs", "trainer.epoch_steps", "trainer.batch_size")
_OPTIMISER = ("trainer.optimizer", "trainer.lr", "trainer.epochs")
_LAST: dict[str, tuple[str, Callable[[list[float]], float]]] = {
    "Training accuracy": ("train_accuracy", lambda curve: curve[-1])
}


def is_further(record: RunRecord) -> bool:
    """Whether a run is of one of these experiments."""
    is_named = record.experiment in (*_VARIED, "authors")
    return is_named and record.dataset.name in TASKS and not record.dataset.quantity


def across_of(record: RunRecord) -> Across | None:
    """What a run's experiment varies, if anything."""
    varied = _VARIED.get(record.experiment or "") if is_further(record) else None
    return varied[1] if varied else None


def further_spec(record: RunRecord) -> TableSpec:
    """The table of such a run."""
    task = record.dataset.name
    plain = TableSpec("", {task: TASKS[task]}, name=model_name, brief=True, by_group=False)
    if record.experiment == "authors":
        column = list(TASKS).index(task)
        quoted = quoting(TABLE_1, slice(column, column + 1)).quoted
        return replace(
            plain,
            title="Recurrent models under their authors' optimisers",
            roster=Roster(role, LABELS, quoted),
            expected=dict.fromkeys(_OPTIMISER),
            metrics=_LAST,
        )
    title, across = _VARIED[record.experiment or ""]
    return replace(
        plain,
        title=f"{title}: {TASKS[task]}",
        roster=Roster(role, LABELS),
        expected=dict.fromkeys((*_STATED, *_STEPS)),
        across=across,
    )
