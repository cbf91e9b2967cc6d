"""From a recipe to a prepared set on disk, once, however many processes ask."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from manifoldnorm.errors import NewerFormatError, UserError
from manifoldnorm.files import digest, exclusive_folder, nearest_existing, write_json

from .manifest import MANIFEST, Manifest, StoredPart, fingerprint, read_manifest, sample_index
from .parts import finished_parts, is_intact, part_key, reuse_part, write_part
from .prepared import PreparedSet
from .recipe import Part, Recipe
from .writer import Progress

_MOST_WORKERS = 8  # a worker may hold a gigabyte, and more of them only queue for the disk


def prepare(recipe: Recipe, root: Path, progress: Progress | None = None) -> PreparedSet:
    """Makes whatever is missing or damaged of a set under `root`, and opens it.

    Args:
        recipe: The set to make.
        root: The folder that holds prepared sets.
        progress: Called, from any thread, with each number of samples newly finished.

    Raises:
        UserError: The disk is too small, or parts failed. The other parts are kept.

    Examples:
        >>> parts = [Part("all", lambda out: out.append(np.ones((2, 3, 50))), count=2)]
        >>> recipe = Recipe("flat", {}, "signals", (3, 50), "float32", parts, ["a", "b"], [0, 1])
        >>> prepare(recipe, Path("data"), progress=print).shape
        2
        (2, 3, 50)
    """
    folder = locate(recipe, root)
    if not _is_whole(folder, recipe):
        with exclusive_folder(folder):
            if not _is_whole(folder, recipe):
                (folder / MANIFEST).unlink(missing_ok=True)
                parts = _make_parts(recipe, folder, progress or (lambda count: None))
                write_json(folder / MANIFEST, _manifest(recipe, parts).model_dump())
    return PreparedSet(folder)


def locate(recipe: Recipe, root: Path) -> Path:
    """The folder of a set, whether or not it is made. Refuses a set that cannot fit."""
    keys = [part_key(recipe, part) for part in recipe.parts]
    finished = finished_parts(root)
    missing = [part for part, key in zip(recipe.parts, keys, strict=True) if key not in finished]
    _check_space(sum(part.count for part in missing) * recipe.sample_bytes, root)
    described = [keys, _index(recipe), recipe.summary]
    if recipe.part_settings is not None:
        described.append(dict(recipe.settings))
    return root / f"{recipe.name}-{digest(described)[:10]}"


def available_cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _check_space(needed: int, root: Path) -> None:
    free = shutil.disk_usage(nearest_existing(root)).free
    if needed > free:
        raise UserError(
            f"the data set needs {needed / 1e9:,.2f} GB and {root} has {free / 1e9:,.2f} GB free"
        )


def _is_whole(folder: Path, recipe: Recipe) -> bool:
    try:
        manifest = read_manifest(folder)
        return manifest.fits_fingerprint and all(
            part.late_notes.keys() <= stored.notes.keys() and is_intact(stored, folder)
            for part, stored in zip(recipe.parts, manifest.parts, strict=False)
        )
    except NewerFormatError:
        raise
    except (UserError, FileNotFoundError):
        return False


def _make_parts(recipe: Recipe, folder: Path, progress: Progress) -> list[StoredPart]:
    for name in ("parts", "pictures"):
        (folder / name).mkdir(exist_ok=True)
    holders = finished_parts(folder.parent)

    def make(part: Part) -> StoredPart:
        key = part_key(recipe, part)
        if stored := reuse_part(key, holders.get(key, []), folder):
            for name in part.late_notes.keys() - stored.notes.keys():
                stored.notes[name] = part.late_notes[name]()
            progress(part.count)
            return stored
        return write_part(recipe, part, folder, progress)

    workers = recipe.workers or min(available_cores(), _MOST_WORKERS)
    pool = ThreadPoolExecutor(workers)
    # One BLAS thread for each part: the cores are shared out between parts, and a part's bits
    # do not depend on how many there are.
    with threadpool_limits(1):
        try:
            futures = [pool.submit(make, part) for part in recipe.parts]
            for future in as_completed(futures):
                error = future.exception()
                if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise error
        finally:
            pool.shutdown(cancel_futures=True)

    failures = [
        f"{part.name}: {_cause(error)}"
        for part, future in zip(recipe.parts, futures, strict=True)
        if (error := future.exception())
    ]
    if failures and len(futures) > 1:
        failures.append(
            f"{len(failures)} of {len(futures)} failed, so the set is incomplete; "
            f"the other {len(futures) - len(failures)} are kept in {folder}"
        )
    if failures:
        raise UserError("\n".join(failures))
    return [future.result() for future in futures]


def _cause(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, UserError | OSError) else f"{type(error).__name__}: {text}"


def _index(recipe: Recipe) -> dict[str, Any]:
    labels = np.ravel(recipe.labels).tolist()
    ids = [str(name) for name in (range(len(labels)) if recipe.ids is None else recipe.ids)]
    return sample_index(recipe.class_names, labels, ids, recipe.named_columns, recipe.quantity)


def _manifest(recipe: Recipe, parts: list[StoredPart]) -> Manifest:
    index = _index(recipe)
    decisive = recipe.settings if recipe.settings_in_fingerprint else None
    return Manifest(
        name=recipe.name,
        fingerprint=fingerprint(parts, index, decisive),
        settings=dict(recipe.settings),
        provenance=dict(recipe.provenance),
        summary={title: dict(counts) for title, counts in recipe.summary.items()},
        kind=recipe.kind,
        shape=recipe.shape,
        dtype=recipe.dtype,
        parts=parts,
        class_names=index["class_names"],
        labels=index["labels"],
        ids=index["ids"],
        columns=recipe.named_columns,
        quantity=recipe.quantity,
    )
