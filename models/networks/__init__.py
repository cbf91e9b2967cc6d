"""Whole classifiers. Each takes a `Task`, and maps a batch as it is stored to logits."""

from .front_end import FrontEnd
from .manifoldnet import ManifoldNet
from .norm_spec import NormSpec
from .resnet34 import ResNet34
from .task import Task

__all__ = ["FrontEnd", "ManifoldNet", "NormSpec", "ResNet34", "Task"]
