"""What is known of each file beside its target: its site, its family and its subject."""

from collections.abc import Sequence

from ..columns import canonical_name
from ..labels import read_families
from ..named_columns import read_columns
from ..tables import SubjectTable, subject_key
from .files import File


def columns_of(
    files: Sequence[File], table: SubjectTable, required: Sequence[str], wanted: Sequence[str]
) -> dict[str, list[str]]:
    """The sites and families, the columns `required`, and those `wanted` that there are.

    Subjects are a column only if one has several files, since splits would prefer it to the site.
    """
    spelling: dict[str, str] = {}
    names = (file.subject or file.name for file in files)
    subjects = [spelling.setdefault(subject_key(name), name) for name in names]
    asked = {"site", *map(canonical_name, [*required, *wanted])}
    asked |= {"subject"} if len(spelling) < len(files) else set()
    in_table = {canonical_name(name) for name in table.header} | {"subject"}
    in_paths = {
        name: [file.parts.get(name, "") for file in files]
        for name in asked - in_table
        if any(name in file.parts for file in files)
    }
    names_there = [name for name in asked if name in in_table or table.find([name]) is not None]
    if "site" in in_table and table.find(["site"]) is None:  # the first of site_id and scanner
        names_there.remove("site")
        names_there.append(next(name for name in table.header if canonical_name(name) == "site"))
    missing = [name for name in required if canonical_name(name) not in {*in_table, *in_paths}]
    families = read_families(table, "auto", subjects)
    columns = read_columns(table, [*names_there, *missing], subjects, None)
    return columns | dict(sorted(in_paths.items())) | ({"family": families} if families else {})
