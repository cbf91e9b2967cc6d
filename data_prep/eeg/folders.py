"""The files of signals under a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from manifoldnorm.errors import UserError

SUFFIXES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".fif.gz", ".mat", ".npz")
BIDS_DESCRIPTION = "dataset_description.json"

_SKIPPED_FOLDERS = ("derivatives", "sourcedata", "code", "stimuli", "__MACOSX")
_BIDS_FOLDERS = ("eeg", "ieeg", "meg")
_OTHER_FIF = re.compile(
    r"([-_](ave|cov|eve|ica|trans|fwd|inv|proj|src|bem|annot|crosstalk)|_split-0*([2-9]|[1-9]\d+)_\w+)$"
)


def suffix(path: Path) -> str:
    """The one of `SUFFIXES` that the file has, in any letter case, or its own."""
    return next((end for end in SUFFIXES if path.name.lower().endswith(end)), path.suffix.lower())


def stem(path: Path) -> str:
    """The file's name without its `suffix`."""
    return path.name[: len(path.name) - len(suffix(path))]


def signal_files(path: Path) -> list[Path]:
    """The file `path`, or those under the folder, in the order of their names."""
    if not path.is_dir():
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        return [path]
    files = [file for file in walk(path) if _holds_signals(file)]
    if (path / BIDS_DESCRIPTION).exists():
        files = [file for file in files if file.parent.name in _BIDS_FOLDERS] or files
    if not files:
        raise UserError(f"{path} has no file of signals: none ends in {', '.join(SUFFIXES)}")
    return files


def walk(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """Its files, in order. Follows links, but enters no folder twice."""
    seen = set() if seen is None else seen
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name in _SKIPPED_FOLDERS:
            continue
        yield from walk(entry, seen) if entry.is_dir() else [entry]


def _holds_signals(file: Path) -> bool:
    """Not MNE's other files, nor the later pieces of a split one, which come with the first."""
    if not suffix(file).startswith(".fif"):
        return suffix(file) in SUFFIXES
    first = file.with_name(re.sub(r"-\d+$", "", stem(file)) + suffix(file))
    is_piece = first != file and os.path.lexists(first)
    return not is_piece and not _OTHER_FIF.search(stem(file))
