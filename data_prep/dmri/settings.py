"""A scan's files, and every setting that decides what is made of them."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from manifoldnorm.errors import UserError, first_problem

DIRECTIONS = 362
BRAIN = "brain"  # as a region: each scan's own brain mask
SUBJECT = "{subject}"

Length = Annotated[int, Field(gt=0, le=1024)]
Convention = Literal["auto", "fsl", "image", "world", "unchecked"]
TensorFormat = Literal["auto", "fsl", "mrtrix", "nifti"]
Unit = Literal["mm2/s", "um2/ms", "um2/s", "m2/s"]

REGION_KEYS = {"region", "region_labels", "region_checksum"}
FITTED_KEYS = {"tensor_format", "unit"}


@dataclass(frozen=True)
class Scan:
    """A 4-D NIfTI image, its gradient files, and any brain mask and region.

    Examples:
        >>> Scan(Path("dwi.nii.gz"), Path("dwi.bval"), Path("dwi.bvec")).image.name
        'dwi.nii.gz'
    """

    dwi: Path
    bvals: Path
    bvecs: Path
    mask: Path | None = None
    region: Path | None = None

    @property
    def image(self) -> Path:
        """The file whose grid the others share."""
        return self.dwi


@dataclass(frozen=True)
class FittedScan:
    """An image of tensors that another program has fitted, and any brain mask and region.

    Examples:
        >>> import nibabel
        >>> entries = np.tile([2e-3, 1e-3, 1e-3, 0, 0, 0], (4, 4, 4, 1))  # xx, yy, zz, xy, xz, yz
        >>> nibabel.Nifti1Image(entries, np.eye(4)).to_filename("dt.nii.gz")
        >>> settings = Preprocessing(representation="tensor", tensor_format="mrtrix", size=2)
        >>> preprocess(FittedScan(Path("dt.nii.gz")), settings)[0].shape
        (2, 2, 2, 3, 3)
    """

    image: Path
    mask: Path | None = None
    region: Path | None = None


AnyScan = Scan | FittedScan


def stem_of(image: Path) -> str:
    """An image's name without ``.nii`` or ``.nii.gz``."""
    return re.sub(r"\.nii(\.gz)?$", "", image.name, flags=re.IGNORECASE)


class Settings(BaseModel):
    """Settings that check themselves."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, values: dict[str, Any], prefix: str = "") -> Self:
        """Checks `values`. A complaint names its key with `prefix` in front."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(first_problem(error, prefix)) from None


class Preprocessing(Settings):
    """How a scan becomes a sample. A prepared set keeps this as ``settings["preprocessing"]``.

    Attributes:
        representation: Square-root ODFs on S^361, or diffusion tensors in µm²/ms.
        size: Voxels along each RAS axis, as one number or three, about the centre of the image or
            the `region`; `None` for all of it. ``"auto"`` is 32, or all of a `region`.
        stride: Keeps every n-th voxel, so that the region spans n times as far.
        model: ``"auto"`` is SHORE for several shells and CSA for one.
        order: The model's order. By default 6 for SHORE and 8 for CSA, lowered to what the
            directions support; an order given here is never lowered.
        shell: Uses only the b0s and the shell at this b-value.
        sphere: DIPY's ``symmetric362`` (181 opposite pairs) or its 362-axis hemisphere.
        convention: The axes that the vectors are written along: FSL's, the image's or the
            world's. ``"auto"`` is FSL's unless the scan's other files show otherwise.
            ``"unchecked"`` is FSL's with the columns taken by position, whatever their names.
            For fitted tensors, ``"auto"`` is that of the format's own program.
        region: The mask or atlas of what to keep, or ``"brain"``. In a cohort, ``{subject}`` in it
            stands for each subject's id.
        region_labels: The atlas's values that make the region.
        region_checksum: That of a region that all subjects share, by which it is known again.
        tensor_format: For fitted tensors, the order of their entries. ``"auto"`` asks the header.
        unit: That of fitted tensors.

    Examples:
        >>> settings = Preprocessing(representation="tensor", size=16)
        >>> settings.size, settings.point
        ((16, 16, 16), (3, 3))
    """

    representation: Literal["odf", "tensor"] = "odf"
    size: tuple[Length, Length, Length] | None = (32, 32, 32)
    stride: Length = 1
    model: Literal["auto", "shore", "csa"] = "auto"
    order: Annotated[int, Field(ge=2, le=12, multiple_of=2)] | None = None
    shell: PositiveFloat | None = None
    sphere: Literal["symmetric362", "hemisphere"] = "symmetric362"
    convention: Convention = "auto"
    region: Annotated[str, Field(min_length=1)] | None = None
    region_labels: tuple[int, ...] = ()
    region_checksum: str | None = None
    tensor_format: TensorFormat | None = None
    unit: Unit = "mm2/s"

    @classmethod
    def stored(cls, values: dict[str, Any]) -> Self:
        """The preprocessing that a set or a run recorded, in any release."""
        return cls.parse({"convention": "unchecked"} | values)

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """So that a set without a region or fitted tensors keeps its folder and its parts."""
        unused = set() if self.region else REGION_KEYS
        unused = unused if self.tensor_format else unused | FITTED_KEYS
        return {key: value for key, value in dump(self).items() if key not in unused}

    @model_validator(mode="before")
    @classmethod
    def _size_follows_the_region(cls, values: dict[str, Any]) -> dict[str, Any]:
        if str(values.get("size", "auto")) != "auto":
            return values
        return values | {"size": None if values.get("region") else 32}

    @field_validator("region", mode="before")
    @classmethod
    def _path_is_text(cls, region: Any) -> Any:
        return os.fspath(region) if isinstance(region, os.PathLike) else region

    @field_validator("region_labels", mode="wrap")
    @classmethod
    def _one_label_needs_no_list(cls, labels: Any, check: Callable[[Any], Any]) -> Any:
        return tuple(sorted({*check([labels] if isinstance(labels, Number) else labels)}))

    @field_validator("size", mode="wrap")
    @classmethod
    def _one_length_is_a_cube(cls, size: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check((size,) * 3 if isinstance(size, Number) else size)
        except ValidationError:
            raise ValueError("it should be one or three whole numbers from 1 to 1024") from None

    @model_validator(mode="after")
    def _settings_go_together(self) -> Self:
        if self.region_labels and self.region in (None, BRAIN):
            raise ValueError("region_labels needs an atlas as the region")
        if self.tensor_format and (self.representation != "tensor" or self.shell):
            raise ValueError("fitted tensors have no shells, and make no ODFs")
        if self.representation == "tensor":
            for name in ("model", "order", "sphere"):
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f"{name} is a setting of ODFs, not of tensors")
        return self

    @property
    def shares_region(self) -> bool:
        """Whether one file is the region of every subject."""
        return self.region is not None and self.region != BRAIN and SUBJECT not in self.region

    @property
    def point(self) -> tuple[int, ...]:
        """The shape of one voxel's value."""
        return (DIRECTIONS,) if self.representation == "odf" else (3, 3)
