"""The example in the library's manual runs."""

import re
from pathlib import Path


def test_the_example_trains_every_parameter():
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    assert scope["model"](scope["x"]).shape == (16, 2)
    assert all(p.grad.isfinite().all() and p.grad.any() for p in scope["model"].parameters())
