"""What goes with a model's decisions: activation patterns (Haufe et al., 2014) on manifolds.

Samples are read piece by piece, so memory does not grow with their number. Nothing here writes a
file or prints.
"""

from .association import Association, Decisions, log_odds
from .edges import edge_pattern
from .signals import Spectra
from .sources import Sources, source_patterns
from .voxels import VoxelPattern, voxel_pattern

__all__ = [
    "Association",
    "Decisions",
    "Sources",
    "Spectra",
    "VoxelPattern",
    "edge_pattern",
    "log_odds",
    "source_patterns",
    "voxel_pattern",
]
