"""What a flow is asked to do, and the ending that both kinds of study share."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from swelter.errors import SwelterError
from swelter.extension.catalogue import Catalogue
from swelter.provenance import provenance
from swelter.registry.records import Record, Registered
from swelter.study.base import Study
from swelter.study.document import as_text
from swelter.study.load import as_document
from swelter.tables import read_table, write_tables
from swelter_flows import cache
from swelter_flows.board import Board
from swelter_flows.publishing import publish
from swelter_flows.stages import Cell, Stored


@dataclass(frozen=True)
class Outcome:
    """What a run, or a check, came to."""

    kind: str
    folder: Path
    """Where the result files are."""
    models: Sequence[Registered] = ()
    failures: Mapping[Cell, Exception] = field(default_factory=dict)
    computed: Mapping[str, int] = field(default_factory=dict)
    """For each stage, how many of its tasks were not found in the cache."""
    descriptions: Mapping[Cell, str] = field(default_factory=dict)
    """From a check: what each cell would be trained on."""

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
        failed = "\n".join(f"  {cell}: {error}" for cell, error in outcome.failures.items())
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

    def texts(self, board: Board) -> dict[str, str]:
        """Return ``study.yaml`` and ``provenance.json``."""
        origins = provenance(self.studies, board.inputs, self.catalogue)
        return {
            "study.yaml": as_text(as_document(self.studies)),
            "provenance.json": json.dumps(origins, indent=2),
        }

    def finish(
        self, board: Board, report: Stored, records: Sequence[Record], large: Iterable[Path] = ()
    ) -> Outcome:
        """Write the results folder, then register each record.

        ``report`` holds the files of the whole study. ``large`` are further files or folders for
        the results folder, which the records already hold.
        """
        from swelter.registry.writing import log_files, register

        whole = sorted(report.path.iterdir())
        with board.timing("report"), cache.gate():  # one run at a time
            publish([*whole, *large], self.out)
        models: list[Registered] = []
        with board.timing("register"):
            for record in board.track("Registering", records):
                # A run has its own rows of each table. Figures are large, and are stored once.
                files = {
                    path.name: path
                    for path in whole
                    if path.name != "figures" or not any(model.new for model in models)
                } | dict(record.parent.files)
                parent = dataclasses.replace(record.parent, files=files)
                models += register(dataclasses.replace(record, parent=parent))
        timings = pd.DataFrame(board.seconds.items(), columns=["stage", "seconds"]).round(2)
        with cache.gate():
            write_tables({"timings": timings}, self.out)
        log_files({model.run_id for model in models if model.new}, self.out / "timings.csv")
        cache.remember({model.run_id for model in models}, board.used)
        return Outcome(self.base.kind, self.out, models, board.failures, board.computed)

    def checked(self, board: Board, descriptions: Mapping[Cell, str]) -> Outcome:
        """Return the outcome of a check."""
        return Outcome(self.base.kind, self.out, (), board.failures, board.computed, descriptions)
