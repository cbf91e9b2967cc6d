"""A simulated cohort of two classes that differ only in the angle at which fibres cross."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from manifoldnorm.errors import UserError
from manifoldnorm.files import write_text

from ..recipe import Part, Recipe
from ..targets import Target, Targets
from ..writer import PartWriter
from .hcp import hcp_scan
from .layouts import with_region
from .population import Population
from .settings import BRAIN, SUBJECT, Preprocessing, Scan
from .subjects import Subjects
from .summary import distribution

POPULATION = Population()
CLASS_NAMES = ("narrow", "wide")
# Regions by name: the only place where the classes differ, and that with the voxels around it.
SPOT, AROUND = "spot", "around"

_SPOT_IMAGE = (22, 20, 18)
_SPOT_VOXELS = np.s_[3:7, 3:8, 10:14]  # as stored: right of the central 8³, and behind and above
_REACH = {SPOT: 0, AROUND: 2}
_SIZE = 8
_MARGIN = 1  # voxels of background on each side of the region
_MOST_VOXELS = 130**3  # a subject is simulated in memory, at 1,152 bytes a voxel


def phantom(
    per_class: Annotated[int, Field(gt=0, le=50_000)] = 200,
    seed: NonNegativeInt = 0,
    workers: PositiveInt | None = None,
    target: Target = "auto",
    spot: bool = False,
    **options: Any,
) -> Recipe:
    """The simulated cohort. Each scan is written in HCP's layout, prepared and deleted.

    Args:
        per_class: Subjects in each class.
        seed: Seeds the subjects. Cohorts with different seeds share none.
        workers: How many subjects to prepare at once.
        target: ``"number"`` makes the crossing angle the target, in place of the class.
        spot: Confines the difference to `spot_mask`, in an image of that shape. Otherwise the
            image is just larger than the sample.
        **options: The settings of `Preprocessing`. The region may also be ``"spot"`` or
            ``"around"``.
    """
    if "convention" in options:
        raise UserError("data.convention is not a setting of the phantom")
    maker = _maker(options, spot)
    if np.prod(image_shape(maker.settings, spot)) > _MOST_VOXELS:
        raise UserError("data.size and data.stride: a phantom spans at most 128³ voxels")
    names = [_name(index) for index in range(2 * per_class)]
    if target == "number":
        targets = Targets([], _angles(len(names), seed), "Angle")
    else:
        targets = Targets(list(CLASS_NAMES), np.tile([0, 1], per_class), None)
    source = {"version": 2, "region": maker.settings.region_checksum or maker.settings.region}
    return Recipe(
        name="phantom",
        **maker.layout(seed=seed, population=asdict(POPULATION), **({SPOT: True} if spot else {})),
        parts=[
            Part(name, partial(_write, index, seed, spot, maker), source=source)
            for index, name in enumerate(names)
        ],
        **vars(targets),
        ids=names,
        summary=distribution(targets),
        provenance={"label": targets.quantity or "Crossing"},
        generated=True,
        workers=workers,
    )


def spot_mask(reach: int = 0) -> np.ndarray:
    """Where the classes differ under ``spot``, on the scans' own grid, and `reach` voxels on.

    Examples:
        >>> spot_mask().shape, int(spot_mask().sum())
        ((22, 20, 18), 80)
    """
    gaps = (
        np.maximum(span.start - index, index + 1 - span.stop).clip(min=0)
        for index, span in zip(np.indices(_SPOT_IMAGE), _SPOT_VOXELS, strict=True)
    )
    return np.linalg.norm(list(gaps), axis=0) <= reach


def write_phantom(
    root: Path, per_class: int, seed: int = 0, size: int = _SIZE, spot: bool = False
) -> Path:
    """Writes the cohort's scans under `root` in HCP's layout, and returns their subject table.

    Under `spot`, its regions are ``spot.nii.gz`` and ``around.nii.gz`` beside the table.

    Examples:
        >>> write_phantom(Path("scans"), per_class=1, size=2).read_text().splitlines()[0]
        'Subject,Crossing,Angle'
    """
    rows = ["Subject,Crossing,Angle"]
    shape = image_shape(Preprocessing(size=(size, size, size)), spot)
    for index in range(2 * per_class):
        _, angle = write_scan(root, index, seed, shape, spot)
        rows.append(f"{_name(index)},{CLASS_NAMES[index % 2]},{angle:.2f}")
    for name in _REACH if spot else ():
        _write_region(root, name)
    write_text(root / "subjects.csv", "\n".join(rows) + "\n")
    return root / "subjects.csv"


def write_scan(
    root: Path, index: int, seed: int, shape: tuple[int, ...], spot: bool = False
) -> tuple[Scan, float]:
    """Simulates one subject under `root`, and returns its files and crossing angle."""
    from .simulation import simulate  # loads DIPY

    scan = hcp_scan(root / _name(index))
    return scan, simulate(scan, shape, *_subject(index, seed), spot_mask() if spot else None)


def image_shape(settings: Preprocessing, spot: bool = False) -> tuple[int, ...]:
    """The size of the simulated image that holds a sample."""
    if spot:
        return _SPOT_IMAGE
    return tuple((size - 1) * settings.stride + 1 + 2 * _MARGIN for size in settings.size or ())


def _maker(options: dict[str, Any], spot: bool) -> Subjects:
    region = options.get("region")
    if region and (not spot or SUBJECT in str(region)):
        raise UserError("data.region on the phantom needs data.spot=true, and one for all subjects")
    own = {BRAIN: np.subtract(_SPOT_IMAGE, 2 * _MARGIN)}
    own |= {name: np.ptp(np.argwhere(spot_mask(n)), axis=0) + 1 for name, n in _REACH.items()}
    if options.get("size") == "auto" and not region:
        options["size"] = _SIZE
    maker = Subjects(options)
    if region not in own:
        maker.measure_regions({})
    elif maker.settings.size is None:
        size = [-(-int(length) // maker.settings.stride) for length in own[region]]
        maker = Subjects(options | {"size": size})
    return maker


def _write_region(root: Path, name: str) -> str:
    from .simulation import save_image

    save_image(path := root / f"{name}.nii.gz", spot_mask(_REACH[name]).astype(np.uint8))
    return str(path)


def _angles(count: int, seed: int) -> np.ndarray:
    from .simulation import protocol_and_angle  # loads DIPY

    return np.array([round(protocol_and_angle(*_subject(k, seed))[1], 2) for k in range(count)])


def _subject(index: int, seed: int) -> tuple[int, Population, np.random.Generator]:
    """Its class, and what it is drawn from."""
    return index % 2, POPULATION, np.random.default_rng([seed, index])


def _write(index: int, seed: int, spot: bool, maker: Subjects, out: PartWriter) -> None:
    region, shape = maker.settings.region, image_shape(maker.settings, spot)
    with TemporaryDirectory(prefix="mnorm-phantom-") as folder:
        scan, angle = write_scan(Path(folder), index, seed, shape, spot)
        region = _write_region(Path(folder), region) if region in _REACH else region
        maker.write(with_region(scan, region), out)
    out.notes["angle"] = round(angle, 2)


def _name(index: int) -> str:
    return f"phantom{index:05d}"
