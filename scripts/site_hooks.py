"""MkDocs hooks that make a site of pages which are written to be read in the repository."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url

ROOT = Path(__file__).resolve().parents[1]

_UPWARD_LINK = re.compile(r"(?<!!)\[([^]]*)]\((\.\./[^)#]*)[^)]*\)")
_ENTRY = re.compile(r'<h2 id="(manifoldnorm[\w.]*\.(\w+))"')
_CODE = re.compile(r"<(a|h\d|pre)\b.*?</\1>|<code>(\w+)</code>", re.DOTALL)

_entries: dict[str, str] = {}  # from a public name to its address in the site


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Lists the pages that `nav` leaves out, and adds one for each program that a page links to."""
    pages = files.documentation_pages()
    assert config.nav is not None
    if unlisted := [page.src_uri for page in pages if repr(page.src_uri) not in repr(config.nav)]:
        config.nav.append({"More": unlisted})
    links = ((page, link) for page in pages for link in _UPWARD_LINK.finditer(page.content_string))
    for path in {_outside(page, link) for page, link in links}:
        if path and path.suffix == ".py":
            text = f"# `{path.as_posix()}`\n\n````python\n{(ROOT / path).read_text('utf-8')}````\n"
            unlinked = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, _page_of(path), content=text, inclusion=unlinked))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Points a link that leaves docs/ at its program's page. Any other keeps only its text."""

    def relinked(link: re.Match[str]) -> str:
        if (path := _outside(page.file, link)) is None:
            return link[0]
        if path.suffix != ".py":
            return link[1]
        return f"[{link[1]}]({get_relative_url(_page_of(path), page.file.src_uri)})"

    return _UPWARD_LINK.sub(relinked, markdown)


def on_page_content(html: str, page: Page, **_: object) -> None:
    """Notes where each public name has its entry."""
    _entries.update({name: f"{page.url}#{anchor}" for anchor, name in _ENTRY.findall(html)})


def on_post_page(html: str, page: Page, **_: object) -> str:
    """Links each class that is named in backticks to its entry."""

    def linked(code: re.Match[str]) -> str:
        if code[2] not in _entries or code[2].islower():  # `prepare` may be any word
            return code[0]
        return f'<a href="{get_relative_url(_entries[code[2]], page.url)}">{code[0]}</a>'

    return _CODE.sub(linked, html)


def _outside(page: File, link: re.Match[str]) -> Path | None:
    """What a link names in the repository beyond docs/. MkDocs checks all other links itself."""
    target = (ROOT / "docs" / page.src_uri).parent.joinpath(link[2]).resolve()
    if target.exists() and target.is_relative_to(ROOT) and not target.is_relative_to(ROOT / "docs"):
        return target.relative_to(ROOT)
    return None


def _page_of(program: Path) -> str:
    return program.with_suffix(".md").as_posix()
