"""What differs between tables of scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..runs.records import RunRecord
from .table import Cell, Row


@dataclass(frozen=True)
class Roster:
    """Rows that are known in advance, each by its role.

    Attributes:
        role: That of a run, if it has one.
        labels: Each role's name, in the order of the rows. Rows with no role follow.
        quoted: The cells of others' figures, to show under a role's rows.
        published: Others' figures for models that have no role, to show after all rows.
        about_published: The note that goes with those.
        required: The roles that are called missing, if the table has a run of `experiments`.
    """

    role: Callable[[RunRecord], str | None] = lambda record: None
    labels: Mapping[str, str] = field(default_factory=dict)
    quoted: Mapping[str | None, Sequence[Cell]] = field(default_factory=dict)
    published: Sequence[Row] = ()
    about_published: str = ""
    required: Sequence[str] = ()
    experiments: Sequence[str] = ()

    def position(self, role: str | None) -> int:
        """Where a role's rows go."""
        return [*self.labels, None].index(role)


@dataclass(frozen=True)
class Across:
    """Settings whose values make a table's columns, in place of the data sets.

    Attributes:
        keys: Those settings. Runs that differ in nothing else share a row.
        heading: A run's column, which tells all their values.
        position: The number that orders the columns, and is the chart's abscissa.
        axis: What that number is.
    """

    keys: Sequence[str]
    heading: Callable[[RunRecord], str]
    position: Callable[[RunRecord], float]
    axis: str


@dataclass(frozen=True)
class TableSpec:
    """A table with a row for each variant and a column for each data set.

    Attributes:
        tasks: The column heading for each data set, by name. All have classes, or none has.
        per_sample: Whether to show inference time for a sample or training time for an epoch.
        expected: Settings from which a row should say that it departs.
        name: Names a row.
        named: The settings that this name makes plain.
        brief: Whether other scores go without columns where the accuracy tells all.
        metrics: Further columns: by heading, a metric and how to sum up a run's curve of it.
        across: What makes the columns, if the data sets do not. It then replaces `tasks`.
        by_group: Whether the held-out groups' tables follow.
    """

    title: str
    tasks: Mapping[str, str]
    per_sample: bool = False
    roster: Roster = Roster()
    expected: Mapping[str, Any] = field(default_factory=dict)
    name: Callable[[RunRecord], str] = lambda record: record.model
    named: Sequence[str] = ()
    brief: bool = False
    metrics: Mapping[str, tuple[str, Callable[[list[float]], float]]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    across: Across | None = None
    by_group: bool = True
