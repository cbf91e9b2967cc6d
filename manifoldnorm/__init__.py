"""Normalisation layers for manifold-valued data, and the tools to reproduce their papers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import UserError

if TYPE_CHECKING:
    from .estimators import ManifoldClassifier, ManifoldRegressor
    from .trained import load_model

__all__ = ["ManifoldClassifier", "ManifoldRegressor", "UserError", "load_model"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name in __all__:  # imported on first use, so that `mnorm --help` needs no torch
        package = ".trained" if name == "load_model" else ".estimators"
        return getattr(import_module(package, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
