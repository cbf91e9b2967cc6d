"""Which tables a set of runs makes."""

from collections.abc import Iterator
from dataclasses import replace

from ..runs.records import DataRecord, RunRecord
from .collect import Collection, Run, finished
from .sections import Section, score_sections
from .spec import Across, TableSpec
from .table import Row, Table
from .variants import grouped

_MOST_NAMED_CLASSES = 3


def _size_in_words(record: RunRecord) -> str:
    size = record.settings["split.train_size"]
    return f"trained on {100 * size:g}%" if size <= 1 else f"trained on {size:.0f}"


_SIZES = Across(
    ["split.train_size"],
    _size_in_words,
    lambda record: record.split.train_samples,
    "training samples",
)


class Outline:
    """A report on any runs. A subclass that knows what they are for can arrange them otherwise."""

    def report(self, found: Collection) -> list[Section]:
        """The scores, then the final models and what was left out."""
        sections = list(self.scores([run for run in found.runs if not run.record.split.is_final]))
        if final := [run.record for run in finished(found.runs) if run.record.split.is_final]:
            sections.append(Section(self._final_models(final)))
        if found.left_out:
            rows = [Row(cells) for cells in found.left_out]
            sections.append(Section(Table("Left out", ["Run", "Why"], rows, prose=True)))
        return sections

    def scores(self, runs: list[Run]) -> Iterator[Section]:
        """Each data set's tables, with the sets of matrices last."""
        sets = grouped(runs, lambda run: _identity(run.record.dataset))
        for own in sorted(sets, key=lambda own: own[0].record.dataset.kind == "spd"):
            data = own[0].record.dataset
            name = self.data_name(data)
            if sum(other[0].record.dataset.name == data.name for other in sets) > 1:
                name += f", data {data.fingerprint[:8]}"
            for alike in grouped(own, lambda run: self.spec(run.record, "").title):
                yield from score_sections(alike, self.spec(alike[0].record, name))
            if data.summary:
                yield Section(self.demographics(data, name))

    def data_name(self, data: DataRecord) -> str:
        """A data set's name and size."""
        return f"{data.name} ({data.samples} samples)"

    def spec(self, record: RunRecord, name: str) -> TableSpec:
        """The table of a run on the data of that name. Runs share one if its title is the same."""
        data = record.dataset
        if data.quantity:
            heading = f"MAE of {data.quantity}"
        elif len(data.class_names) <= _MOST_NAMED_CLASSES:
            heading = " vs ".join(data.class_names)
        else:
            heading = "Accuracy"
        plain = TableSpec(name, {data.name: heading}, per_sample=data.kind != "clips")
        if record.settings.get("split.train_size") is None:
            return plain
        return replace(
            plain, title=f"{name}, learning curve", across=_SIZES, brief=True, by_group=False
        )

    def demographics(self, data: DataRecord, name: str) -> Table:
        """A row for each count of a data set's summary."""
        rows = [
            Row(["" if position else title, value, f"{count} ({count / data.samples:.1%})"])
            for title, counts in data.summary.items()
            for position, (value, count) in enumerate(counts.items())
        ]
        return Table(f"{name}, demographics", ["", "Group", "Subjects"], rows)

    def _final_models(self, records: list[RunRecord]) -> Table:
        rows = [
            Row([r.folder_name, r.model, self.data_name(r.dataset), str(r.split.train_samples)])
            for r in records
        ]
        columns = ["Run", "Model", "Data", "Trained on"]
        return Table("Final models, which have no score", columns, rows)


def _identity(data: DataRecord) -> tuple[str, str, str | None]:
    return data.name, data.fingerprint, data.quantity
