"""A folder of time series or connectivity matrices, one for each subject."""

from .new_files import read_new_connectomes
from .recipe import own_connectomes

__all__ = ["own_connectomes", "read_new_connectomes"]
