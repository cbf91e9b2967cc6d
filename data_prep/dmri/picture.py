"""A subject's quality picture: the FA map with the region, and the region's ODFs."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from PIL import Image

from manifoldnorm.files import atomic_file

from .fit import Fit

_MOST_GLYPHS = 32  # along one side
_GLYPH_PIXELS = 24
_AZIMUTHS = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_ELEVATIONS = np.radians(np.arange(-75, 90, 15))
_DRAWING = threading.Lock()  # Matplotlib is not thread-safe


def save_picture(
    path: Path,
    fa: np.ndarray,
    region: list[range],
    points: np.ndarray,
    fit: Fit,
    notes: dict[str, Any],
) -> None:
    """Draws an axial slice through the region, with the subject's right at right.

    Args:
        path: The PNG to write. Its stem is the title.
        fa: The whole slice's FA, ``(X, Y)``.
        region: The region's voxel indices along each axis.
        points: The region's points in this slice, ``(x, y, *point)``.
        fit: The model that made them.
        notes: What `preprocess` recorded.
    """
    kept = points.reshape(*points.shape[:2], -1).any(axis=-1)
    step = -(-max(points.shape[:2]) // _MOST_GLYPHS)
    points = points[::step, ::step]
    outlines, colours = _glyphs(points, fit)
    side = max(max(points.shape[:2]) * _GLYPH_PIXELS, 320) / 100
    aspect = notes["voxel_mm"][1] / notes["voxel_mm"][0]
    model = f"{notes['model']} {notes.get('order', '')}".strip()
    with _DRAWING:
        figure = Figure((2 * side, side + 0.3), dpi=100, facecolor="black")
        height = side / (side + 0.3)
        left = _panel(figure, 0, height, f"{path.stem}: FA")
        left.imshow(fa.T, "gray", vmin=0, vmax=1, origin="lower", aspect=aspect)
        left.autoscale(False)  # a region's box may reach beyond the image
        x, y = (
            range(axis.start - axis.step, axis[-1] + 2 * axis.step, axis.step)
            for axis in region[:2]
        )
        left.contour(x, y, np.pad(kept, 1).T, [0.5], colors="yellow", linewidths=1)
        right = _panel(figure, 0.5, height, f"{model}, {notes['unusable_voxels']} unusable voxels")
        glyphs = PolyCollection(list(outlines), facecolors=colours, linewidths=0)
        right.add_collection(glyphs, autolim=False)
        right.set(xlim=(-0.5, len(points) - 0.5), ylim=(-0.5, points.shape[1] - 0.5), aspect=1)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba())[..., :3].copy()
    with atomic_file(path) as file:
        Image.fromarray(pixels).save(file, "png", compress_level=1)


def _panel(figure: Figure, start: float, height: float, title: str) -> Axes:
    figure.text(
        start + 0.25, (1 + height) / 2, title, c="white", ha="center", va="center", parse_math=False
    )
    axes = figure.add_axes((start + 0.005, 0.005, 0.49, height - 0.005))
    axes.set_axis_off()
    return axes


def _glyphs(points: np.ndarray, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each ODF's outline from above, less its minimum, and the colour of its main direction."""
    circle = np.stack([np.cos(_AZIMUTHS), np.sin(_AZIMUTHS)], axis=1)
    across = np.cos(_ELEVATIONS)[:, None, None] * circle
    up = np.sin(_ELEVATIONS).repeat(len(circle))
    directions = np.column_stack([across.reshape(-1, 2), up])

    entries = points.reshape(*points.shape[:2], -1)
    drawn = (entries != fit.origin.ravel()).any(axis=-1) & entries.any(axis=-1)
    odfs = fit.profiles(points[drawn], directions)
    lobes = (odfs - odfs.min(axis=1, keepdims=True)) / odfs.max(axis=1, keepdims=True)
    lobes /= np.maximum(lobes.max(axis=1, keepdims=True), 1)
    lobes = lobes.reshape(len(odfs), len(_ELEVATIONS), len(circle))
    radii = (lobes * np.cos(_ELEVATIONS)[:, None]).max(axis=1)
    outlines = np.argwhere(drawn)[:, None] + 0.55 * radii[..., None] * circle
    main = abs(directions[odfs.argmax(axis=1)])
    return outlines, 0.2 + 0.8 * (main / main.max(axis=1, keepdims=True))
