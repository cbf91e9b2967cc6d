"""A picture of sample clips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

_MARGIN = 48


def save_preview(clips: np.ndarray, captions: Sequence[str], path: Path) -> None:
    """Saves uint8 clips ``(clips, frames, size, size)`` as captioned rows of frames."""
    bordered = np.pad(clips, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=96)
    sheet = np.vstack([np.hstack(clip) for clip in bordered])
    picture = Image.fromarray(np.pad(sheet, [(0, 0), (_MARGIN, 0)]))
    pen = ImageDraw.Draw(picture)
    for row, caption in enumerate(captions):
        pen.text((_MARGIN / 2, (row + 0.5) * bordered.shape[2]), caption, fill=255, anchor="mm")
    picture.save(path)
