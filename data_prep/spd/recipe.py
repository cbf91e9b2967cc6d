"""The user's own matrices or signals, from one ``.npz``."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from manifoldnorm.errors import UserError

from ..annotations import read_annotations
from ..arrays import ArrayFile
from ..channels import channel_key, channel_names
from ..recipe import Part, Recipe
from ..targets import Target
from ..writer import PartWriter
from .covariances import Shrinkage, covariances_for
from .findings import tally
from .layout import Holds, check_samples_are_first


def own_matrices(
    path: Path,
    name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,79}$")] | None = None,
    holds: Literal["auto", Holds] = "auto",
    shrinkage: Shrinkage = "auto",
    keep_triggers: bool = False,
    target: Target = "auto",
) -> Recipe:
    """The samples ``X`` with their targets ``y``, and whatever else describes them.

    Args:
        path: The file.
        name: The set's name in run folders and reports; ``spd-`` and the file's by default.
        holds: What the last two axes of X are. By default their shape tells.
        shrinkage: See `Covariances`, as for `keep_triggers`.
        target: Whether y holds classes or a quantity.
    """
    file = ArrayFile(Path(path).expanduser())
    samples = file.require("X")
    shape = file.shape(samples)
    labelled = file.size(file.require("y"))
    try:
        check_samples_are_first(shape, labelled)
        is_complex = file.header(samples)[1].kind == "c"
        maker = covariances_for(shape, holds, shrinkage, keep_triggers, is_complex)
        stored_shape = maker.stored_shape(shape)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    count, names_key = shape[0], channel_key(file, shape)
    about = read_annotations(file, count, [samples, names_key], target)

    def write(out: PartWriter) -> None:
        for matrices, found in maker.convert(file.read(samples)):
            out.append(matrices)
            tally(out.notes, found)

    return Recipe(
        name=name or f"spd-{file.path.stem[:76]}",
        settings={"covariances": maker.settings, "channels": channel_names(file, names_key)},
        settings_in_fingerprint=True,
        kind="spd",
        shape=stored_shape,
        dtype="float64",
        parts=[Part(file.path.name, write, count, file.identity(samples))],
        **vars(about),
        provenance={"path": file.path.name},
        generated=True,
    )
