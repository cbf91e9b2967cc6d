"""Which runs may be averaged: those that differ only in their seed and fold."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from manifoldnorm.data_prep.files import digest

from ..training.records import Result, without_nulls
from .paper import LABELS


@dataclass
class Variant:
    """One model under one set of settings: a row of a table.

    Attributes:
        model: The model's name.
        settings: Its settings and its data's, by dotted key.
        runs: Its runs on each data set, by name.
        marks: The ``key=value`` texts that set it apart from the defaults and from other rows.
    """

    model: str
    settings: dict[str, Any]
    runs: dict[str, list[Result]] = field(default_factory=dict)
    marks: list[str] = field(default_factory=list)

    @property
    def results(self) -> list[Result]:
        """All its runs."""
        return [result for results in self.runs.values() for result in results]


def group_variants(results: Iterable[Result], expected: Mapping[str, Any]) -> list[Variant]:
    """Groups runs into rows, in the paper's order of models.

    Args:
        results: The runs of one table.
        expected: Settings that are marked whenever they have another value.
    """
    alike: dict[str, list[Variant]] = {}
    for result in results:
        settings = _settings(result)
        candidates = alike.setdefault(digest([result.model, without_nulls(settings)]), [])
        variant = next((other for other in candidates if _same_data(other, result)), None)
        if variant is None:
            candidates.append(variant := Variant(result.model, settings))
        variant.runs.setdefault(result.dataset.name, []).append(result)

    variants = [variant for candidates in alike.values() for variant in candidates]
    for variant in variants:
        rivals = [other for other in variants if other.model == variant.model]
        variant.marks = _marks(variant, rivals, expected)
    for candidates in alike.values():
        for variant in candidates if len(candidates) > 1 else ():
            prints = (runs[0].dataset.fingerprint[:8] for runs in variant.runs.values())
            variant.marks.append("data fingerprint " + ", ".join(prints))
    order = list(LABELS)
    return sorted(
        variants,
        key=lambda v: (order.index(v.model) if v.model in order else len(order), v.model, v.marks),
    )


def _settings(result: Result) -> dict[str, Any]:
    # The angles name the task, which is a column rather than a row.
    data = {f"data.{k}": v for k, v in result.dataset.settings.items() if k != "angles"}
    return result.settings | data


def _same_data(variant: Variant, result: Result) -> bool:
    others = variant.runs.get(result.dataset.name, [result])
    return others[0].dataset.fingerprint == result.dataset.fingerprint


def _marks(variant: Variant, rivals: list[Variant], expected: Mapping[str, Any]) -> list[str]:
    typed = {key for result in variant.results for key in result.overrides}
    marks = []
    for key, value in variant.settings.items():
        name = key.removesuffix(".kind")
        differs = any(other.settings.get(key, value) != value for other in rivals)
        if differs or name in typed or expected.get(key, value) != value:
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            marks.append(f"{name}={text}")
    return marks
