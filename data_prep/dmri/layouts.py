"""Paths in which ``{subject}`` stands for a subject's id, and ``*`` for anything."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from manifoldnorm.errors import UserError

from ..text import first_few
from .settings import BRAIN, SUBJECT, FittedScan, Scan

_Scan = TypeVar("_Scan", bound=Scan | FittedScan)
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*"}
_EDGE = r"(?:(?<![^\W_])|(?![^\W_]))"  # not between two letters or digits


def files_by_subject(root: Path, pattern: str) -> dict[str, list[Path]]:
    """The files under `root` that match, by the id in their paths."""
    expression = _expression(pattern, "[^/]+?")
    found: dict[str, list[Path]] = {}
    for name in _matches(pattern, "?*", root):
        if match := expression.fullmatch(Path(name).as_posix()):
            found.setdefault(match["subject"], []).append(root / name)
    return found


def file_of(pattern: str, subject: str) -> Path:
    """The one file of a subject. With ``sub-`` before ``{subject}``, its id may have that too."""
    pattern = str(Path(pattern).expanduser())
    if subject.startswith("sub-"):
        pattern = pattern.replace(f"sub-{SUBJECT}", SUBJECT)
    path = Path(pattern.replace(SUBJECT, subject))
    if "*" not in pattern:
        return path
    own = _expression(pattern, re.escape(subject))
    names = [
        n for n in _matches(pattern, glob.escape(subject)) if own.fullmatch(Path(n).as_posix())
    ]
    if len(names) != 1:
        found = f"{len(names)} files ({first_few(names, 3)})" if names else "no file"
        raise UserError(f"{path}: matches {found}; write it so that it matches one")
    return Path(names[0])


def with_region(scan: _Scan, region: str | None, subject: str = SUBJECT) -> _Scan:
    """A subject's scan with the file that the setting `region` names."""
    if region is None:
        return scan
    if region == BRAIN and scan.mask is None:
        raise UserError(f"{scan.image}: the region is its brain mask, and it has none; give one")
    return replace(scan, region=scan.mask if region == BRAIN else file_of(region, subject))


def _expression(pattern: str, subject: str) -> re.Pattern[str]:
    """A star beside the id splits no word, or sub-1 would be given the file of sub-10."""
    pieces = re.split(rf"(\*\*/|\*|{re.escape(SUBJECT)})", Path(pattern).as_posix())
    text = "".join(_WILDCARDS.get(piece, re.escape(piece)) for piece in pieces)
    star, own = _WILDCARDS["*"], re.escape(SUBJECT)
    text = text.replace(star + own, star + _EDGE + own).replace(own + star, own + _EDGE + star)
    return re.compile(text.replace(own, f"(?P<subject>{subject})", 1).replace(own, "(?P=subject)"))


def _matches(pattern: str, subject: str, root: Path | None = None) -> list[str]:
    """Only stars are wild, so that a folder may have brackets in its name."""
    wild = glob.escape(pattern).replace("[*]", "*").replace(SUBJECT, subject)
    # Unlike pathlib's, this takes absolute patterns, follows links and skips hidden files.
    return sorted(glob.glob(wild, root_dir=root, recursive=True))  # noqa: PTH207
