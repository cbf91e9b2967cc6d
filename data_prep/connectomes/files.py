"""The files of a study, and whose each is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from manifoldnorm.errors import UserError

from ..columns import as_text
from ..eeg import folders
from ..eeg.naming import Pattern, evident_parts
from ..tables import SubjectTable, subject_key
from ..text import first_few
from .grids import SUFFIXES, read_grid

_TABLE = re.compile(r"(participants|phenotypic.*)\.(tsv|csv|txt)", re.IGNORECASE)
_PREFERRED = r"(?<!confounds)_timeseries", r"_(relmat|conmat)"  # among a pipeline's other tables
_REPEAT = re.compile(r"(?<![a-z])(ses(sion)?|run|dir)([-_ ]?\d+|-[^\W_]+)", re.IGNORECASE)
_WORD, _DIGITS = re.compile(r"[^\W_]+"), re.compile(r"\d+")


@dataclass(frozen=True)
class File:
    """One sample.

    Attributes:
        name: Its path below the study's folder, without the suffix.
        parts: What the pattern or BIDS's entities say, such as its session.
        subject: Its subject as the path spells it, once a row of the table has been found.
    """

    path: Path
    name: str
    parts: dict[str, str]
    subject: str | None = None

    @property
    def may_be_scan(self) -> bool:
        """Unlike a README or an atlas's labels, it has a subject or at least a number."""
        return bool(self.subject or self.parts or re.search(r"\d", self.name))


def find_files(path: Path, pattern: str | None, others: Sequence[Path | None] = ()) -> list[File]:
    """The file `path`, or those under the folder, but for its table and these `others`."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [File(path, as_text(path.stem), evident_parts(path.stem))]
    taken = {(other.name, other.resolve()) for other in others if other}
    paths = [
        file
        for file in folders.walk(path)
        if file.suffix.lower() in SUFFIXES
        and not _TABLE.fullmatch(file.name)
        and not any(file.name == name and file.resolve() == other for name, other in taken)
    ]
    if not paths:
        raise UserError(f"{path} has no connectomes: no file ends in {', '.join(SUFFIXES)}")
    names = (as_text(file.relative_to(path).with_suffix("").as_posix()) for file in paths)
    files = [File(file, n, evident_parts(n)) for file, n in zip(paths, names, strict=True)]
    if pattern is not None:
        parts = map(Pattern(pattern).parts, paths)
        found = zip(files, parts, strict=True)
        files = [replace(file, parts=file.parts | own) for file, own in found if own is not None]
        if not files:
            raise UserError(f"data.pattern={pattern} matches no file, such as {paths[0]}")
    preferred = ([f for f in files if re.search(f"{end}$", f.name)] for end in _PREFERRED)
    return next(filter(None, preferred), files)


def find_table(folder: Path) -> Path | None:
    """Its ``participants.tsv``, or ABIDE's phenotypic table, if it has just one."""
    tables = sorted(path for path in folder.glob("*") if _TABLE.fullmatch(path.name))
    if len(tables) > 1:
        raise UserError(
            f"{folder} has several tables of subjects ({first_few([t.name for t in tables])}): "
            "keep one, or name it with data.labels"
        )
    return tables[0] if tables else None


def holds_connectomes(path: Path) -> bool:
    """Whether a folder has tables or matrices, and no recordings or epochs of EEG."""
    if not path.is_dir():
        return False
    if {*map(folders.suffix, folders.walk(path))} & {*folders.SUFFIXES} - {".mat"}:
        return False
    try:
        epochs = [file.path for file in find_files(path, None) if file.path.suffix == ".mat"]
        return not epochs or bool(read_grid(epochs[len(epochs) // 2]))
    except UserError:
        return False


def with_subjects(files: Sequence[File], table: SubjectTable) -> list[File]:
    """Looks for each file's row, by the subject that its path marks or else by any id in it."""
    candidates = [_spellings(file.name) for file in files]
    counts = Counter(text for texts in candidates for text in texts)
    shared = {text for text, count in counts.items() if count > max(2, len(files) / 2)}
    found = []
    for file, texts, own in zip(files, candidates, _own_numbers(files), strict=True):
        if marked := file.parts.get("subject"):
            texts = [marked, *(text for text in texts if text.endswith(marked))]
        elif own:
            texts = [text for text in texts if own & {*_DIGITS.findall(text)}]
        elif set(texts) - shared:  # not the 200 of an atlas's name
            texts = [text for text in texts if text not in shared]
        known = [text for text in texts if subject_key(text) in table.rows]
        longest = [text for text in known if not any(text != o and text in o for o in known)]
        if len({*map(subject_key, longest)}) > 1:
            raise UserError(
                f"{file.path} could be subject {' or '.join(longest[:2])}: mark the subject in "
                "the path, as in data.pattern='*_{subject}_rois*'"
            )
        found.append(replace(file, subject=longest[0] if longest else None))
    return found


def check_repeats(files: Sequence[File]) -> None:
    """Refuses two files of one subject, unless they are of different sessions or runs."""
    seen: dict[tuple, File] = {}
    for file in files:
        entities = [match[0] for match in _REPEAT.finditer(file.name)]
        scan = subject_key(file.subject or ""), *entities, *sorted(file.parts.items())
        scan = tuple(part for part in scan if part[0] != "task")
        if (other := seen.setdefault(scan, file)) is not file:
            raise UserError(
                f"{other.path} and {file.path} are both of subject {file.subject}, and of one "
                f"session and run: choose one kind, as in data.pattern='{_like(other)}', or mark "
                "what differs in it with {run}"
            )


def _like(file: File) -> str:
    """A pattern for the same file of every subject."""
    return "*" + _REPEAT.sub("*", file.path.name).rpartition(file.subject or "/")[2]


def _own_numbers(files: Sequence[File]) -> list[set[str]]:
    """Those in each path that vary most among paths of its form, unlike the number of a site."""
    names = [_REPEAT.sub("/", file.name) for file in files]
    alike: dict[str, list[list[str]]] = {}
    for name in names:
        alike.setdefault(_DIGITS.sub("0", name), []).append(_DIGITS.findall(name))
    variety = {form: [len({*at}) for at in zip(*rows, strict=True)] for form, rows in alike.items()}
    own = []
    for name in names:
        counts = variety[_DIGITS.sub("0", name)]
        numbers = zip(_DIGITS.findall(name), counts, strict=True)
        own.append({number for number, count in numbers if count == max(counts) > 1})
    return own


def _spellings(name: str) -> list[str]:
    """Whatever in a path might be an id: a few consecutive words, or the number that ends one."""
    texts = []
    for piece in _REPEAT.sub("/", name).split("/"):
        words = list(_WORD.finditer(piece))
        for k, first in enumerate(words):
            texts += [piece[first.start() : last.end()] for last in words[k : k + 5]]
            texts += re.findall(r"^[^\W\d]+(\d+)$", first[0])
    return list(dict.fromkeys(texts))
