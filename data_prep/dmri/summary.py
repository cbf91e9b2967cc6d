"""Counts that describe a cohort in the report."""

import re
from collections import Counter

import numpy as np

from manifoldnorm.errors import UserError

from ..labels import SEX_COLUMNS, meaning
from ..tables import SubjectTable
from ..targets import Targets

Summary = dict[str, dict[str, int]]

_AGE_COLUMNS = ("Age", "Age_in_Yrs", "age_years")
_AGE_BANDS = {"under 22": 22, "22-25": 26, "26-30": 31, "31-35": 36, "36+": float("inf")}
_UNKNOWN = "unknown"
_MOST_STEPS = 6  # across a quantity's range


def summarise(table: SubjectTable, subjects: list[str], targets: Targets) -> Summary:
    """`demographics` and `distribution`. A target of age has its own bands in place of HCP's."""
    summary = demographics(table, subjects)
    if targets.quantity and table.find([targets.quantity]) == table.find(_AGE_COLUMNS):
        del summary["Age"]
    return summary | distribution(targets)


def distribution(targets: Targets) -> Summary:
    """How many samples a quantity has in each band between round numbers. Classes give nothing."""
    if not targets.quantity or not len(targets.labels):
        return {}
    least = np.ptp(targets.labels) / _MOST_STEPS
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    bands = Counter(int(band) for band in np.floor((targets.labels / step).round(9)))
    counts = {f"{k * step:.12g} to under {(k + 1) * step:.12g}": bands[k] for k in sorted(bands)}
    return {targets.quantity: counts}


def demographics(table: SubjectTable, subjects: list[str]) -> Summary:
    """How many of `subjects` are in each age band and of each sex, as far as the table says."""
    summary = {}
    if (column := table.find(_AGE_COLUMNS)) is not None:
        ages = Counter(_age_band(_any_value(table, name, column)) for name in subjects)
        order = [*_AGE_BANDS, *sorted(ages.keys() - _AGE_BANDS.keys())]
        summary["Age"] = {band: ages[band] for band in order if ages[band]}
    if (column := table.find(SEX_COLUMNS)) is not None:
        sexes = Counter(meaning(_any_value(table, name, column)) for name in subjects)
        summary["Gender"] = dict(sorted(sexes.items()))
    return summary


def _any_value(table: SubjectTable, subject: str, column: int) -> str:
    """A table with a row for each visit gives several ages, which is no reason to refuse it."""
    try:
        return table.value(subject, column, meaning) or _UNKNOWN
    except UserError:
        return _UNKNOWN


def _age_band(age: str) -> str:
    if match := re.fullmatch(r"(\d+)([.,]\d*)?", age):
        return next(band for band, end in _AGE_BANDS.items() if int(match[1]) < end)
    if (match := re.fullmatch(r"(\d+) ?\+", age)) and int(match[1]) >= 36:
        return "36+"
    return re.sub(r" ?[-–—] ?", "-", age)
