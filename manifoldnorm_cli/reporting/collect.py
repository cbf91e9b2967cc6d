"""Reading every run under a folder."""

from dataclasses import dataclass, field
from pathlib import Path

from manifoldnorm.data_prep import UserError

from ..failures import explain
from ..training.records import FAILURE, RESULT, RUN, Result, read_result, read_run


@dataclass
class Runs:
    """What a folder holds.

    Attributes:
        results: The finished runs, each once however many copies there are.
        left_out: For every other run, its folder and why it has no result.
    """

    results: list[Result] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)


def collect(root: Path) -> Runs:
    """Finds the runs at any depth. A damaged one is set aside with its cause."""
    root = root.expanduser()
    folders = sorted({path.parent for name in (RUN, RESULT) for path in root.rglob(name)})
    if not folders:
        raise UserError(f"there are no runs under {root}: `mnorm train` makes one")
    runs = Runs()
    first_copy: dict[str, Path] = {}
    for folder in folders:
        try:
            result = read_result(folder)
            if result is None:
                runs.left_out.append((str(folder), _why_unfinished(folder)))
            elif (first := first_copy.setdefault(result.folder_name, folder)) != folder:
                runs.left_out.append((str(folder), f"repeats {first}"))
            else:
                runs.results.append(result)
        except (UserError, OSError) as error:
            cause = explain(error) or str(error)
            runs.left_out.append((str(folder), cause.replace(f"{folder}/", "")))
    return runs


def _why_unfinished(folder: Path) -> str:
    read_run(folder)
    if (folder / FAILURE).exists():
        return "failed: " + (folder / FAILURE).read_text("utf-8", errors="replace").strip()
    return "unfinished: running or interrupted"
