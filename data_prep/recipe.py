"""What a data set tells the store: a description now, and the samples when asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .columns import as_text
from .writer import PartWriter

Kind = Literal["clips", "signals", "spd", "sphere"]


@dataclass(frozen=True)
class Part:
    """Consecutive samples that are made, kept and reused together: one subject, say.

    Attributes:
        name: Names the part in messages and pictures.
        write: Makes the samples and appends them to the writer. Runs in a worker thread.
        count: How many samples it appends.
        source: JSON that changes whenever this part's own input does.
        late_notes: By name, how to get the notes that earlier releases did not keep, so that
            their parts need not be made again.

    Examples:
        >>> part = Part("subject-1", lambda out: out.append(np.ones((2, 3, 50))), count=2)
        >>> recipe = Recipe("flat", {}, "signals", (3, 50), "float32", [part], ["a", "b"], [0, 1])
        >>> prepare(recipe, Path("data")).shape
        (2, 3, 50)
    """

    name: str
    write: Callable[[PartWriter], None]
    count: int = 1
    source: Any = None
    late_notes: Mapping[str, Callable[[], Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """A data set before it is made. Building one is quick and writes nothing.

    Attributes:
        name: The data set's name, such as ``"hcp"``. Reports choose their table by it.
        settings: JSON of every setting that changes the values of a part. A part with the same
            name, source and settings is reused from any set, so leave out what only chooses the
            parts or labels them, and paths.
        kind: What a sample holds.
        shape: One sample's shape.
        dtype: The stored type.
        parts: The samples, in order.
        class_names: One name for each class.
        labels: Each sample's index into `class_names`, or its value of the `quantity`. Flattened
            only after the disk check.
        ids: Each sample's name; its position by default.
        groups: Each sample's group, such as a family: short for the column ``group``.
        summary: Counts for the report, as ``{"Gender": {"F": 228, "M": 222}, ...}``.
        provenance: JSON that is recorded and nothing more, such as where the sources were.
        generated: Whether training may prepare the set without being asked.
        workers: How many parts to make at once; the number of cores, up to 8, by default.
        columns: By name, one text for each sample. Splits keep the first of ``group``, ``family``,
            ``subject``, ``session``, ``run`` and ``site`` whole.
        part_settings: Replaces `settings` in the parts' keys, where a setting changes only some
            parts and their `source` says which. The others are then shared between its values.
        settings_in_fingerprint: For settings that change a run without changing the stored values.
        quantity: The name of the target if it is a number, such as ``"age"``. There are then no
            classes.

    Examples:
        >>> part = Part("all", lambda out: out.append(np.tile(np.eye(3), (2, 1, 1, 1))), count=2)
        >>> recipe = Recipe(
        ...     name="identities", settings={"size": 3}, kind="spd", shape=(1, 3, 3),
        ...     dtype="float32", parts=[part], class_names=["rest", "move"], labels=[0, 1],
        ... )
        >>> recipe.sample_bytes
        36
    """

    name: str
    settings: Mapping[str, Any]
    kind: Kind
    shape: tuple[int, ...]
    dtype: str
    parts: Sequence[Part]
    class_names: Sequence[str]
    labels: ArrayLike
    ids: Sequence[str] | None = None
    groups: Sequence[str] | None = None
    summary: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    provenance: Mapping[str, Any] = field(default_factory=dict)
    generated: bool = False
    workers: int | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    part_settings: Mapping[str, Any] | None = None
    settings_in_fingerprint: bool = False
    quantity: str | None = None

    @property
    def named_columns(self) -> dict[str, list[str]]:
        """`columns` and `groups`, as they are stored."""
        columns = ({} if self.groups is None else {"group": self.groups}) | dict(self.columns)
        return {name: [as_text(value) for value in values] for name, values in columns.items()}

    @property
    def sample_bytes(self) -> int:
        """The size of one stored sample."""
        return prod(self.shape) * np.dtype(self.dtype).itemsize
