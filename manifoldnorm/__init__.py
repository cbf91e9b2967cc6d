"""Normalisation layers for manifold-valued data, and the tools to reproduce their papers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cli.prediction import load_model

__all__ = ["load_model"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name == "load_model":  # imported on first use, so that `mnorm --help` needs no torch
        from .cli.prediction import load_model

        return load_model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
