"""New subjects, read as a run's training subjects were."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from manifoldnorm.errors import UserError

from ..tables import read_subject_table
from ..text import first_few
from .columns import columns_of
from .files import File, find_files, find_table, with_subjects
from .matrices import Connectomes

log = logging.getLogger(__name__)


def read_new_connectomes(
    path: Path, settings: Mapping[str, Any], domain: list[str], pattern: str | None = None
) -> tuple[list[str], dict[str, list[str]], np.ndarray]:
    """The names, the columns and the matrices ``(N, 1, n, n)`` of a file or a folder.

    Args:
        settings: Those of the run's data.
        domain: The columns to take from the folder's table, if it has one.
        pattern: Chooses the files. By default the run's does, if it matches any.
    """
    files = _chosen(path, pattern, settings["pattern"])
    if 0 < len(others := [file.name for file in files if not file.may_be_scan]) < len(files) / 2:
        log.warning("Left out for naming no subject: %s", first_few(others))
        files = [file for file in files if file.may_be_scan]
    maker = Connectomes(**settings["connectomes"])
    matrices = np.empty((len(files), 1, maker.regions, maker.regions), np.float32)
    for row, file in zip(matrices, files, strict=True):
        row[0] = maker.read(file.path)
    return [file.name for file in files], _columns(path, files, domain), matrices


def _chosen(path: Path, pattern: str | None, of_run: str | None) -> list[File]:
    if pattern is None:
        with suppress(UserError):
            return find_files(path, of_run)
    return find_files(path, pattern)


def _columns(path: Path, files: list[File], domain: list[str]) -> dict[str, list[str]]:
    columns = {name: [file.parts.get(name, "") for file in files] for name in domain}
    if domain and (labels := find_table(path if path.is_dir() else path.parent)):
        table = read_subject_table(labels)
        columns |= columns_of(with_subjects(files, table), table, [], domain)
    columns = {name: columns[name] for name in domain if any(columns[name])}
    for name, values in columns.items():
        if unknown := [file.name for file, value in zip(files, values, strict=True) if not value]:
            raise UserError(f"{path}: no {name} is known of {first_few(unknown, 3)}: add it")
    if domain and not columns and len(files) > 1:
        log.info("%s has no table with their %s, so all share one", path, " and ".join(domain))
    return columns
