"""The runs that compare models on the same folds, without adaptation and with it."""

from collections.abc import Sequence

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.networks import untrained_network

from ..config.compose import combinations
from ..config.plan import Plan, plan_of
from ..config.request import by_key, key_of, without
from ..console import each_message_once
from ..runs.records import CLASSICAL
from ..sweeps.conditions import Condition, Repeats, grid
from .protocol import checked_splits, has_too_few_groups, why_not_adapt

_OF_MODELS = ("model", "norm", "manifold", "trainer")
_OF_ALL = ("trainer.device", "trainer.class_weight")
_ADAPTED = "norm=domain"

Model = list[str]
"""The overrides of a model, its norm and its training."""


class Comparison:
    """Each model that the overrides name, or else the data's own, and each of `rivals`.

    A network's keys do not reach the classical models.

    Attributes:
        conditions: The checked runs.
        remarks: What was chosen or left out, and why.
    """

    def __init__(self, overrides: list[str], rivals: Sequence[str] = ()) -> None:
        self.conditions: list[Condition] = []
        self.remarks: list[str] = []
        own = [text for text in overrides if _is_of_models(key_of(text))]
        self._models = sorted(combinations(own), key=_is_classical)
        self._rivals = [name for name in rivals if name not in map(_name, self._models)]
        with each_message_once():
            for shared, repeats in grid([text for text in overrides if text not in own]):
                self._compare(shared, repeats)

    def _compare(self, shared: list[str], repeats: Repeats) -> None:
        """Adds every model, for one choice of the data and the split."""
        shared, plan = self._settled(shared)
        if "fold" not in by_key(repeats[0]):
            repeats = [[*run, f"fold={k}"] for run in repeats for k in range(plan.settings.folds)]
        # Beside a network that is scored on validation samples, no model may see the test samples.
        trainer = plan.settings.trainer
        tuning = [f"trainer.validation={trainer.validation}"] if trainer.tuning else []
        for model in self._models:
            own = [*self._of_classical(model), *tuning] if _is_classical(model) else model
            self._add_both(shared, own, repeats)
        for name in self._rivals:
            if name == "mdm" and "connectomes" in plan.layout.settings:
                self._remark(
                    f"No mdm, which is slow on connectomes: model={plan.model},mdm adds it"
                )
                continue
            try:
                self._add_both(shared, [f"model={name}", *tuning], repeats)
            except UserError as error:
                self._remark(f"No {name}: {error}")

    def _settled(self, shared: list[str]) -> tuple[list[str], Plan]:
        """The overrides with a split that the data allows, and the first model's plan."""
        plan = plan_of([*shared, *_unadapted(self._models[0])])
        if not has_too_few_groups(plan):
            return shared, plan
        self._remark(f"The groups are too few for {plan.settings.folds} folds: each is left out")
        return self._settled([*shared, "split.method=leave-one-out"])

    def _of_classical(self, model: Model) -> Model:
        """It has no training, and the other keys are its own only where no network is named."""
        starts = ("model", "norm") if _is_classical(self._models[0]) else ("model=",)
        return [text for text in model if text.lstrip("+~").startswith(starts)]

    def _add_both(self, shared: list[str], model: Model, repeats: Repeats) -> None:
        plan = self._add(shared, _unadapted(model), repeats)
        if reason := why_not_adapt(plan, checked_splits(plan, {*map(_fold, repeats)})):
            self._remark(f"No adaptation: {reason}")
            return
        try:
            self._add(shared, [*without(model, "norm"), _ADAPTED], repeats)
        except UserError as error:
            if model != _unadapted(model):  # it was asked for
                raise
            self._remark(f"No adaptation of {plan.model}: {error}")

    def _add(self, shared: list[str], model: Model, repeats: Repeats) -> Plan:
        plan = plan_of([*shared, *model, *max(repeats, key=_fold)])
        untrained_network(plan.model, plan.settings, plan.layout)  # which checks its own settings
        overrides = [*shared, f"model={plan.model}", *without(model, "model")]
        if all(overrides != other.overrides for other in self.conditions):
            epochs = plan.settings.trainer.epochs
            self.conditions.append(Condition(overrides, repeats, plan, epochs, cost=epochs))
        return plan

    def _remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)


def _is_of_models(key: str) -> bool:
    return key.partition(".")[0] in _OF_MODELS and key not in _OF_ALL


def _name(model: Model) -> str | None:
    return by_key(model).get("model")


def _is_classical(model: Model) -> bool:
    return _name(model) in CLASSICAL


def _unadapted(model: Model) -> Model:
    return [text for text in without(model, "norm.prior") if text != _ADAPTED]


def _fold(run: list[str]) -> int:
    if not (fold := by_key(run)["fold"]).isdecimal():
        raise UserError(f"fold={fold} is no fold: they count from 0")
    return int(fold)
