"""A network's first stage, fitted on its training samples, which takes the units out of them."""

from .base import Standardiser
from .channels import ChannelStandardiser
from .region import RegionStandardiser
from .signals import SignalStandardiser
from .size import SizeStandardiser

__all__ = [
    "ChannelStandardiser",
    "RegionStandardiser",
    "SignalStandardiser",
    "SizeStandardiser",
    "Standardiser",
]
