"""Files that survive a kill, a full disk and a second writer."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from manifoldnorm.errors import NewerFormatError, UserError, first_problem
from manifoldnorm.locks import check_still_held, locked

Record = TypeVar("Record", bound=BaseModel)

_UNFINISHED = ".unfinished"


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that takes the name `path` only once it is whole and on the disk."""
    scratch = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}{_UNFINISHED}")
    try:
        with scratch.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_still_held(path)
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replaces a text file atomically."""
    with atomic_file(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    """Replaces a JSON file atomically."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_checksum(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def nearest_existing(path: Path) -> Path:
    """`path`, or else its closest parent that exists."""
    return next(other for other in (path, *path.absolute().parents) if other.exists())


def check_writable(folder: Path) -> None:
    """Refuses, without creating it, a folder that cannot be made or written to."""
    existing = nearest_existing(folder)
    if not existing.is_dir():
        raise UserError(f"cannot write to {folder}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UserError(f"cannot write to {folder}: {existing} is read-only for this user")


@contextmanager
def exclusive_folder(folder: Path) -> Iterator[None]:
    """Creates `folder` and makes this process its only writer, waiting for any other.

    What a killed process left half written is removed here.
    """
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        for leftover in folder.rglob(f"*{_UNFINISHED}"):
            leftover.unlink()
        yield


def check_format(path: Path | str, stored: Any, newest: int) -> None:
    """Refuses a stored dictionary whose `format_version` this release cannot read."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise UserError(f"{path} is damaged: it has no format_version")
    if version > newest:
        raise NewerFormatError(
            f"{path} has format version {version}, and this release reads up to {newest}: "
            "upgrade manifoldnorm"
        )


def read_record(path: Path, schema: type[Record], newest: int) -> Record:
    """Reads a JSON file that carries a `format_version`, and checks it against `schema`."""
    return parse_record(path.read_bytes(), path, schema, newest)


def parse_record(text: bytes, path: Path | str, schema: type[Record], newest: int) -> Record:
    """What `read_record` makes of the `text` that was found at `path`."""
    try:
        stored = json.loads(text)
        check_format(path, stored, newest)
        return schema.model_validate(stored)
    except ValidationError as error:
        raise UserError(f"{path} is damaged: {first_problem(error)}") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is damaged: {error}") from error
