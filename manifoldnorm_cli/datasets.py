"""From a data set's description to its prepared set."""

import logging
from pathlib import Path

from manifoldnorm.data_prep import PreparedSet, Recipe, prepare
from manifoldnorm.data_prep.manifest import MANIFEST
from manifoldnorm.data_prep.parts import finished_parts, part_key
from manifoldnorm.data_prep.store import locate
from manifoldnorm.errors import NewerFormatError, UserError
from manifoldnorm.files import check_writable

from .console import progress_bar

log = logging.getLogger(__name__)

Source = Recipe | PreparedSet

_QUICK_BYTES = 10**8  # made in about a second, which needs no announcement


def prepare_with_progress(source: Source, root: Path) -> PreparedSet:
    """Makes or repairs a set. One that comes without its recipe can only be checked."""
    if isinstance(source, PreparedSet):
        return _verified(source)
    with progress_bar() as bar:
        total = sum(part.count for part in source.parts)
        task = bar.add_task(f"Preparing {source.name}", total=total)
        data = prepare(source, root, lambda count: bar.advance(task, count))
    if scans := {part.name: part.notes for part in data.manifest.parts if "voxel_mm" in part.notes}:
        from manifoldnorm.data_prep.dmri.remarks import remarks

        for remark in remarks(scans):
            log.warning("%s", remark)
    if "connectomes" in data.manifest.settings:
        from manifoldnorm.data_prep.connectomes.recipe import remark_on_constant_regions

        remark_on_constant_regions(data.manifest)
    return data


def data_for_training(source: Source, root: Path) -> PreparedSet:
    """Opens and checks a set, first making or repairing it if it is generated.

    Scans take hours, so each must have been prepared, for this set or another.
    """
    if isinstance(source, PreparedSet):
        return _verified(source)
    folder = locate(source, root)
    if (folder / MANIFEST).exists():
        try:
            return _verified(PreparedSet(folder))
        except UserError as error:
            if isinstance(error, NewerFormatError) or not source.generated:
                raise
            log.warning("%s is damaged, so it is made again", folder)
    elif not source.generated and not _has_every_part(source, root):
        state = "only partly" if folder.exists() else "not"
        raise UserError(
            f"{source.name} is {state} prepared under {root} for these settings and sources: "
            "run `mnorm prepare-data` with the same data settings"
        )
    check_writable(root)
    if len(source.parts) > 1 or source.parts[0].count * source.sample_bytes > _QUICK_BYTES:
        log.info("Preparing %s in %s", source.name, folder)
    return _verified(prepare_with_progress(source, root))


def _verified(data: PreparedSet) -> PreparedSet:
    data.verify()
    return data


def _has_every_part(recipe: Recipe, root: Path) -> bool:
    return {part_key(recipe, part) for part in recipe.parts} <= finished_parts(root).keys()
