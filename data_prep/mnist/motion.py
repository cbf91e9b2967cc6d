"""The bouncing digits of Srivastava et al. (2015), with the direction fixed."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def trajectories(starts: np.ndarray, velocities: np.ndarray, frames: int) -> np.ndarray:
    """Moves points through the unit square, one step before each frame.

    A coordinate that reaches an edge stops there and its velocity changes sign.

    Args:
        starts: Positions ``(..., 2)``.
        velocities: Steps that broadcast to `starts`.
        frames: The number of steps.

    Returns:
        Positions ``(frames, ..., 2)``.
    """
    positions = np.empty((frames, *starts.shape))
    position = starts
    for frame in range(frames):
        position = position + velocities
        velocities = np.where((position <= 0) | (position >= 1), -velocities, velocities)
        position = positions[frame] = position.clip(0, 1)
    return positions


def render(digits: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    """Draws digits on black frames; where they overlap the brighter pixel wins.

    Args:
        digits: Images ``(clips, digits, side, side)``.
        positions: (x, y) in the unit square, y downwards, ``(frames, clips, digits, 2)``.
        size: The side of a frame.

    Returns:
        Clips ``(clips, frames, size, size)``.
    """
    count, per_clip, side, _ = digits.shape
    clips = np.zeros((count, len(positions), size, size), digits.dtype)
    windows = sliding_window_view(clips, (side, side), axis=(2, 3), writeable=True)
    corners = np.floor((size - side) * positions).astype(np.intp)
    frame, clip = np.ogrid[: len(positions), :count]
    for digit in range(per_clip):
        where = clip, frame, corners[:, :, digit, 1], corners[:, :, digit, 0]
        windows[where] = np.maximum(windows[where], digits[:, digit])
    return clips
