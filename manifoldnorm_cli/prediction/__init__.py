"""Using a finished run on new samples."""

from .model import TrainedModel, load_model
from .table import Predictions

__all__ = ["Predictions", "TrainedModel", "load_model"]
