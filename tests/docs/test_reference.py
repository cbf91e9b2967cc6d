"""Every public name has an entry in the reference, and an example that is true."""

import ast
import doctest
import html
import inspect
import re
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

import griffe
import numpy as np
import pytest
import torch

ROOT = Path(__file__).parents[2]
PACKAGES = [
    "manifoldnorm",
    "manifoldnorm.trained",
    "manifoldnorm.models",
    "manifoldnorm.models.linalg",
    "manifoldnorm.models.networks",
    "manifoldnorm.models.standardisers",
    "manifoldnorm.models.training",
    "manifoldnorm.data_prep",
    "manifoldnorm.data_prep.dmri",
]


def named_in(text):
    """What a page or a program imports from the package, or names by its dotted path."""
    for module, names in re.findall(r"from (manifoldnorm[\w.]*) import (\([^)]*|.*)", text):
        yield from (f"{module}.{name}" for name in re.findall(r"\w+", re.sub("#.*", "", names)))
    yield from re.findall(r"[` ](manifoldnorm(?:\.\w+)+)[`(]", text)


def public_names():
    """A path for each name."""
    paths = [f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__]
    paths.append("manifoldnorm.data_prep.dmri.phantom.spot_mask")  # the manual names it in words
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]:
        paths += named_in(page.read_text("utf-8"))
    found = {}
    for path in paths:
        if not isinstance(value := resolve_name(path), ModuleType):
            first = found.setdefault(path.rpartition(".")[2], path)
            assert resolve_name(first) is value, f"{first} and {path} share a name"
    return found


PUBLIC = public_names()


@cache
def source():
    """The docstrings as the site reads them, which includes those of type aliases."""
    return griffe.load("manifoldnorm", search_paths=[ROOT])


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_the_example_is_true(name, tmp_path, monkeypatch):
    docstring = source()[PUBLIC[name].removeprefix("manifoldnorm.")].docstring
    text = docstring.value.partition("\nExamples:\n")[2] if docstring else ""
    scope = {name: resolve_name(path) for name, path in PUBLIC.items()}
    scope |= {"np": np, "torch": torch, "Path": Path}
    example = doctest.DocTestParser().get_doctest(text, scope, name, None, 0)
    assert example.examples, f"{PUBLIC[name]} needs a docstring with an 'Examples:' section"

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed


def test_the_site(tmp_path):
    """One test, so that it is built once however many workers there are."""
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    pages = {path: path.read_text("utf-8") for path in tmp_path.rglob("*.html")}
    site = "".join(pages.values())

    entries = re.findall(r'<h2 id="manifoldnorm[\w.]*\.(\w+)"(.*?)doc-contents', site, re.DOTALL)
    names = [name for name, _ in entries]
    assert not set(PUBLIC) - set(names), "these need an entry in docs/api/"
    assert len(names) == len(set(names))

    shown = {name: arguments_in(heading) for name, heading in entries if name in PUBLIC}
    real = {
        name: set(inspect.signature(resolve_name(PUBLIC[name])).parameters)
        for name in shown
        if shown[name]
    }
    assert {"ManifoldClassifier", "ManifoldConv2d", "Trainer", "logm"} <= set(real)
    assert {name: shown[name] for name in real} == real

    for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]:
        assert f'{path.stem}.html"' in pages[tmp_path / "index.html"] or path.stem == "index"
    assert 'models.html#manifoldnorm.models.Manifold"' in pages[tmp_path / "new-manifold.html"]
    assert not re.findall(r'<(?!a )\w+ [^>]*(?:src|href)="(?:https?:)?//[^"]*', site)


def arguments_in(heading):
    """The names in the signature under an entry's heading, if it has one."""
    text = html.unescape(re.sub("<[^>]*>", "", heading.partition("</h2>")[2].rpartition("<")[0]))
    if not re.match(r"\s*[\w.]+\(", text):
        return set()
    tree = ast.parse(f"def entry({text.partition('(')[2].strip()}: ...")
    return {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
