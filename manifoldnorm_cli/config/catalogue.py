"""The choices in each config group."""

from pathlib import Path

import manifoldnorm.conf

PACKAGED = Path(manifoldnorm.conf.__file__).parent
GROUPS = ("model", "norm", "manifold", "data", "experiment", "launcher", "logger")


def choices(group: str, own_folder: Path | None = None) -> dict[str, str]:
    """Each choice's name, with the first comment of its file."""
    folders = [PACKAGED] if own_folder is None else [own_folder, PACKAGED]
    paths = [path for folder in folders for path in (folder / group).glob("*.yaml")]
    return {path.stem: _description(path) for path in sorted(paths, key=lambda path: path.stem)}


def _description(path: Path) -> str:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    comments = (line for line in lines if line.startswith("#") and "@package" not in line)
    return next(comments, "").lstrip("# ")
