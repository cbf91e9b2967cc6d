"""The user's own matrices or signals, from one ``.npz``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, WrapValidator

from ..arrays import ArrayFile
from ..errors import UserError
from ..parts import PartWriter
from ..recipe import Part, Recipe
from .covariances import Covariances, Holds, guess_holds


def _one_complaint(value: Any, check: Any) -> Any:
    try:
        return check(value)
    except ValueError:
        raise ValueError("it should be auto, or a share from 0 to below 1") from None


Shrinkage = Annotated[
    Annotated[float, Field(ge=0, lt=1)] | Literal["auto"], WrapValidator(_one_complaint)
]


def own_matrices(
    path: Path,
    name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,79}$")] | None = None,
    holds: Literal["auto", Holds] = "auto",
    shrinkage: Shrinkage = "auto",
) -> Recipe:
    """The samples ``X`` with their labels ``y``, and perhaps ``group``, ``id`` and ``class_names``.

    Args:
        path: The file.
        name: The set's name in run folders and reports; ``spd-`` and the file's by default.
        holds: What the last two axes of X are. By default square samples are matrices.
        shrinkage: See `Covariances`.
    """
    file = ArrayFile(Path(path).expanduser())
    samples = file.require("X")
    shape = file.shape(samples)
    try:
        maker = Covariances(guess_holds(shape) if holds == "auto" else holds, shrinkage)
        sample_shape = maker.sample_shape(shape)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    count = shape[0]
    class_names, labels = _classes(file, count)
    groups, ids = file.find("group", "groups"), file.find("id", "ids")

    def write(out: PartWriter) -> None:
        amounts = []
        for matrices, chunk_amounts in maker.convert(file.read(samples)):
            out.append(matrices)
            amounts.append(chunk_amounts.reshape(len(matrices), -1).max(1))
        used = np.concatenate(amounts)
        out.notes["shrinkage"] = {
            "rule": maker.rule,
            "samples": int(np.count_nonzero(used)),
            "median": float(np.median(used)),
            "largest": float(used.max()),
        }

    return Recipe(
        name=name or f"spd-{file.path.stem[:76]}",
        settings={"covariances": asdict(maker)},
        kind="spd",
        shape=sample_shape,
        dtype="float64",
        parts=[Part(file.path.name, write, count, file.identity(samples))],
        class_names=class_names,
        labels=labels,
        ids=None if ids is None else _texts(file.column(ids, count)),
        groups=None if groups is None else _texts(file.column(groups, count)),
        provenance={"path": file.path.name},
        generated=True,
    )


def _classes(file: ArrayFile, count: int) -> tuple[list[str], np.ndarray]:
    """The classes in sorted order, and each sample's index into them."""
    values = file.column(file.require("y"), count)
    if values.dtype.kind == "f" and (values % 1).any():
        index = np.flatnonzero(values % 1)[0]
        raise UserError(
            f"{file.path}: sample {index} has the label {values[index]}: labels name classes, "
            "so give whole numbers or texts"
        )
    classes, labels = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise UserError(f"{file.path}: every sample is of class {classes[0]}: give two or more")
    if classes.dtype.kind not in "iu" or (key := file.find("class_names")) is None:
        return _texts(classes), labels
    names = _texts(file.column(key, int(np.prod(file.shape(key)))))
    if len(names) != len(classes) and classes[0] >= 0 and classes[-1] < len(names):
        names = [names[label] for label in classes]
    if not len(classes) == len(names) == len(set(names)):
        raise UserError(f"{file.path}: {key} should name each of the {len(classes)} classes once")
    return names, labels


def _texts(values: np.ndarray) -> list[str]:
    return [str(value) for value in values.tolist()]
