"""The examples in the library's manual run."""

import re
from pathlib import Path


def example_of(name):
    page = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    return scope


def test_the_deep_example_keeps_its_shape():
    assert example_of("depth.md")["y"].shape == (16, 4, 8, 3, 3)


def test_the_example_trains_every_parameter():
    scope = example_of("library.md")
    assert scope["model"](scope["x"]).shape == (16, 2)
    assert all(p.grad.isfinite().all() and p.grad.any() for p in scope["model"].parameters())
