"""From an experiment, a budget and the user's overrides to a list of checked runs."""

from collections.abc import Iterator, Mapping

from manifoldnorm.errors import UserError

from ..config.plan import plan_of
from ..config.request import by_key, key_of, without
from ..sweeps.conditions import Condition, grid
from .budgets import Budget
from .printed import RECURRENT, TIMED_SIZE

Grid = tuple[list[str], list[str]]
"""Overrides of an experiment's sweep: ours, then the user's."""

_NO_HCP = (
    "table2 needs HCP's scans: register with the Human Connectome Project, download the Young "
    "Adult study's preprocessed 3T diffusion packages and subject table, and add data.root=FOLDER "
    "data.labels=TABLE.csv; or add data=phantom for a simulated cohort, which says nothing of HCP"
)

_TIMED = (
    f"data=wishart data.size={TIMED_SIZE} data.dof={2 * TIMED_SIZE} data.per_class=30 "
    "model.tuned.spd.epochs=5"
)

_RESNET = "manifold-resnet"
# The residual networks that an experiment has beside its grid, as overrides of that.
_FURTHER = {
    "depth": [
        "norm=gn,bn,none",
        "norm=gn,bn trainer.lr=0.02 model.depth=48",
        "norm=gn,bn,none trainer.lr=0.02 model.depth=100 manifold=spd-le",
    ],
    "jitter": [
        "data.jitter=0.15 model.depth=1,6,12 model.front_end.frames=4 "
        "model.front_end.kernel_size=9 model.head=tangent manifold=spd-le norm=bn "
        "norm.share=channel model.tuned.clips.epochs=15 trainer.batch_size=50"
    ],
}


def plan_experiment(name: str, budget: Budget, overrides: list[str]) -> list[Condition]:
    """An experiment's conditions. What the user typed wins over its grid and over the budget."""
    grids = _grids(name, overrides)
    planned = [each for preset, own in grids for each in _conditions(name, budget, preset, own)]
    # What was typed can make the further rows repeat the first.
    return [*{(str(each.plan.settings), each.plan.model): each for each in planned}.values()]


def _check_can_run(name: str, given: Mapping[str, str]) -> None:
    if name == "table2" and given.get("data", "hcp") == "hcp" and "data.root" not in given:
        raise UserError(_NO_HCP)
    if name == "authors" and given["model"] not in RECURRENT:
        raise UserError(f"authors has the optimisers of model={','.join(RECURRENT)}, and no other")


def _grids(name: str, overrides: list[str]) -> Iterator[Grid]:
    typed = by_key(overrides)
    folds = [f"fold=range({typed['folds']})"] if typed.get("folds", "").isdigit() else []
    if name == "armagnac":
        yield from _armagnac_grids(folds, overrides)
    else:
        yield folds, overrides
    if _RESNET in typed.get("model", _RESNET).split(","):
        for row in _FURTHER.get(name, []):
            yield [*row.split(), *folds], [*without(overrides, "model"), f"model={_RESNET}"]


def _armagnac_grids(folds: list[str], overrides: list[str]) -> list[Grid]:
    """The Wishart sets, then the user's file or, if no data was typed, the matrices to time."""
    typed = by_key(overrides)
    if "data.path" in typed:
        general = [
            text for text in overrides if not key_of(text).startswith(("data", "split", "fold"))
        ]
        return [([], general), (["data=spd", "fold=range(5)", *folds], overrides)]
    if any(key.startswith("data") for key in typed):
        return [(folds, overrides)]
    return [(folds, overrides), (_TIMED.split(), overrides)]


def _conditions(
    name: str, budget: Budget, preset: list[str], own: list[str]
) -> Iterator[Condition]:
    overrides = [f"experiment={name}", *preset, *own]
    typed = by_key(own)
    for shared, every in grid(overrides):
        _check_can_run(name, by_key(shared))
        rule = budget.rule_for(by_key(shared))
        budgeted, repeats = rule.overrides(typed), rule.kept(every, typed)
        given = [*without(shared, *by_key(budgeted)), *budgeted]
        plan = plan_of([*given, *repeats[-1]])
        model, epochs = plan.model, plan.settings.trainer.epochs
        if name == "table1" and "trainer.epochs" not in typed:
            epochs = budget.epochs_for(model, epochs)
        if epochs != plan.settings.trainer.epochs:
            given.append(f"trainer.epochs={epochs}")
        cost = epochs * budget.seconds_per_epoch.get(model, 1)
        yield Condition(given, repeats, plan, epochs, cost)
