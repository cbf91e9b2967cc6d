"""Whole classifiers. Each takes a `Task`, and maps a batch as it is stored to logits."""

from .baselines import LSTM, SPDSRU, SRU, TTGRU, TTLSTM, ManifoldDCNN, MVCNet, ResNet34
from .baselines.classical import MDM, Classical, Tangent
from .connectomenet import ConnectomeNet
from .filternet import FilterNet
from .front_end import FrontEnd
from .manifold_resnet import ManifoldResNet
from .manifoldnet import ManifoldNet
from .norm_spec import NormSpec
from .spdnet import SPDNet
from .task import Task
from .training_set import TrainingSet
from .tsmnet import TSMNet

__all__ = [
    "LSTM",
    "MDM",
    "SPDSRU",
    "SRU",
    "TTGRU",
    "TTLSTM",
    "Classical",
    "ConnectomeNet",
    "FilterNet",
    "FrontEnd",
    "MVCNet",
    "ManifoldDCNN",
    "ManifoldNet",
    "ManifoldResNet",
    "NormSpec",
    "ResNet34",
    "SPDNet",
    "TSMNet",
    "Tangent",
    "Task",
    "TrainingSet",
]
