"""What a shared run must lack, so that it ties no name to a target."""

from collections import Counter
from dataclasses import replace

from manifoldnorm.errors import UserError

from .collect import Run, finished

Grouping = tuple[str, str | None]
"""A prepared set's fingerprint, and the column that a split keeps whole."""


def grouping_of(run: Run) -> Grouping:
    return run.record.dataset.fingerprint, run.record.split.by


def private_groupings(runs: list[Run]) -> set[Grouping]:
    """Those whose held-out groups are not all known to have several classes, as no patient has."""
    mixed = {
        (grouping_of(run), run.record.split.within, name)
        for run in finished(runs)
        for name, group in run.group_scores.get(run.record.split.by or "", {}).items()
        if not run.record.dataset.quantity and group.samples not in group.classes
    }

    def may_tell_targets(run: Run) -> bool:
        split = run.record.split
        if split.is_final or not split.by:
            return False
        # The training classes' counts tell those of a group that was never scored.
        names = {*split.scored_groups, *([] if split.within else split.validation_groups)}
        is_hidden_already = not split.scored_groups
        return is_hidden_already or any(
            (grouping_of(run), split.within, name) not in mixed for name in names
        )

    return {grouping_of(run) for run in runs if may_tell_targets(run)}


def without_names(run: Run, is_private: bool) -> Run:
    """The run without what ties a name to a target, such as a split's groups that `is_private`."""
    _check_split_names_no_one(run, is_private)
    samples = run.features.samples if run.features else []
    classes = Counter(domain for domain, _ in {(s.domain, s.label) for s in samples if s.label})
    kept = replace(run, features=None if is_private or 1 in classes.values() else run.features)
    if is_private:
        split = run.record.split
        unnamed = split.model_copy(update={"scored_groups": [], "validation_groups": []})
        kept.record = run.record.model_copy(update={"split": unnamed})
    if run.state == "finished":
        hidden = run.record.split.by if is_private else None
        kept.group_scores = {by: each for by, each in run.group_scores.items() if by != hidden}
    return kept


def _check_split_names_no_one(run: Run, is_private: bool) -> None:
    """A run's settings are its identity, so they cannot be left out, and they give its split."""
    settings, split = run.record.settings, run.record.split
    if run.record.dataset.quantity and split.within:
        whom = f"split.within names the {settings['split.within']} of each run"
    elif is_private and (settings.get("split.test") or settings.get("split.validation")):
        whom = f"split.test or split.validation names each {split.by} that a run held out"
    elif is_private and len(split.scored_groups) == 1:
        whom = f"a run held out a single {split.by}, whom its fold tells"
    else:
        return
    raise UserError(
        f"{whom}, and a pack could disclose its class or values: add --identify to accept that"
    )
