"""The page on adding a manifold shows the real signatures."""

import ast
import inspect
import re
from pathlib import Path
from textwrap import dedent

import torch

from manifoldnorm.models import Euclidean, Manifold, networks

PAGE = (Path(__file__).parents[2] / "docs" / "new-manifold.md").read_text("utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
REQUIRED, OPTIONAL = (ast.parse(block).body[0].body for block in BLOCKS[:2])


def signature(method):
    decorators = {ast.unparse(decorator) for decorator in method.decorator_list}
    return "property" in decorators, ast.unparse(method.args), ast.unparse(method.returns)


def test_the_required_methods_are_the_abstract_ones():
    assert {method.name for method in REQUIRED} == Manifold.__abstractmethods__


def test_each_signature_is_the_sources():
    for shown in REQUIRED + OPTIONAL:
        member = getattr(Manifold, shown.name)
        (real,) = ast.parse(dedent(inspect.getsource(getattr(member, "fget", member)))).body
        assert signature(shown) == signature(real), shown.name


def test_the_ready_network_runs():
    exec(BLOCKS[2], scope := vars(networks) | {"mine": Euclidean()})
    assert scope["network"](torch.randn(4, 1, 20)).shape == (4, 2)
