"""The page on adding a manifold shows the real signatures."""

import ast
import inspect
import re
from pathlib import Path
from textwrap import dedent

from manifoldnorm.models import Manifold

PAGE = (Path(__file__).parents[2] / "docs" / "new-manifold.md").read_text("utf-8")
REQUIRED, OPTIONAL = (
    ast.parse(block).body[0].body for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
)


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
