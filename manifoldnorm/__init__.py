"""Normalisation layers for manifold-valued data, and the tools to reproduce their papers."""

__version__ = "0.1.0"
