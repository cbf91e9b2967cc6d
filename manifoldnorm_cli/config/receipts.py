"""Finding the set that `prepare-data` made, where its sources are not mounted.

A set's folder is named for the content of its sources. So `prepare-data` leaves a receipt in it,
named for the data settings, which the same settings can find without them.
"""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from manifoldnorm import data_prep
from manifoldnorm.data_prep import PreparedSet, Recipe
from manifoldnorm.data_prep.store import locate
from manifoldnorm.errors import UserError
from manifoldnorm.files import digest, file_checksum, read_record, write_json
from manifoldnorm.fitting.model_code import model_code

log = logging.getLogger(__name__)

_SAMPLES = ("root", "path")
_TABLES = ("labels", "families", "region")
_NAME_IT = "mount it, or name a set with data=prepared data.path="


class Receipt(BaseModel):
    """What a set was made with, besides its settings and samples: digests, and when."""

    format_version: int = 1
    fingerprint: str
    code: str
    tables: dict[str, str]
    date: str


@dataclass(frozen=True)
class Order:
    """The data settings of a command.

    Attributes:
        target: The function that describes the data.
        key: The settings' digest.
        paths: Those that name a source.
        root: The folder of prepared sets.
    """

    target: str
    key: str
    paths: dict[str, Path]
    root: Path

    @classmethod
    def of(cls, target: str, arguments: Mapping[str, Any], root: Path) -> Self:
        """A relative path counts from `root`, so that a project can be mounted anywhere."""
        typed = {key: arguments.get(key) for key in (*_SAMPLES, *_TABLES)}
        paths = {key: Path(v).expanduser() for key, v in typed.items() if isinstance(v, str | Path)}
        places = {
            key: p if p.is_absolute() else os.path.relpath(p, root) for key, p in paths.items()
        }
        decisive = to_jsonable_python({**arguments, **places, "workers": None}, fallback=repr)
        return cls(target, digest([target, decisive])[:20], paths, root)

    def acknowledge(self, data: PreparedSet) -> None:
        """Records that these settings now mean `data`."""
        if not self.paths.keys() & _SAMPLES:
            return
        with suppress(OSError):  # a whole set may be read-only
            receipt = Receipt(
                fingerprint=data.manifest.fingerprint,
                code=_code(self.target),
                tables=self._tables(),
                date=f"{datetime.now():%Y-%m-%d %H:%M}",
            )
            write_json(data.folder / self._name, receipt.model_dump())

    def withdraw_outdated(self, source: Recipe | PreparedSet) -> None:
        """Removes the receipt of any other set than the one that the sources make now."""
        for path in self._receipts():
            if isinstance(source, Recipe) and path.parent != locate(source, self.root):
                with suppress(OSError):
                    path.unlink()

    def prepared_earlier(self, error: Exception) -> PreparedSet:
        """The set with this order's receipt, if `error` is that the samples are not here."""
        samples = next((self.paths[key] for key in _SAMPLES if key in self.paths), None)
        if samples is None or not _is_unmounted(samples):
            raise error
        if len(found := self._receipts()) != 1:
            if any(self.root.glob("*/receipt-*.json")):
                raise UserError(
                    f"{error}, and no one set under {self.root} was prepared with these data "
                    f"settings: {_NAME_IT}FOLDER"
                ) from error
            raise error
        receipt, data = read_record(found[0], Receipt, 1), PreparedSet(found[0].parent)
        changed = [f"data.{key}" for key, _ in self._tables().items() - receipt.tables.items()]
        changed += ["the code that prepares it"] * (receipt.code != _code(self.target))
        changed += ["its content"] * (receipt.fingerprint != data.manifest.fingerprint)
        if changed:
            raise UserError(
                f"{samples} is not here, and {changed[0]} has changed since its set was prepared: "
                f"{_NAME_IT}{data.folder}"
            ) from error
        log.warning(
            "%s is not here: using %s, prepared from it as it was on %s",
            samples,
            data.folder,
            receipt.date,
        )
        return data

    @property
    def _name(self) -> str:
        return f"receipt-{self.key}.json"

    def _receipts(self) -> list[Path]:
        return list(self.root.glob(f"*/{self._name}"))

    def _tables(self) -> dict[str, str]:
        here = (key for key in _TABLES if key in self.paths and self.paths[key].is_file())
        return {key: file_checksum(self.paths[key]) for key in here}


def _is_unmounted(path: Path) -> bool:
    """A mount point with nothing on it is an empty folder."""
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def _code(target: str) -> str:
    """Other code might make another set of the same sources."""
    files = sorted(Path(data_prep.__file__).parent.rglob("*.py"))
    return digest([model_code(target), *map(file_checksum, files)])
