"""Which runs go into which of the papers' tables."""

from collections.abc import Iterator
from dataclasses import replace

from manifoldnorm.files import digest

from ..reporting.collect import Run
from ..reporting.outline import Outline
from ..reporting.sections import Section, score_sections
from ..reporting.spec import TableSpec
from ..reporting.table import Table
from ..reporting.variants import grouped
from ..runs.records import DataRecord, RunRecord, identifying
from . import tables
from .eeg_sets import is_mamem_as_published
from .further import further_spec, is_further
from .printed import TASKS
from .roles import data_in_words, model_name
from .verdicts import verdict_tables

_SEXES = ({"female", "male"}, {"f", "m"})


class PaperOutline(Outline):
    """Sets the runs that reproduce a paper beside its figures, and judges its claims."""

    def scores(self, runs: list[Run]) -> Iterator[Section]:
        runs = _with_their_experiment(runs)
        of_classes = [run for run in runs if not run.record.dataset.quantity]
        further = [run for run in runs if is_further(run.record)]
        runs = [run for run in runs if not is_further(run.record)]
        yield from score_sections([r for r in runs if _is_of_table_1(r.record)], tables.table_1())
        for alike in grouped(further, lambda run: (run.record.experiment, run.record.dataset.name)):
            yield from score_sections(alike, further_spec(alike[0].record))
        yield from _jitter([run for run in runs if not run.record.dataset.quantity])
        yield from super().scores(
            [run for run in runs if not (_is_of_table_1(run.record) or _has_jitter(run.record))]
        )
        yield from map(Section, verdict_tables([r for r in of_classes if not _is_extra(r.record)]))

    def data_name(self, data: DataRecord) -> str:
        return data_in_words(data)

    def spec(self, record: RunRecord, name: str) -> TableSpec:
        data = record.dataset
        plain = replace(super().spec(record, name), name=model_name, roster=tables.ROSTER)
        if record.experiment == "depth":
            return tables.depth(plain)
        if record.model == "spdnet" and record.experiment == "armagnac":
            return tables.armagnac(plain, data)
        if is_mamem_as_published(record):
            return tables.mamem(plain)
        by_sex = {label.lower() for label in data.class_names} in _SEXES
        if data.name == "hcp" and data.kind == "sphere" and by_sex:
            return tables.table_2(plain)
        return plain

    def demographics(self, data: DataRecord, name: str) -> Table:
        plain = super().demographics(data, name)
        return tables.table_3(plain, data) if data.name == "hcp" else plain


def _with_their_experiment(runs: list[Run]) -> list[Run]:
    """Gives ARMAGNAC's comparison those of its runs that it skipped, as they were made before."""

    def protocol(record: RunRecord) -> str:
        settings = identifying(record.settings).items()
        shared = {key: value for key, value in settings if not key.startswith("norm.")}
        return digest([record.model, shared, record.dataset.fingerprint])

    compared = {protocol(run.record) for run in runs if run.record.experiment == "armagnac"}
    return [
        replace(run, record=run.record.model_copy(update={"experiment": "armagnac"}))
        if protocol(run.record) in compared and run.record.experiment != "eeg"
        else run
        for run in runs
    ]


def _has_jitter(record: RunRecord) -> bool:
    data = record.dataset
    return data.kind == "clips" and not data.quantity and bool(data.settings.get("jitter"))


def _is_extra(record: RunRecord) -> bool:
    return record.experiment in ("depth", "authors") or _has_jitter(record)


def _is_of_table_1(record: RunRecord) -> bool:
    is_other = record.dataset.quantity or record.settings.get("split.train_size")
    return record.dataset.name in TASKS and not (is_other or _is_extra(record))


def _jitter(runs: list[Run]) -> Iterator[Section]:
    """The runs with jitter, among those of the same models and tasks at one speed."""

    def place(record: RunRecord) -> tuple[str, str, bool]:
        return record.model, record.dataset.name, record.experiment == "depth"

    places = {place(run.record) for run in runs if _has_jitter(run.record)}
    spec = tables.jitter(task for _, task, _ in sorted(places))
    return score_sections([run for run in runs if place(run.record) in places], spec)
