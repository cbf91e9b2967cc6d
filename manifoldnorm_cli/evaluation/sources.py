"""Which reader a path needs, where ``data=`` is not typed."""

from pathlib import Path

from manifoldnorm.data_prep.arrays import ArrayFile
from manifoldnorm.data_prep.connectomes.files import holds_connectomes
from manifoldnorm.data_prep.manifest import MANIFEST
from manifoldnorm.errors import UserError

from ..config.compose import combinations, compose
from ..config.hydra_errors import plain
from ..config.request import by_key


def with_data(overrides: list[str]) -> list[str]:
    """The overrides, led by the ``data=`` that reads their ``data.path`` if they have none."""
    typed = by_key(overrides)
    if "data" in typed:
        return overrides
    if "data.path" not in typed:
        raise UserError("evaluate needs your files: add data.path=FILE or data.path=FOLDER")
    first = combinations([f"data.path={typed['data.path']}"])[0]
    path = plain(compose(["data=eeg", *first]).data)["path"]
    return [f"data={_reader(Path(str(path)).expanduser())}", *overrides]


def _reader(path: Path) -> str:
    if (path / MANIFEST).exists():
        return "prepared"
    if holds_connectomes(path):
        return "connectomes"
    if path.suffix.lower() == ".npz" and path.is_file():
        file = ArrayFile(path)
        shape = file.shape(file.require("X"))
        if len(shape) != 3 or shape[1] == shape[2]:
            return "spd"
    return "eeg"
