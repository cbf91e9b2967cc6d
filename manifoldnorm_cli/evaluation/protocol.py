"""What the data decides of a comparison: its folds, and whether models can adapt."""

from collections.abc import Iterable

import numpy as np

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.domains import (
    check_target_varies,
    domain_columns,
    domain_names,
    domain_numbers,
)
from manifoldnorm.fitting.grouping import column_kept_whole, column_within, left_out_in_turn
from manifoldnorm.fitting.splits import Split

from ..config.plan import Plan
from ..runs.splitting import splits_of


def has_too_few_groups(plan: Plan) -> bool:
    """Whether the default folds outnumber the groups of some model, which has two or more."""
    rule, columns = plan.settings.split, plan.columns
    chosen = "folds" in plan.request.keys or rule.method or rule.test or rule.test_size is not None
    if chosen or not (by := column_kept_whole(columns, rule)):
        return False
    within = column_within(columns, rule)
    groups = np.array(columns[by])
    models = np.array(columns[within] if within else [""] * len(groups))
    tested = {*left_out_in_turn(columns, by, rule)}
    return 1 < min(len(tested & {*groups[models == m]}) for m in {*models}) < plan.settings.folds


def checked_splits(plan: Plan, folds: Iterable[int]) -> list[Split]:
    """Those of the plan's seed, so that a split that fails is refused once, before any run."""
    settings, data = plan.settings, (plan.labels, plan.columns, plan.layout.class_names)
    if settings.split.test_size == 0 and not settings.trainer.tuning:
        raise UserError("split.test_size=0 leaves nothing to score: `mnorm train` makes that model")
    return [s for k in folds for s in splits_of(*data, settings.model_copy(update={"fold": k}))]


def why_not_adapt(plan: Plan, splits: list[Split]) -> str | None:
    """What keeps ``norm=domain`` from these splits. A mistyped ``data.domain`` is refused."""
    columns, chosen = plan.columns, plan.settings.domain
    try:
        keys = domain_columns(columns, chosen)
    except UserError as error:
        if chosen and "data.domain" in plan.request.keys:
            raise
        return str(error)
    numbers = domain_numbers(domain_names(columns, keys))
    if all(len({*numbers[split.train], *numbers[split.scored]}) == 1 for split in splits):
        return f"a model sees only one domain (by {' and '.join(keys)}): data.domain names another"
    try:
        for split in splits:
            check_target_varies(split.labels[split.train], numbers[split.train], keys)
    except UserError as error:
        return str(error)
    return None
