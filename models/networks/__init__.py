"""Whole classifiers. Each takes a `Task`, and maps a batch as it is stored to logits."""

from .front_end import FrontEnd
from .lstm import LSTM
from .manifold_dcnn import ManifoldDCNN
from .manifoldnet import ManifoldNet
from .mvc_net import MVCNet
from .norm_spec import NormSpec
from .resnet34 import ResNet34
from .spd_sru import SPDSRU
from .spdnet import SPDNet
from .sru import SRU
from .task import Task
from .tt_gru import TTGRU
from .tt_lstm import TTLSTM

__all__ = [
    "LSTM",
    "SPDSRU",
    "SRU",
    "TTGRU",
    "TTLSTM",
    "FrontEnd",
    "MVCNet",
    "ManifoldDCNN",
    "ManifoldNet",
    "NormSpec",
    "ResNet34",
    "SPDNet",
    "Task",
]
