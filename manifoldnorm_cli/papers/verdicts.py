"""A verdict on each claim: one line, and below it each setting in which the claim was tried."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from ..reporting.collect import Run, finished
from ..reporting.table import Badge, Row, Table
from ..reporting.variants import group_variants, grouped, setting_in_words
from .claims import CLAIMS, Claim
from .findings import TIE, Finding, Verdict, compare
from .further import across_of
from .printed import RERUN, TASKS
from .roles import LABELS, data_in_words, role

_SUMMARY = (
    "A verdict is that of the setting nearest to the paper's own. “No difference” means that two "
    f"models are shown to be within {TIE} in accuracy."
)
_METHOD = (
    "A setting's verdict is that of its weakest comparison, which is shown with its 95% interval "
    "over n runs paired by seed and fold. An interval that refutes a claim is first widened for "
    "the number of comparisons."
)
_PAPERS_DATA = (*TASKS, *RERUN, "hcp")


@dataclass(frozen=True)
class Trial:
    """A claim's findings in one setting.

    Attributes:
        distance: Orders the settings by how far they are from the paper's own.
    """

    setting: str
    distance: tuple[bool, bool, int]
    findings: list[Finding]

    @property
    def weakest(self) -> Finding:
        """The finding that gives the verdict."""
        return min(self.findings, key=lambda finding: finding.strength)


def verdict_tables(runs: list[Run]) -> Iterator[Table]:
    """The claims that some run bears on, and then their details."""
    tests = [r for r in runs if not (r.record.is_tuning or r.record.split.shuffled_labels)]
    counted = [run for run in tests if not (run.is_smoke or run.is_cut_short)]
    settings = grouped(counted, lambda run: (_setting(run), run.record.dataset.fingerprint))
    settings.sort(key=lambda alike: (_distance(alike[0]), alike[0].record.split.train_samples))
    lines, details = [], []
    for claim in CLAIMS:
        if trials := [trial for alike in settings if (trial := _tried(claim, alike))]:
            main = min(trials, key=lambda trial: (trial.distance, trial.weakest.strength))
            others = _counted(trial.weakest for trial in trials if trial is not main)
            lines.append(Row([claim.text, _badge(main.weakest), main.setting, others]))
        for trial in trials:
            found = _badge(trial.weakest), _counted(trial.findings), trial.weakest.evidence
            details.append(Row([claim.text, trial.setting, *found]))
    if not lines:
        return
    notes = [_SUMMARY]
    if len(counted) < len(tests):
        notes.append(f"Smoke or cut-short runs, which support nothing: {len(tests) - len(counted)}")
    columns = ["Claim", "Verdict", "Setting", "In other settings"]
    yield Table("The papers' claims", columns, lines, notes, prose=True)
    columns = ["Claim", "Setting", "Verdict", "Comparisons", "The weakest"]
    yield Table("The evidence on each claim", columns, details, [_METHOD], prose=True)


def _setting(run: Run) -> str:
    """The data and the settings that the two sides of a comparison must share."""
    record = run.record
    if across := across_of(record):
        return ", ".join([record.dataset.name, across.heading(record), *_typed(run)])
    return ", ".join([data_in_words(record.dataset), *_typed(run)])


def _typed(run: Run) -> list[str]:
    record = run.record
    settings = record.settings | {f"data.{k}": v for k, v in record.dataset.settings.items()}
    keys = {key for key in record.overrides if not key.startswith(("norm", "manifold"))}
    keys -= {*across.keys} if (across := across_of(record)) else set()
    return [setting_in_words(key, settings[key]) for key in sorted(keys & settings.keys())]


def _distance(run: Run) -> tuple[bool, bool, int]:
    record = run.record
    return record.dataset.name not in _PAPERS_DATA, bool(across_of(record)), len(_typed(run))


def _tried(claim: Claim, runs: list[Run]) -> Trial | None:
    record = runs[0].record
    if not claim.is_about(record.dataset) or (across_of(record) and claim.quantity != "accuracy"):
        return None
    findings = list(_findings(claim, runs))
    if not any(finding.runs for finding in findings):
        return None
    return Trial(_setting(runs[0]), _distance(runs[0]), findings)


def _findings(claim: Claim, runs: list[Run]) -> Iterator[Finding]:
    """Where a role has several variants each must pass, as choosing one would use test data."""
    variants = group_variants(runs)

    def side(name: str) -> list[list[Run]]:
        return [variant.all_runs for variant in variants if role(variant.record) == name] or [[]]

    comparisons = [
        (first, second, ours, theirs)
        for first, second in claim.pairs_on(runs[0].record.dataset)
        for ours, theirs in product(side(first), side(second))
    ]
    for first, second, ours, theirs in comparisons:
        name = " vs ".join(LABELS[name] for name in dict.fromkeys((first, second)))
        partners = {_place(run): run for run in finished(theirs)}
        pairs = [(r, partners[_place(r)]) for r in finished(ours) if _place(r) in partners]
        finding = compare(claim, name, pairs, len(comparisons))
        # Leaving out the folds where a model diverged would flatter it.
        favoured = {
            Verdict.SUPPORTED: ours,
            Verdict.CONTRADICTED: theirs,
            Verdict.NO_DIFFERENCE: ours + theirs,
        }
        if any(run.state == "failed" for run in favoured.get(finding.verdict, ())):
            evidence = f"{finding.evidence}, without failed runs"
            finding = replace(finding, verdict=Verdict.UNDECIDED, evidence=evidence)
        yield finding


def _place(run: Run) -> tuple[Any, ...]:
    """What the two runs of a pair share: their samples, and how those were weighted."""
    record = run.record
    split = record.split.model_dump_json(exclude={"unused_columns", "train_classes"})
    return record.seed, record.fold, split, record.settings.get("trainer.class_weight")


def _counted(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.verdict for finding in findings)
    return ", ".join(f"{counts[each]} {each.value}" for each in reversed(Verdict) if counts[each])


def _badge(finding: Finding) -> Badge:
    if finding.verdict in (Verdict.SUPPORTED, Verdict.CONTRADICTED):
        return Badge(
            finding.verdict.value, "good" if finding.verdict == Verdict.SUPPORTED else "bad"
        )
    return Badge(finding.verdict.value, None)
