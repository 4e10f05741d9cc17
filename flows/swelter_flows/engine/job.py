"""What a flow is asked to do, and the ending that both kinds of study share."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from swelter.errors import SwelterError
from swelter.extension.catalogue import Catalogue
from swelter.provenance import digests_by_setting, provenance
from swelter.registry.records import Registered, RunToRegister
from swelter.study.base import Study
from swelter.study.document import as_text
from swelter.study.load import as_document
from swelter.tables import read_table, write_tables
from swelter_flows import cache
from swelter_flows.engine.output import publish
from swelter_flows.engine.runner import StageRunner
from swelter_flows.engine.stages import Case, Stored


@dataclass(frozen=True)
class Outcome:
    """What a run, or a check, came to."""

    kind: str
    folder: Path
    """Where the result files are."""
    models: Sequence[Registered] = ()
    failures: Mapping[Case, Exception] = field(default_factory=dict)
    computed: Mapping[str, int] = field(default_factory=dict)
    """For each stage, how many of its tasks were not found in the cache."""
    descriptions: Mapping[Case, str] = field(default_factory=dict)
    """From a check: what each case would be trained on."""

    @property
    def report(self) -> Path:
        """The HTML report."""
        return self.folder / "report.html"

    def table(self, name: str) -> pd.DataFrame:
        """Return a result table, such as ``shares`` or ``skill``."""
        return read_table(self.folder / f"{name}.csv")


class IncompleteError(SwelterError):
    """Some sites or variants failed. The results of the others are in `outcome`."""

    def __init__(self, outcome: Outcome) -> None:
        failed = "\n".join(f"  {case}: {error}" for case, error in outcome.failures.items())
        super().__init__(f"these failed, and the others finished:\n{failed}")
        self.outcome = outcome


@dataclass(frozen=True)
class Job:
    """A study's variants, and where their results go."""

    studies: Mapping[str, Study]
    out: Path
    catalogue: Catalogue

    @property
    def base(self) -> Study:
        """The study without any variant."""
        return next(iter(self.studies.values()))

    def texts(self, board: StageRunner, cases: Mapping[Case, Study], place: str) -> dict[str, str]:
        """Return ``study.yaml``, ``provenance.json`` and any ``failures.csv``.

        ``place`` is what a case's place is called: ``site`` or ``region``.
        """
        read = {
            ".".join(case): digests_by_setting(
                cases[case], lambda study, need: board.reading(study, need).files.values()
            )
            for case in board.cases
        }
        origins = provenance(self.studies, board.inputs, self.catalogue) | {"read": read}
        texts = {
            "study.yaml": as_text(as_document(self.studies)),
            "provenance.json": json.dumps(origins, indent=2),
        }
        if rows := [(*case, error) for case, error in board.errors().items()]:
            failures = pd.DataFrame(rows, columns=[place, "variant", "error"])
            texts["failures.csv"] = failures.to_csv(index=False, lineterminator="\n")
        return texts

    def finish(
        self,
        board: StageRunner,
        report: Stored,
        records: Sequence[RunToRegister],
        large: Iterable[Path] = (),
    ) -> Outcome:
        """Write the results folder, then register each record.

        ``report`` holds the files of the whole study. ``large`` are further files or folders for
        the results folder, which the records already hold.
        """
        from swelter.registry.writing import log_files, register

        whole = sorted(report.path.iterdir())
        with board.timing("report"), cache.home_lock():  # one run at a time
            publish([*whole, *large], self.out)
        models: list[Registered] = []
        with board.timing("register"):
            for record in board.track("Registering", records):
                shared = _shared_with(record, report, records)
                models += register(dataclasses.replace(record, shared=shared))
        timings = pd.DataFrame(board.seconds.items(), columns=["stage", "seconds"]).round(2)
        with cache.home_lock():
            write_tables({"timings": timings}, self.out)
        log_files({model.run_id for model in models if model.new}, self.out / "timings.csv")
        cache.remember({model.run_id for model in models}, board.used)
        return Outcome(self.base.kind, self.out, models, board.failures, board.computed)

    def checked(self, board: StageRunner, descriptions: Mapping[Case, str]) -> Outcome:
        """Return the outcome of a check."""
        return Outcome(self.base.kind, self.out, (), board.failures, board.computed, descriptions)


def _shared_with(
    record: RunToRegister, report: Stored, records: Sequence[RunToRegister]
) -> dict[str, Path]:
    """Return the study's files, less the cases' own tables and the figures of other cases."""
    own = {place for each in records for place in each.parent.files}
    # A figure's name has its place and its variant between dots, as a run's has.
    words = {word for each in records for word in each.parent.name.split(".")}
    others = words - set(record.parent.name.split("."))
    files = {path.name: path for path in sorted(report.path.iterdir()) if path.is_file()}
    return {name: path for name, path in files.items() if name not in own} | {
        f"figures/{path.name}": path
        for path in sorted(report.path.glob("figures/*"))
        if others.isdisjoint(path.stem.split("."))
    }
