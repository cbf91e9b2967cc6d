"""A folder of connectomes and a table of subjects, as the recipe of a prepared set."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from manifoldnorm.errors import UserError

from ..labels import read_labels, table_targets
from ..manifest import Manifest
from ..recipe import Part, Recipe
from ..spd.covariances import Shrinkage
from ..tables import SubjectTable, read_subject_table, subject_key
from ..targets import Target
from ..text import first_few
from ..writer import PartWriter
from .columns import columns_of
from .files import File, check_repeats, find_files, find_table, with_subjects
from .matrices import Connectomes, Holds, constant_regions
from .region_names import read_region_names
from .survey import survey

log = logging.getLogger(__name__)

_LABELS = ("diagnosis", "dx_group", "dx", "group", "label")


def own_connectomes(
    path: Path,
    name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,79}$")] | None = None,
    pattern: str | None = None,
    holds: Literal["auto", Holds] = "auto",
    transpose: bool = False,
    shrinkage: Shrinkage = "auto",
    regions: Path | None = None,
    labels: Path | None = None,
    label: str | None = None,
    target: Target = "auto",
    columns: str | list[str] | None = None,
    split_columns: Sequence[str | list[str] | None] = (),
    exclude: str | list[str] | None = None,
    skip_unlabelled: bool = False,
) -> Recipe:
    """A correlation matrix for each file. ``conf/data/connectomes.yaml`` has the arguments."""
    path = path.expanduser()
    labels, regions = (given and given.expanduser() for given in (labels, regions))
    found = find_files(path, pattern, [labels, regions])
    if (labels := labels or find_table(path)) is None:
        raise UserError(f"{path} has no participants.tsv: name the table with data.labels=FILE")
    table = read_subject_table(labels)
    label = label or _usual_label(table)
    files = _without(with_subjects(found, table), _listed(exclude))
    files, entries = _labelled(files, table, label, skip_unlabelled)
    check_repeats(files)
    ids = _ids(files)
    targets = table_targets(table, label, entries, target)
    if len(targets.class_names) == 1:
        raise UserError(f"{labels}: every subject's {label} is {targets.class_names[0]}")
    label_of = dict(zip(entries, targets.labels.tolist(), strict=True))

    maker = survey([file.path for file in files], holds, transpose, shrinkage)
    names = read_region_names(regions, maker.regions, maker.header) if regions else maker.header
    for_splits = [name for given in split_columns for name in _listed(given)]
    return Recipe(
        name=name or "connectomes-" + re.sub(r"[^\w.-]", "_", path.resolve().name)[:68],
        settings={"connectomes": asdict(maker), "channels": names, "pattern": pattern},
        settings_in_fingerprint=True,
        part_settings=asdict(maker),
        kind="spd",
        shape=(1, maker.regions, maker.regions),
        dtype="float32",
        parts=[_part(own, file.path, maker) for own, file in zip(ids, files, strict=True)],
        class_names=targets.class_names,
        quantity=targets.quantity,
        labels=[label_of[file.subject or ""] for file in files],
        ids=ids,
        columns=columns_of(files, table, _listed(columns), for_splits),
        provenance={"path": path.name, "label": label},
        generated=True,
    )


def _part(name: str, path: Path, maker: Connectomes) -> Part:
    status = path.stat()
    source = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return Part(name, partial(_write, path, maker), source=source)


def _write(path: Path, maker: Connectomes, out: PartWriter) -> None:
    matrix = maker.read(path)
    out.append(matrix[None, None])
    if constant := np.flatnonzero(constant_regions(matrix)).tolist():
        out.notes["constant_regions"] = constant


def remark_on_constant_regions(manifest: Manifest) -> None:
    """Says how many samples of a prepared set have any, and which are the commonest."""
    each = [regions for part in manifest.parts if (regions := part.notes.get("constant_regions"))]
    names = manifest.settings["channels"] or range(1, manifest.shape[-1] + 1)
    if counts := Counter(str(names[k]) for regions in each for k in regions):
        log.info(
            "%d samples have up to %d constant or empty regions, which correlate with nothing: %s",
            *(len(each), max(map(len, each)), first_few([n for n, _ in counts.most_common()], 5)),
        )


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


def _usual_label(table: SubjectTable) -> str:
    if (column := table.find(_LABELS)) is None:
        raise UserError(
            f"{table.path}: name the column to learn with data.label; it has "
            + first_few([name for name in table.header if name])
        )
    log.info("Learning %s of %s; data.label names another", table.header[column], table.path)
    return table.header[column]


def _without(files: list[File], exclude: list[str]) -> list[File]:
    """Less those that `exclude` names, by their subject, their id or their file."""

    def keys(file: File) -> set[str]:
        names = file.subject, file.parts.get("subject"), file.name, file.path.stem, file.path.name
        return {subject_key(name) for name in names if name}

    known = set().union(*map(keys, files))
    if unknown := [name for name in exclude if subject_key(name) not in known]:
        raise UserError(f"data.exclude: there is no file of {first_few(unknown)}")
    return [file for file in files if not keys(file) & {*map(subject_key, exclude)}]


def _labelled(
    files: list[File], table: SubjectTable, label: str, skip_unlabelled: bool
) -> tuple[list[File], dict[str, str]]:
    """The files to use, and their subjects' entries."""
    entries = read_labels(table, label, [file.subject for file in files if file.subject])
    if not entries:
        raise UserError(
            f"{table.path} has no {label} for any file ({first_few([f.name for f in files], 3)}): "
            "put its ids in their names, or mark them as in data.pattern='*_{subject}_rois*'"
        )
    others = [file for file in files if file.subject not in entries]
    unlabelled = [file for file in others if file.may_be_scan]
    if unlabelled and not skip_unlabelled:
        raise UserError(
            f"{table.path} has no {label} for {first_few([f.path.name for f in unlabelled], 3)}: "
            "add it, or set data.skip_unlabelled=true"
        )
    if others:
        log.warning("Left out for having no %s: %s", label, first_few([f.name for f in others]))
    if absent := len(table.rows.keys() - {subject_key(file.subject or "") for file in files}):
        log.info("%d of the %d subjects in %s are not used", absent, len(table.rows), table.path)
    return [file for file in files if file.subject in entries], entries


def _ids(files: list[File]) -> list[str]:
    """A subject's only file is known by the subject."""
    counts = Counter(subject_key(file.subject or "") for file in files)
    return [
        f.subject if f.subject and counts[subject_key(f.subject)] == 1 else f.name for f in files
    ]
