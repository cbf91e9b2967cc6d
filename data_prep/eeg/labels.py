"""What the labels of the chosen samples are to teach: classes, or a quantity."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from manifoldnorm.errors import UserError

from ..labels import table_targets
from ..tables import SubjectTable
from ..targets import Targets, read_targets
from ..text import first_few
from .collection import joined_columns
from .options import Options
from .selection import Selection
from .sources import EVENT, Epochs
from .subjects import has

log = logging.getLogger(__name__)


def targets_of(
    files: Sequence[Selection],
    ids: list[str],
    path: Path,
    table: SubjectTable | None,
    options: Options,
) -> Targets:
    """The targets of the samples `ids`, which must vary."""
    label = files[0].label
    values = np.concatenate([file.trials.columns[file.label] for file in files])
    subjects = joined_columns([file.trials for file in files], ["subject"])["subject"]
    entries = dict(zip(subjects, values.tolist(), strict=True))
    if table and has(table, label) and [entries[name] for name in subjects] == values.tolist():
        # One value a subject, since among its many samples even an age recurs like a class.
        targets = table_targets(table, label, entries, options.target)
        places = {name: place for place, name in enumerate(entries)}
        targets = replace(targets, labels=targets.labels[[places[name] for name in subjects]])
    else:
        if _holds_numbers(files[0]):
            with suppress(ValueError):
                values = values.astype(float)
        targets = read_targets(values, options.target, path, label, ids)
    if targets.quantity:
        return targets
    if len(targets.class_names) < 2:
        raise UserError(
            f"{path}: the {label} of every sample is {targets.class_names[0]}: choose another "
            "column with data.label, or a part of the path with data.pattern"
        )
    if label == EVENT and not (options.events or options.classes):
        counts = Counter(targets.class_names[index] for index in targets.labels)
        shown = first_few([f"{name} ({count})" for name, count in counts.most_common()], 20)
        log.info("Each event is a class (see data.events): %s", shown)
        _warn_of_twins(targets.class_names)
    return targets


def _warn_of_twins(names: Sequence[str]) -> None:
    """BrainVision puts a marker's type before its name, and other formats do not."""
    tails = {name.partition("/")[2]: name for name in names}
    if twins := [name for name in names if name in tails]:
        log.warning(
            "%s and %s are two classes: if they are one event, list the events as in "
            "data.events=[%s]",
            *(twins[0], tails[twins[0]], ",".join(twins)),
        )


def _holds_numbers(file: Selection) -> bool:
    """Numerals in events, paths and arrays of text are names. Any others are numbers."""
    if isinstance(file.source, Epochs) and file.label == file.source.label:
        return file.source.label_is_numeric
    return file.label not in (EVENT, *file.entry.matched, *file.entry.evident)
