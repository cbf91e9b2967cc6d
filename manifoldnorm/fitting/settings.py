"""The settings that decide how a model is trained. Data sets and models check their own."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    StrictFloat,
    StrictInt,
    ValidationError,
    field_validator,
    model_validator,
)

from manifoldnorm.errors import UserError, first_problem

from .names import stable_name


def _share_or_count(value: float) -> float:
    if value <= 0 or (value >= 1 and value % 1):
        raise ValueError("it should be a share between 0 and 1, or a whole number of samples")
    return value if value < 1 else int(value)


Portion = Annotated[float, AfterValidator(_share_or_count)]
TestSize = Annotated[float, AfterValidator(lambda size: _share_or_count(size) if size else 0)]
Values = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
]


class SettingsModel(BaseModel):
    """A part of the config. Unknown keys are refused, even those added with ``+``."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def checked(cls, values: Any, prefix: str = "") -> Self:
        """Validates resolved values, naming the first bad one after `prefix`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(first_problem(error, prefix)) from error


class SplitSettings(SettingsModel):
    """How test samples are chosen. Keys that format 1 lacks have defaults."""

    test_size: TestSize | None
    method: Literal["group-k-fold", "leave-one-out"] | None
    groups: bool
    by: str | None
    shuffle_labels: bool
    test: Values | None = None
    validation: Values | None = None
    within: str | None = None
    train_size: Annotated[StrictInt | StrictFloat, AfterValidator(_share_or_count)] | None = None

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.method == "group-k-fold" and (self.test_size is not None or not self.groups):
            raise ValueError("group-k-fold needs split.test_size=null and split.groups=true")
        choosers = [
            key for key in ("test", "test_size", "method") if getattr(self, key) is not None
        ]
        if len(choosers) > 1:
            raise ValueError(
                "split.{} and split.{} both choose the test samples: drop one".format(*choosers)
            )
        for key in ("by", "test", "validation"):
            if getattr(self, key) is not None and not self.groups:
                raise ValueError(
                    f"split.{key} keeps a column whole and split.groups=false none: drop one"
                )
        return self


class TrainerSettings(SettingsModel):
    """The optimiser, its schedule and the device."""

    epochs: PositiveInt
    batch_size: PositiveInt
    optimizer: Literal["adam", "adamw", "sgd", "adadelta", "adagrad"]
    lr: float = Field(gt=0)
    momentum: float = Field(ge=0, lt=1)
    weight_decay: float = Field(ge=0)
    schedule: Literal["one-cycle", "constant", "ramp", "exponential"]
    warmup: float = Field(ge=0, lt=1)
    max_grad_norm: Annotated[float, Field(gt=0)] | None
    class_weight: Literal["balanced"] | None
    validation: Portion | None
    patience: PositiveInt | None
    device: str
    batch_domains: PositiveInt | None = None
    plateau: NonNegativeInt | None = None
    epoch_steps: Annotated[int, Field(ge=1, le=10**6)] | None = None

    @property
    def tuning(self) -> bool:
        """Whether the validation samples are scored in place of the test samples."""
        return self.validation is not None and self.patience is None


class ManifoldSettings(SettingsModel):
    """The geometry of the layers; None follows the data."""

    name: str | None


class FitSettings(SettingsModel):
    """All that decides the weights, besides the data."""

    seed: int = Field(ge=0, lt=2**32)
    fold: NonNegativeInt
    folds: PositiveInt
    kind: str
    split: SplitSettings
    trainer: TrainerSettings
    manifold: ManifoldSettings
    model: dict[str, Any]
    norm: dict[str, Any]
    data: dict[str, Any]

    @field_validator("model")
    @classmethod
    def _named_stably(cls, model: dict[str, Any]) -> dict[str, Any]:
        return model | {"_target_": stable_name(str(model.get("_target_")))}

    @model_validator(mode="after")
    def _fold_exists(self) -> Self:
        if self.fold >= self.folds:
            raise ValueError(f"fold={self.fold} is out of range: folds={self.folds} count from 0")
        if self.folds == 1 and self.split.test_size is None and self.split.test is None:
            raise ValueError("folds=1 leaves nothing to train on: add split.test_size=0.1")
        return self

    @model_validator(mode="after")
    def _validation_is_chosen_once(self) -> Self:
        choosers = (self.trainer.validation is not None) + (self.split.validation is not None)
        if choosers > 1:
            raise ValueError(
                "trainer.validation and split.validation both choose the validation samples: "
                "drop one"
            )
        for key in ("patience", "plateau"):
            if getattr(self.trainer, key) is not None and not choosers:
                raise ValueError(
                    f"trainer.{key} needs trainer.validation or split.validation: set one, or "
                    f"{key} to null"
                )
        return self

    @model_validator(mode="after")
    def _armagnac_is_itself(self) -> Self:
        options = self.norm.get("mean", "armagnac"), self.norm.get("scale", False)
        if self.norm["kind"] == "armagnac" and options != ("armagnac", False):
            raise ValueError("norm=armagnac has its own mean and no scale: vary them with norm=bn")
        return self

    @property
    def domain(self) -> list[str] | None:
        """``data.domain``, which chooses among a set's columns and changes nothing in it."""
        given = self.data.get("domain")
        return None if given is None else [*map(str, given if isinstance(given, list) else [given])]

    @property
    def default_epochs(self) -> int | None:
        """The model's own epochs for this data, if it has any."""
        return self.model.get("tuned", {}).get(self.kind, {}).get("epochs")

    def in_effect(self) -> dict[str, Any]:
        """The values as JSON, without the tables of defaults that they were taken from."""
        return self.model_dump(mode="json", exclude={"model": {"tuned", "fixed"}})
